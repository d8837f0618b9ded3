"""Demos as people make them: slow, with pauses, one axis at a time, and as corrections."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from pipeline.analysis.preprocessing import sped_up, without_pauses
from pipeline.analysis.task_spec import analyse
from pipeline.data.hdf5 import read_demos, write_demos
from pipeline.data.task import DEFAULT_TASK
from pipeline.data.trajectory import Trajectory
from pipeline.envs.locations import demos_to_read
from pipeline.training.dataset import make_dataset, open_demos
from pipeline.training.offline import clone


def walk(*actions, driven=None):
    """A point that moves by its first two controls. The third is a gripper."""
    actions = np.float32(actions)
    places = np.cumsum(np.r_[np.zeros((1, 2)), actions[:, :2]], 0, dtype=np.float32)
    return Trajectory(places, actions, driven=driven)


def test_pauses_go_but_the_closing_hold_stays():
    right, rest = [0.5, 0, -1], [0, 0, -1]
    (brisk,) = without_pauses([walk(right, *[rest] * 30, right, right, *[right] * 5, *[rest] * 9)])
    assert brisk.actions.tolist() == [right] * 8 + [rest] * 4
    assert brisk.obs[:, 0].tolist() == [step / 2 for step in range(9)] + [4] * 4


def test_merged_steps_lead_to_the_same_places_and_keep_the_grippers_moment():
    slow = walk(*[[0.125, 0, -1], [0, 0.125, -1]] * 9, *[[0, 0.125, 1]] * 8)
    copies = sped_up([slow], 4)
    assert copies[-1].actions[0].tolist() == [0.25, 0.25, -1]
    for copy in copies:
        assert len(copy) <= 12
        assert np.array_equal(np.diff(copy.obs, axis=0), copy.actions[:, :2])
        assert copy.obs[copy.actions[:, 2].argmax()].tolist() == slow.obs[18].tolist()


def test_the_horizon_grows_to_fit_demos_that_cannot_be_sped_up(default_settings, tmp_path):
    file = read_demos(demos_to_read(None, DEFAULT_TASK))
    steps = np.arange(101) % 10
    episode = file.episodes[0]
    long = replace(
        episode,
        obs={key: values[steps] for key, values in episode.obs.items()},
        actions=np.tile(np.float32([0.45, 0.45, 0.45, 0.45, 0, 0, -1]), (100, 1)),
        rewards=np.zeros(100),
        states=None,
    )
    write_demos(tmp_path / "long.hdf5", file.record, [long, replace(episode, success=False)])
    dataset = make_dataset(open_demos(default_settings("task"), None, tmp_path / "long.hdf5", None))
    assert dataset.probe.horizon == 125
    assert {len(demo) for demo in dataset.trajectories} == {100}  # The failed attempt is left out.


def clone_one(demo, settings, given=None):
    return clone([demo], analyse([demo]), settings, "cpu", given)


def test_cloning_imitates_only_the_steps_that_the_person_drove(default_settings):
    torch.manual_seed(0)
    driven = np.arange(40) % 4 < 2
    correction = walk(*np.where(driven[:, None], [0.4, 0, -1], [-0.3, 0, -1]), driven=driven)
    actor = clone_one(correction, default_settings("cloning", "cloning.updates=300"))
    assert actor(torch.from_numpy(correction.obs))[:, 0].detach().numpy() == pytest.approx(0.4, abs=0.05)


def test_corrections_change_a_given_policy_only_where_it_was_corrected(default_settings):
    torch.manual_seed(0)
    settings = default_settings("cloning", "cloning.updates=500", "cloning.error_memory=0")
    given = clone_one(walk(*[[0.3, 0, -1]] * 40), settings)
    driven = np.arange(40) >= 20
    correction = walk(*np.where(driven[:, None], [0.45, 0, -1], [0.15, 0, -1]), driven=driven)
    corrected = clone_one(correction, settings, given)
    before, after = corrected(torch.from_numpy(correction.obs[[5, 35]]))[:, 0].tolist()
    assert (before, after) == pytest.approx((0.3, 0.45), abs=0.04)
