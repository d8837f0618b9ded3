"""Recording by hand, watching and playing back, driven tick by tick with no window."""

import json
import threading
from dataclasses import replace
from itertools import count
from types import SimpleNamespace

import mujoco
import numpy as np
import pytest

from pipeline.common.errors import InputError
from pipeline.data.hdf5 import read_demos, write_demos
from pipeline.data.recording import Recording
from pipeline.data.task import Task
from pipeline.envs.locations import demos_to_read
from pipeline.envs.reenactment import drift
from pipeline.envs.rollout import NO_TIME_LIMIT, Policy
from pipeline.envs.task import make
from pipeline.teleop.device import Keyboard, Reading
from pipeline.teleop.keys import AXIS_KEYS, FULL_SPEED, SLOW_SPEED
from pipeline.teleop.teleoperator import HAND_BACK_STEPS, teleoperator_for
from pipeline.viewer.activity import Inputs
from pipeline.viewer.control_loop import ControlLoop
from pipeline.viewer.launch import Viewer
from pipeline.viewer.playback import Playback
from pipeline.viewer.scene import WHOLE_STATE, Push, Scene
from pipeline.viewer.teaching import Teaching
from pipeline.viewer.watching import Watching

PLATE, POUR = Task("plate", "PlatePlace-v0"), Task("pour", "Pour-v0")
REACH, PICK = Task("gym", "FetchReach-v4"), Task("gym", "FetchPickAndPlace-v4")


class Constant(Policy):
    def __init__(self, *action):
        self.action = np.array([action], np.float32)

    def act(self, obs):
        return self.action


class Desk:
    """A recording in progress, and a person's hands."""

    def __init__(self, task, path, corrected=None, wanted=20):
        self.envs = make(replace(task, horizon=NO_TIME_LIMIT), 1)
        self.recording = Recording(path, make(task, 1).record).__enter__()
        self.scene = Scene(self.envs)
        self.activity = Teaching(
            self.envs,
            self.scene,
            teleoperator_for(self.envs, Keyboard(), corrected, Reading()),
            (),
            self.recording,
            count(),
            wanted,
        )
        self.hold()

    def hold(self, *keys, steps=1):
        for _ in range(steps):
            self.activity.tick(Inputs(Reading(keys=frozenset(keys))))

    def press(self, *keys):
        self.activity.tick(Inputs(presses=keys))

    @property
    def shown(self):
        return shown(self.activity)

    @property
    def on_disk(self):
        return read_demos(self.recording.path).episodes


def shown(activity):
    status = activity.status()
    return "\n".join(message.text for message in (status.headline, *status.lines))


@pytest.fixture
def desk(tmp_path):
    desks = []

    def sit(task, **options):
        desks.append(Desk(task, tmp_path / "mine.hdf5", **options))
        return desks[-1]

    yield sit
    for each in desks:
        each.recording.__exit__()


def test_the_clock_starts_at_the_first_input_and_never_runs_out(desk):
    desk = desk(PLATE)
    desk.hold("Shift", steps=20)
    assert "Ready" in desk.shown
    desk.hold("D", steps=4)
    desk.hold("Shift", "E", steps=4)
    desk.hold(steps=600)
    desk.press("Enter")
    assert "Not a success: unfinished" in desk.shown and not desk.on_disk
    desk.press("Enter")
    assert "Saved" in desk.shown and "Kept 1 of 20" in desk.shown
    (episode,) = desk.on_disk
    assert (len(episode), episode.success, episode.source, episode.driven) == (608, True, "keyboard", None)
    assert episode.actions[3, 1] == pytest.approx(FULL_SPEED)
    assert episode.actions[7, 2] == pytest.approx(SLOW_SPEED)
    assert drift(desk.envs, episode) == 0


def test_a_key_still_held_does_not_start_the_next_attempt(desk):
    desk = desk(PLATE)
    desk.hold("D", steps=3)
    desk.activity.tick(Inputs(Reading(keys=frozenset("D")), presses=("X",)))
    desk.hold("D", steps=3)
    assert "Ready" in desk.shown


def test_a_failure_is_named_and_labelled_and_retry_repeats_its_start(desk):
    desk = desk(PLATE)
    desk.hold("Space")
    desk.hold(steps=20)
    assert "Failed: dropped" in desk.shown
    for key in "RXX":
        desk.press(key)
        desk.hold("W", steps=2)
    first, retried, fresh = desk.on_disk
    assert (first.success, first.outcome) == (False, "dropped")
    assert np.array_equal(first.states[0], retried.states[0])
    assert fresh.seed != first.seed
    assert "0 kept and 3 failed" in desk.shown


def reach_the_goal(desk):
    gripper = desk.envs.vector.envs[0].unwrapped.data.site("robot0:grip")
    for _ in range(100):
        error = desk.scene.target() - gripper.xpos
        axis = np.abs(error).argmax()
        desk.hold("Shift", AXIS_KEYS[axis][int(error[axis] < 0)])
    desk.hold()


def test_success_stops_the_clock_and_undo_takes_a_save_back(desk):
    desk = desk(REACH, wanted=2)
    reach_the_goal(desk)
    assert "Success" in desk.shown
    desk.press("Enter")
    (episode,) = desk.on_disk
    assert len(episode) < 100 and episode.actions.shape[1] == 4 and episode.outcome == "success"
    desk.press("Z")
    assert not desk.on_disk and "Kept 0 of 2" in desk.shown
    desk.hold("D", steps=2)
    desk.press("Y")
    assert [len(back) for back in desk.on_disk] == [len(episode)] and "Kept 1 of 2" in desk.shown
    desk.press("Y")
    assert "nothing to bring back" in desk.shown
    desk.press("X", "Z", "Z", "Z", "Enter")
    assert "nothing to keep" in desk.shown
    for _ in range(2):
        assert not desk.activity.finished
        reach_the_goal(desk)
        desk.press("Enter")
    assert desk.activity.finished and len(desk.on_disk) == 2


def run_until_finished(activity, *presses, stopped=False):
    """The control loop's own thread, with a page. Returns what the page was told at the end."""
    loop, endings = ControlLoop(activity, speed=1), []
    loop.page = SimpleNamespace(silence=lambda: 5, finish=endings.append)
    loop.report(Reading(), list(presses), None)
    if stopped:
        loop.stop()
    done = threading.Event()
    with loop.running(on_end=done.set):
        assert done.wait(60)
    return endings


@pytest.mark.parametrize(
    "ending", [{"presses": ["Escape"]}, {"presses": ["Enter", "Escape"]}, {"stopped": True}]
)
def test_finishing_keeps_a_waiting_success_once(desk, ending):
    desk = desk(REACH)
    reach_the_goal(desk)
    (lines,) = run_until_finished(desk.activity, *ending.get("presses", ()), stopped="stopped" in ending)
    assert lines[0] == "Kept 1 of 20"
    assert [episode.success for episode in desk.on_disk] == [True]


def test_finishing_stores_no_unfinished_attempt_and_old_news_is_gone(desk):
    desk = desk(PLATE)
    desk.hold("D")
    desk.press("Enter", "Enter")
    desk.hold("D")
    assert "Recording" in desk.shown and "Saved" not in desk.shown
    desk.activity.finish()
    assert desk.activity.finished and len(desk.on_disk) == 1


def refuse(episode):
    raise InputError("the episode was not saved: No space left on device")


def test_escape_waits_when_a_success_cannot_be_saved(desk, monkeypatch):
    desk = desk(REACH)
    reach_the_goal(desk)
    with monkeypatch.context() as full_disk:
        full_disk.setattr(desk.recording, "add", refuse)
        desk.activity.finish()
    assert not desk.activity.finished and "No space left" in desk.shown
    desk.activity.finish()
    assert desk.activity.finished and len(desk.on_disk) == 1 and desk.activity.unsaved is None


def test_an_episode_with_no_takeover_is_no_correction(desk):
    desk = desk(PICK, corrected=Constant(0, 0, 0.1, 1))
    desk.press("P")
    desk.hold(steps=4)
    desk.press("Enter")
    assert "did not take over" in desk.shown and "Kept 0 of 20" in desk.shown and not desk.on_disk


def test_fetch_replays_from_its_seed(desk):
    desk = desk(PICK)
    desk.hold("Space", "Q", steps=60)
    desk.press("X")
    (episode,) = desk.on_disk
    assert episode.actions[-1].tolist() == pytest.approx([0, 0, -FULL_SPEED, 1])
    assert drift(desk.envs, episode) < 1e-6


def test_an_attempt_outlives_a_failed_save(desk, monkeypatch):
    desk = desk(POUR)
    desk.hold("I", steps=3)
    with monkeypatch.context() as full_disk:
        full_disk.setattr(desk.recording, "add", refuse)
        desk.press("Enter", "Enter")
    assert "No space left" in desk.shown and "Saved" not in desk.shown
    desk.press("Enter")
    assert [len(episode) for episode in desk.on_disk] == [3]


def test_a_correction_marks_the_steps_that_the_person_drove(desk):
    policy = Constant(0, 0, 0.1, 1)
    desk = desk(PICK, corrected=policy)
    desk.press("P")
    desk.hold(steps=4)
    assert "The policy drives" in desk.shown
    desk.hold("A", steps=3)
    assert "You drive" in desk.shown
    desk.hold(steps=HAND_BACK_STEPS + 2)
    desk.press("Enter", "Enter")
    (episode,) = desk.on_disk
    assert episode.driven.tolist() == [False] * 5 + [True] * (HAND_BACK_STEPS + 2) + [False] * 3
    assert (episode.actions[~episode.driven] == policy.action).all()
    assert (episode.actions[5:8, 1] < 0).all()
    assert (episode.actions[:, 3] == 1).all(), "taking over leaves the gripper as the policy had it"


def watch(task, policy, reward=None):
    envs = make(replace(task, horizon=20), 1)
    return envs, Watching(envs, Scene(envs), policy, reward, range(4))


def tick(activity, steps=1, **inputs):
    for _ in range(steps):
        activity.tick(Inputs(**inputs))


def test_watching_pauses_steps_skips_and_tallies():
    _, watching = watch(PLATE, Constant(0, 0, 0, 0, 0, 0, 1), lambda obs: obs["plate_position"][:, 2])
    tick(watching, 3)
    tick(watching, presses=("Space",))
    tick(watching, 5)
    assert "step 3 of 20" in shown(watching) and "Paused" in shown(watching)
    tick(watching, presses=("S",))
    tick(watching, 5)
    assert "step 4 of 20" in shown(watching) and "Paused" in shown(watching)
    rewards = watching.status().rewards
    assert len(rewards) == 4 and rewards[-1] < rewards[0]
    tick(watching, presses=("N", "Space"))
    while not watching.finished:
        tick(watching)
    assert [episode.seed for episode in watching.counted] == [1, 2, 3]
    assert "0 of 3 succeeded" in shown(watching) and "1 pushed or skipped" in shown(watching)


@pytest.mark.parametrize(("task", "body", "size"), [(POUR, "mug", 6), (PLATE, "rack", 7)])
def test_a_push_moves_the_body_and_leaves_the_episode_out_of_the_tally(task, body, size):
    envs, watching = watch(task, Constant(*[0] * 6, *[-1] * (size - 6)))
    pushed = envs.simulation.batch.body(body)
    position = pushed.xpos[0]
    envs.simulation.refresh()
    towards = position + np.array([0.1, 0, 0])
    tick(watching, 20, push=Push(envs.simulation.model.body(body).id, np.zeros(3), towards))
    assert position == pytest.approx(towards, abs=0.02)
    assert (watching.counted, watching.left_out) == ([], 1)
    tick(watching, presses=("N",))
    assert not envs.simulation.batch.xfrc_applied.any()


@pytest.mark.parametrize(("task", "body", "size"), [(POUR, "mug", 6), (PICK, "object0", 4)])
def test_a_push_works_while_paused(task, body, size):
    _, watching = watch(task, Constant(*[0] * size))
    model = watching.scene.model
    data = mujoco.MjData(model)

    def position():
        mujoco.mj_setState(model, data, watching.scene.state(), WHOLE_STATE)
        mujoco.mj_kinematics(model, data)
        return data.body(body).xpos.copy()

    tick(watching, presses=("Space",))
    towards = position() + np.array([0.05, 0, 0.03])
    tick(watching, 40, push=Push(model.body(body).id, np.zeros(3), towards))
    assert position() == pytest.approx(towards, abs=0.01)
    assert "step 0 of 20" in shown(watching)
    tick(watching, presses=("Space",))
    tick(watching, 20)
    assert position()[2] < towards[2] - 0.02, "it is let go"
    assert (watching.counted, watching.left_out) == ([], 1)


def test_replay_shows_labels_and_the_numbers_that_drop_takes(run_stage, tmp_path, monkeypatch):
    shipped = read_demos(demos_to_read(None, PLATE))
    good, cracked, failed, *rest = shipped.episodes[:5]
    episodes = [good, replace(cracked, outcome="cracked"), replace(failed, success=False, outcome="dropped")]
    write_demos(tmp_path / "mine.hdf5", shipped.record, episodes + rest)
    screens = []

    def look_at_three(_, playback):
        for presses in ((), ("N",), ("N",)):
            tick(playback, presses=presses)
            screens.append(shown(playback).splitlines())

    monkeypatch.setattr(Viewer, "checked", lambda viewer: viewer)
    monkeypatch.setattr(Viewer, "run", look_at_three)
    replayed = run_stage("stage=replay", "viewer=browser", f"demos={tmp_path / 'mine.hdf5'}")
    assert json.loads((replayed / "result.json").read_text())["episodes"] == 3
    assert [lines[-1] for lines in screens] == ["Kept", "Kept, but cracked", "Failed: dropped"]
    number = screens[1][0].removeprefix("Episode ")
    run_stage(
        "stage=export", f"demos={tmp_path / 'mine.hdf5'}", f"drop=[{number}]", f"to={tmp_path / 'b.hdf5'}"
    )
    left = {episode.seed for episode in read_demos(tmp_path / "b.hdf5").kept}
    assert left == {episode.seed for episode in (good, *rest)}


def test_playback_shows_the_stored_states():
    episodes = read_demos(demos_to_read(None, PLATE)).episodes[:2]
    envs = make(replace(PLATE, horizon=NO_TIME_LIMIT), 1)
    playback = Playback(envs, Scene(envs), episodes)
    tick(playback, presses=("N",))
    tick(playback, 7, presses=("N",))
    assert (
        "Episode 1\n" in shown(playback) and "the last episode" in shown(playback) and not playback.finished
    )
    assert playback.scene.state() == pytest.approx(episodes[1].states[7], abs=1e-6)
    tick(playback, presses=("B",))
    assert np.array_equal(playback.scene.state(), episodes[0].states[0])
    tick(playback, sum(map(len, episodes)) + 30)
    assert playback.finished


def test_a_tap_between_two_steps_is_not_lost(desk):
    desk = desk(PLATE)
    loop = ControlLoop(desk.activity, speed=1)
    loop.report(Reading(keys=frozenset("D")), ["D"], None)
    loop.report(Reading(), [], None)
    loop.tick()
    assert loop.frame.status.action[1] > 0
    loop.tick()
    assert loop.frame.status.action[1] == 0


def test_time_stands_still_while_the_browser_is_silent(desk):
    desk = desk(PLATE)
    loop = ControlLoop(desk.activity, speed=1)
    loop.page = SimpleNamespace(silence=lambda: 5)
    loop.report(Reading(keys=frozenset("D")), [], None)
    loop.tick()
    assert "Ready" in desk.shown


def test_recording_again_appends_new_starts(run_stage, tmp_path):
    path = tmp_path / "mine.hdf5"
    for _ in range(2):
        run_stage("stage=record", "demonstrator=expert", "episodes=2", f"demos={path}")
    file = read_demos(path)
    assert len(file.kept) == 4
    assert len({episode.seed for episode in file.episodes}) == len(file.episodes)


@pytest.mark.parametrize(
    ("overrides", "complaint"),
    [
        (["demonstrator=keyboard", "viewer=none"], "needs a viewer"),
        (["demonstrator=keyboard", "task=gym", "task.id=Pendulum-v1"], "not simulated by MuJoCo"),
        (["demonstrator=keyboard", "task=gym", "task.id=Hopper-v5"], "cannot be driven by hand"),
        (["demonstrator=keyboard", "viewer.port=70000"], "viewer.port"),
        (["viewer=browser"], "for recording by hand"),
        (["policy=policy.pt"], "policy.pt does not exist"),
    ],
)
def test_a_refused_recording_leaves_nothing(run_stage, tmp_path, overrides, complaint):
    with pytest.raises(InputError, match=complaint):
        run_stage("stage=record", f"demos={tmp_path / 'mine.hdf5'}", *overrides)
    assert not list(tmp_path.iterdir())


def test_shipped_demos_are_not_recorded_into(run_stage):
    with pytest.raises(InputError, match="never changed"):
        run_stage("stage=record", "demonstrator=keyboard", f"demos={demos_to_read(None, PLATE)}")
