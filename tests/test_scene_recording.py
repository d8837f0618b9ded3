"""Showing a task in a user's scene or environment: the tutorial, named keys, and a leader arm."""

import re
import shlex
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from conftest import result
from scene_files import STACK_SUCCESS, STACK_YAML, TUTORIAL, write_stack
from test_docs import shrunk

from pipeline.cli.main import main
from pipeline.common.errors import InputError
from pipeline.data.hdf5 import read_demos
from pipeline.teleop.device import Reading
from pipeline.teleop.keys import ActionKeys
from pipeline.viewer.activity import Inputs
from pipeline.viewer.launch import Viewer
from pipeline.viewer.teaching import Teaching

# What the bridge uses of LeRobot 0.4, around an arm whose posture a file holds.
SIMULATED_LEROBOT = """
import json, os
from dataclasses import dataclass

@dataclass
class Config:
    port: str
    id: str | None = None
    use_degrees: bool = False

class TeleoperatorConfig:
    get_known_choices = staticmethod(lambda: {"so101_leader": Config})

class make_teleoperator_from_config:
    def __init__(self, config):
        assert config.use_degrees
        self.port, self.is_calibrated = config.port, config.id == "mine"
    def connect(self, calibrate=True):
        print("Connecting")
        if not os.path.exists(self.port):
            raise ConnectionError("no such port")
    def get_action(self):
        return json.load(open(self.port))
    def disconnect(self):
        open(self.port + ".closed", "w").close()
"""


@pytest.fixture
def at_the_controls(monkeypatch):
    """Call it with what the person does, in place of a window."""
    monkeypatch.setattr(Viewer, "checked", lambda viewer: viewer)
    return lambda act: monkeypatch.setattr(Viewer, "run", lambda _, *arguments: act(*arguments))


def hold(activity, *keys, steps=1):
    for _ in range(steps):
        activity.tick(Inputs(Reading(keys=frozenset(keys))))


def test_the_tutorial_runs_with_enter_as_the_only_label(at_the_controls, run_stage, tmp_path, monkeypatch):
    def person(activity, *device):
        hold(activity)
        if isinstance(activity, Teaching):
            hold(activity, "Q", "D", steps=8)
            assert "Press Enter when it is done" in activity.status().headline.text
            activity.tick(Inputs(presses=("Enter",)))
        else:
            hold(activity, steps=100)
            assert "of 1 passed the learned goal test" in activity.tally()[0].text

    at_the_controls(person)
    monkeypatch.chdir(tmp_path)
    write_stack(tmp_path)
    commands = [shlex.split(line) for line in re.findall(r"^python -m pipeline(.*)", TUTORIAL, re.M)]
    for words in commands:
        if "stage=eval" in words:
            assert {"success_rate", "goal_test_rate"} & {*result(tmp_path / "stacked")} == {"goal_test_rate"}
            write_stack(tmp_path, STACK_YAML + STACK_SUCCESS)
            words.append("out=judged")
        monkeypatch.setattr(sys, "argv", ["pipeline", *shrunk(words)])
        main()
    assert result(tmp_path / "judged")["success_rate"] == 0
    (episode,) = read_demos(tmp_path / "stack.hdf5").episodes
    assert (episode.label, episode.success, episode.outcome) == ("kept", True, None)
    assert (episode.actions[:, 6] == 1).all()  # The gripper starts open, and stays so.
    assert result(run_stage("stage=replay", "viewer=none", "demos=stack.hdf5"))["drift"] == 0


def test_named_keys_drive_any_mujoco_environment(at_the_controls, run_stage, tmp_path):
    def person(activity, _):
        hold(activity)
        hold(activity, "W", steps=4)
        hold(activity, "A", "Shift", steps=4)
        activity.tick(Inputs(presses=("Enter",)))

    at_the_controls(person)
    demos = f"demos={tmp_path}/reach.hdf5"
    run_stage(
        "stage=record",
        "task=gym",
        "task.id=Reacher-v5",
        "demonstrator=keyboard",
        "demonstrator.keys=[D/A,w/s]",
        "episodes=1",
        demos,
    )
    (episode,) = read_demos(tmp_path / "reach.hdf5").episodes
    assert episode.actions[[3, 7]].tolist() == [[0, 1], [-0.25, 0]]
    assert result(run_stage("stage=replay", "viewer=none", demos))["drift"] < 1e-6


def test_named_keys_follow_each_numbers_range():
    keys = ActionKeys(["D/A", None, "Space"], [0, -2, 10, 1], [4, 2, 20, 3])
    assert keys.action(set()).tolist() == [0, 0, 10, 1]
    assert [keys.action({"D", "Space"}) for _ in range(3)][-1].tolist() == [4, 0, 20, 1]
    for bad in (["D"], ["X/A"], ["D/D"], [], ["D/A"] * 5):
        with pytest.raises(InputError, match=r"demonstrator\.keys"):
            ActionKeys(bad, [0] * 4, [1] * 4)


def test_a_scene_follows_a_simulated_leader_arm(at_the_controls, run_stage, tmp_path, monkeypatch):
    (tmp_path / "lerobot/teleoperators").mkdir(parents=True)
    (tmp_path / "lerobot/__init__.py").touch()
    (tmp_path / "lerobot/teleoperators/__init__.py").write_text(SIMULATED_LEROBOT)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    degrees = [20, -10, 0, -120, 0, 40, 10]

    def pose(joints, gripper):
        values = {f"joint{number}.pos": angle for number, angle in enumerate(joints)} | {
            "gripper.pos": gripper
        }
        Path("next").write_text(repr(values).replace("'", '"'))
        Path("next").replace("port")

    def person(activity, read):
        for _ in range(3):
            activity.tick(Inputs(read()))
        assert "Ready" in activity.status().headline.text
        pose(degrees, 0)
        while read().posture.grip > -1:
            time.sleep(0.01)
        for _ in range(12):
            activity.tick(Inputs(read()))
        activity.tick(Inputs(read(), presses=("Enter",)))

    at_the_controls(person)
    record = (
        "stage=record",
        "task.file=stack.yaml",
        "demonstrator=leader",
        "demonstrator.port=port",
        "episodes=1",
        "demos=led.hdf5",
    )
    write_stack(tmp_path)
    with pytest.raises(InputError, match="cannot open the leader arm: no such port"):
        run_stage(*record)
    pose([0, 0, 0, -130, 0, 40, 0], 100)
    with pytest.raises(InputError, match="not calibrated"):
        run_stage(*record)
    with pytest.raises(InputError, match="actions: joints"):
        run_stage(*record, "demonstrator.id=mine")
    write_stack(tmp_path, STACK_YAML + "actions: joints\n")
    Path("port.closed").unlink()
    run_stage(*record, "demonstrator.id=mine")
    (episode,) = read_demos(tmp_path / "led.hdf5").episodes
    assert np.degrees(episode.obs["joint_positions"][-1]) == pytest.approx(degrees, abs=0.2)
    assert episode.obs["gripper_opening"][-1] < 0.05 and episode.source == "leader arm"
    assert Path("port.closed").exists()
