"""Replay windows and the n-step fold, against sums worked out by hand."""

from itertools import pairwise

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from pipeline.common.seeds import MAX_SEED, Purpose, episode_seeds
from pipeline.data.trajectory import Trajectory
from pipeline.learners.returns import n_step_fold
from pipeline.nets.encoder import Encoder
from pipeline.training.evaluation import wilson_interval
from pipeline.training.replay import Replay


def test_fold_by_hand():
    rewards = np.array([[1.0, 2, 4]] * 3)
    total, onward = n_step_fold(rewards, np.array([3, 2, 2]), np.array([False, False, True]), 0.5)
    # The terminal state goes on earning its 2: 2 * (1/4 + 1/8 + ...) = 1.
    assert total.tolist() == [3, 2, 3]
    assert onward.tolist() == [0.125, 0.25, 0]


def test_a_constant_reward_does_not_care_when_an_episode_ends():
    total, onward = n_step_fold(np.ones((2, 3)), np.array([1, 3]), np.array([True, False]), 0.9)
    assert total + onward * 10 == pytest.approx([10, 10])


class AsObserved(Encoder):
    frame_size = feature_size = 2
    stages = 1

    def __init__(self):
        super().__init__(2)

    def forward(self, obs):
        return obs


def numbered(number, length, terminated=False):
    obs = np.c_[np.full(length + 1, number), np.arange(length + 1)]
    return Trajectory(obs, obs[:-1, 1:], terminated)


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.lists(st.tuples(st.integers(1, 9), st.booleans()), min_size=2, max_size=9), st.integers(1, 5))
def test_windows_stay_inside_their_episode_as_the_ring_turns(episodes, n_step):
    demo, *rollouts = (numbered(number, *episode) for number, episode in enumerate(episodes))
    worth = [0.0, 0.0]
    replay = Replay(AsObserved(), 1, [demo], 20, lambda steps: steps.next_obs @ torch.tensor(worth))
    for rollout in rollouts:
        replay.add(rollout)
    worth[:] = 100.0, 1.0
    replay.rescore()
    batch = next(replay.batches(40, 0.25, n_step, 0.5, np.random.default_rng(0)))
    assert (batch.features[:, 0] == 0).sum() == 10
    for (number, time), action, reward, discount, after in zip(
        *(part.tolist() for part in batch[:5]), strict=True
    ):
        episode_length, ends = episodes[int(number)]
        length = min(n_step, episode_length - int(time))
        rewards = [100 * number + time + 1 + k for k in range(length)]
        absorbed = ends and time + length == episode_length
        rewards += rewards[-1:] * 40 * absorbed
        assert action == [time]
        assert reward == pytest.approx(sum(value / 2**k for k, value in enumerate(rewards)))
        assert after == [number, time + length]
        assert discount == (0 if absorbed else 0.5**length)


def test_steps_are_drawn_by_weight_and_without_demos_fill_the_batch():
    replay = Replay(AsObserved(), 1, [], 20, lambda steps: steps.action[:, 0])
    replay.add(numbered(1, 3), np.array([1, 0.1, 0.9]))
    batch = next(replay.batches(8000, 0.25, 1, 0.5, np.random.default_rng(0)))
    assert batch.action[:, 0].long().bincount().numpy() / 8000 == pytest.approx([0.5, 0.05, 0.45], abs=0.02)


def test_wilson_interval_solves_its_defining_equation():
    for bound in wilson_interval(81, 263):
        assert abs(81 / 263 - bound) / np.sqrt(bound * (1 - bound) / 263) == pytest.approx(1.959964)
    assert wilson_interval(200, 200) == pytest.approx((200 / (200 + 1.959964**2), 1))


def test_no_two_purposes_or_seeds_share_a_start():
    ranges = sorted(
        (episode_seeds(purpose, seed) for purpose in Purpose for seed in (0, 1, 2, MAX_SEED)),
        key=lambda r: r.start,
    )
    assert all(a.stop <= b.start for a, b in pairwise(ranges))
    assert ranges[-1].stop < 2**63


@pytest.mark.parametrize("terminated", [False, True])
def test_full_shaping_gives_the_rise_in_the_reward(terminated):
    """The scores are 0, 1 and 2, and at a discount of a half each rise of 1 is worth 2 for ever."""
    replay = Replay(AsObserved(), 1, [], 20, lambda steps: steps.next_obs[:, 1], shaping=1)
    replay.add(numbered(1, 2, terminated))
    batch = next(replay.batches(20, 0, 1, 0.5, np.random.default_rng(0)))
    assert set(batch.action.flatten().tolist()) == {0, 1}
    assert batch.reward.tolist() == [2] * 20
