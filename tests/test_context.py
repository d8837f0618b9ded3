"""Which numbers only say where the scene stands, and which demos are learned from."""

from dataclasses import replace

import numpy as np
import pytest
from pipeline.analysis.context import ContextFeatures

from pipeline.data.hdf5 import read_demos, write_demos
from pipeline.data.spaces import Spaces
from pipeline.data.task import DEFAULT_TASK
from pipeline.data.trajectory import Trajectory
from pipeline.envs.locations import demos_to_read
from pipeline.training.dataset import make_dataset, open_demos


@pytest.mark.parametrize(("obstacle", "placed"), [(0, [True, True, False, False]), (1, [False] * 4)])
def test_places_matter_only_if_some_context_has_no_relative_reading(obstacle, placed):
    def scene(hand, target, other):
        return np.stack(np.broadcast_arrays(hand, target, target - hand, obstacle * other), 1)

    draws = np.random.default_rng(0).normal(size=(100, 3))
    demos = [
        Trajectory(scene(np.linspace(hand, target, 9), target, other), np.zeros((8, 1)))
        for hand, target, other in draws[:12]
    ]
    spaces = Spaces(dict.fromkeys(("hand", "target", "to_target", "obstacle"), (1,)), (-1.0,), (1.0,), (1,))
    assert ContextFeatures.of(spaces, scene(*draws.T), demos).placed.tolist() == placed


@pytest.mark.parametrize("count", [1, 2, 3, 5, 20])
def test_the_plate_s_relative_readings_always_count(count, default_settings):
    dataset = make_dataset(open_demos(default_settings("task"), None, None, count))
    shapes = dataset.probe.record.spaces.obs_shapes
    keys = np.repeat(list(shapes), [size for (size,) in shapes.values()])
    ignored = set(keys[~dataset.spec.goal.feature_mask]) - {"hand_axes"}
    assert ignored == {"hand_position", "plate_position", "slot_position", "slot_normal"}


@pytest.mark.parametrize(("label", "learned_from"), [(True, 20), (None, 19)])
def test_an_odd_end_is_left_out_only_without_a_label(label, learned_from, default_settings, tmp_path):
    file = read_demos(demos_to_read(None, DEFAULT_TASK))
    first, *others = file.kept
    odd = replace(first, obs=first.obs | {"cracked": first.obs["cracked"] + 1}, success=label, outcome=None)
    write_demos(tmp_path / "demos.hdf5", file.record, [odd, *others])
    dataset = make_dataset(open_demos(default_settings("task"), None, tmp_path / "demos.hdf5", None))
    assert len(dataset.trajectories) == learned_from
    assert not dataset.spec.goal.reached(Trajectory.of(odd, file.record.spaces))[-1]
