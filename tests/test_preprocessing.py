"""Demos as people make them: slow, with pauses, one axis at a time, and as corrections."""

from dataclasses import replace

import numpy as np

from pipeline.analysis.preprocessing import sped_up, without_pauses
from pipeline.data.hdf5 import read_demos, write_demos
from pipeline.data.task import DEFAULT_TASK
from pipeline.data.trajectory import Trajectory
from pipeline.envs.locations import demos_to_read
from pipeline.training.dataset import make_dataset, open_demos


def walk(*actions, driven=None):
    """A point that moves by its first two controls. The third is a gripper."""
    actions = np.float32(actions)
    places = np.cumsum(np.r_[np.zeros((1, 2)), actions[:, :2]], 0, dtype=np.float32)
    return Trajectory(places, actions, driven=driven)


def test_pauses_go_but_the_closing_hold_stays():
    right, rest = [0.5, 0, -1], [0, 0, -1]
    (brisk,) = without_pauses([walk(right, *[rest] * 30, *[right] * 7, *[rest] * 9)], np.ones(2), False, 0)
    assert brisk.actions.tolist() == [right] * 8 + [rest] * 4
    assert brisk.obs[:, 0].tolist() == [step / 2 for step in range(9)] + [4] * 4


def test_a_wait_for_something_that_slowly_changes_stays():
    wait = walk(*[[0, 0, -1]] * 200, *[[0.5, 0, -1]] * 40)
    wait.obs[:, 1] = np.minimum(np.arange(241), 200) / 200
    assert len(without_pauses([wait], np.ones(2), False, 0)[0]) == 240


def test_merged_steps_lead_to_the_same_places_and_keep_the_grippers_moment():
    slow = walk(*[[0.125, 0, -1], [0, 0.125, -1]] * 9, *[[0, 0.125, 1]] * 8)
    copies = sped_up([slow], 4, np.array([False, False, True]))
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
