"""Replay windows and the n-step fold, against sums worked out by hand."""

from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pipeline.data.replay import Replay
from pipeline.data.trajectory import Trajectory
from pipeline.returns import n_step_fold
from pipeline.seeds import MAX_SEED, Purpose, episode_seeds
from pipeline.training.evaluation import wilson_interval


def test_fold_by_hand():
    rewards = np.array([[1.0, 2, 4]] * 3)
    total, onward = n_step_fold(rewards, np.array([3, 2, 2]), np.array([False, False, True]), 0.5)
    # The terminal state goes on earning its 2: 2 * (1/4 + 1/8 + ...) = 1.
    assert total.tolist() == [3, 2, 3]
    assert onward.tolist() == [0.125, 0.25, 0]


def test_a_constant_reward_does_not_care_when_an_episode_ends():
    total, onward = n_step_fold(np.ones((2, 3)), np.array([1, 3]), np.array([True, False]), 0.9)
    assert total + onward * 10 == pytest.approx([10, 10])


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.lists(st.tuples(st.integers(1, 9), st.booleans()), min_size=1, max_size=8), st.integers(1, 5))
def test_windows_stay_inside_their_episode_as_the_ring_turns(episodes, n_step):
    replay = Replay(20, 2, 1)
    for number, (length, terminated) in enumerate(episodes):
        obs = np.c_[np.full(length + 1, number), np.arange(length + 1)]
        replay.add(Trajectory(obs, obs[:-1, 1:], terminated))
    replay.rescore(lambda obs: 100 * obs[:, 0] + obs[:, 1])
    for obs, action, rewards, length, next_obs, terminated in zip(
        *replay.sample(50, n_step, np.random.default_rng(0)), strict=True
    ):
        number, time = obs.astype(int)
        episode_length, ends = episodes[number]
        assert length == min(n_step, episode_length - time)
        assert action == time
        assert rewards[:length].tolist() == [100 * number + time + 1 + k for k in range(length)]
        assert next_obs.tolist() == [number, time + length]
        assert terminated == (ends and time + length == episode_length)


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
