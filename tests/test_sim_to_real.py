"""A real arm's faults, the two renderers, distilling and the stress test."""

import itertools
from dataclasses import replace

import gymnasium
import mujoco
import numpy as np
import pytest
import torch
from conftest import compose, result

import pipeline
from pipeline.common.errors import InputError
from pipeline.common.faults import Faults
from pipeline.common.settings import build
from pipeline.data.hdf5 import read_demos
from pipeline.data.run_folder import RunFolder
from pipeline.data.task import DEFAULT_TASK
from pipeline.envs.task import make
from pipeline.learners.policies import TrainedPolicy
from pipeline.learners.student import StudentLearner
from pipeline.training.checkpointer import Checkpointer
from pipeline.training.distill import _with_readings
from pipeline.training.labelling import labelled_episodes, when_due

IDLE, MOVES = [0] * 6 + [-1], np.c_[np.random.default_rng(0).uniform(-0.5, 0.5, (4, 6)), [-1] * 4]
SMALL = "distill.episodes=3", "distill.rounds=3", "distill.hidden=16", "distill.batch_size=4", "episodes=1"
SEEN = "task.cameras=true", "task.image_size=[16,24]"


def played(actions, seed=3, **faults):
    """The observed and the true positions of the plate, and the simulation."""
    envs = make(replace(DEFAULT_TASK, faults=Faults(**faults)), 1)
    envs.vector.reset(seed=seed)
    seen, true = [], []
    for action in actions:
        seen.append(envs.vector.step(np.array([action]))[0]["plate_position"][0])
        true.append(envs.simulation.plate_pos[0].copy())
    return np.array(seen), np.array(true), envs.simulation


def test_a_delay_is_the_same_as_waiting_first():
    waited = played([IDLE, IDLE, *MOVES[:2]])[1]
    assert np.abs(played(MOVES, delay=(0.2, 0.2))[1] - waited).max() < 1e-9
    prompt, half, late = (played(MOVES[:1], delay=(each, each))[1] for each in (0, 0.05, 0.1))
    assert np.linalg.norm(half - (prompt + late) / 2) < 0.1 * np.linalg.norm(prompt - late)


def test_wrong_readings_leave_the_physics_alone():
    seen, true, _ = played(MOVES, bias=0.002)
    assert np.array_equal(true, played(MOVES)[1])
    assert 5e-4 < np.abs(seen - true).max() <= 0.002 and np.ptp(seen - true, axis=0).max() < 1e-6
    seen, true, _ = played([IDLE] * 40, noise=0.001)
    assert (seen - true).std() == pytest.approx(0.001, rel=0.2)


def test_each_episode_has_its_own_physics_within_the_ranges():
    envs = make(replace(DEFAULT_TASK, faults=Faults(mass=2, friction=2, servo=1.4)), 20)
    usual = envs.simulation.model
    for seed in (0, 20):  # A second draw must not build on the first.
        envs.vector.reset(seed=seed)
    model, factors = None, []
    for row in range(20):
        model = envs.simulation.batch.get_model(row, model)
        base = envs.simulation.robot.base
        assert model.body(base).subtreemass == pytest.approx(usual.body(base).subtreemass)
        factors.append(
            [
                model.body("plate").subtreemass[0] / usual.body("plate").mass[0],
                model.geom("plate").friction[0] / usual.geom("plate").friction[0],
                model.actuator_gainprm[0, 0] / usual.actuator_gainprm[0, 0],
            ]
        )
    shares = np.log(factors) / np.log([2, 2, 1.4])
    assert np.abs(shares).max() <= 1 and (shares.max(0) > 0.6).all() and (shares.min(0) < -0.6).all()


def test_each_pixel_shows_what_one_ray_through_it_hits():
    envs = make(replace(DEFAULT_TASK, cameras=True, image_size=(16, 16)), 1)
    envs.vector.reset(seed=0)
    for move in MOVES:
        image = envs.vector.step(move[None])[0]["wrist_image"][0].astype(int)
    model, data = envs.simulation.model, envs.simulation.batch.get_data(0)
    mujoco.mj_forward(model, data)
    camera, hand, geom = (
        envs.simulation.cameras["wrist_image"],
        data.site("robot/hand"),
        np.zeros(1, np.int32),
    )
    rotation, offsets = hand.xmat.reshape(3, 3), np.tan(np.radians(35)) * np.linspace(-15 / 16, 15 / 16, 16)
    bodies = []
    for down, right in itertools.product(offsets, offsets):
        ray, origin = rotation @ ([1, right, down] @ camera.axes()), hand.xpos + rotation @ camera.position
        mujoco.mj_ray(model, data, origin, ray, np.uint8([1, 0, 0, 1, 0, 0]), True, -1, geom)
        bodies.append(model.body(model.geom_bodyid[geom[0]]).name)
    is_rack = np.reshape(bodies, (16, 16)) == "rack"
    assert is_rack.sum() > 5 and np.array_equal(image[..., 1] > 1.2 * image[..., 2], is_rack)


def test_both_renderers_see_the_rack_alike_from_moved_cameras():
    def rack(renderer, **faults):
        env = gymnasium.make(
            "PlatePlace-v0", cameras=True, renderer=renderer, image_size=(48, 80), faults=faults
        )
        image = env.reset(seed=1)[0]["wrist_image"].astype(int)
        return np.argwhere(image[..., 0] > 1.6 * image[..., 2]).mean(0)

    moved = rack("rays", camera_turn=(10, 10))
    assert np.linalg.norm(moved - rack("rays")) > 2
    try:
        assert np.linalg.norm(moved - rack("mujoco", camera_turn=(10, 10))) < 0.7
    except InputError as error:
        pytest.skip(str(error))


def test_a_late_action_is_labelled_with_the_advice_of_when_it_arrives():
    advice = np.arange(6.0)[:, None]
    assert when_due(advice, 0).ravel().tolist() == [0, 1, 2, 3, 4, 5]
    assert when_due(advice, 1.25).ravel().tolist() == [1.25, 2.25, 3.25, 4.25]


@pytest.fixture(scope="module")
def taught(run_stage, tmp_path_factory):
    """Demos of images, and a run of irl on them with faults."""
    demos = tmp_path_factory.mktemp("demos") / "seen.hdf5"
    run_stage("stage=record", *SEEN, "demonstrator=expert", "episodes=2", f"demos='{demos}'")
    quick = "cloning.updates=5", "cloning.candidates=1", "steps=70", "distill.noise=0"
    return demos, run_stage("stage=irl", f"demos='{demos}'", "randomize=real", *quick, *SMALL)


def test_irl_learns_its_reward_from_the_state_behind_the_images(taught, run_stage, tmp_path):
    demos, folder = taught
    run_stage("stage=record", "demonstrator=expert", "episodes=2", f"demos='{tmp_path}/read.hdf5'")
    read, again = (
        read_demos(tmp_path / "read.hdf5").episodes[1],
        _with_readings(demos, DEFAULT_TASK).episodes[1],
    )
    assert all(np.allclose(values, again.obs[key], atol=1e-6) for key, values in read.obs.items())
    assert "cracked" in pipeline.load_reward(folder).spaces.obs_shapes
    assert "cracked" in pipeline.load_policy(folder / "teacher.pt").spaces.obs_shapes
    assert pipeline.load_policy(folder).spaces.obs_shapes == read_demos(demos).record.spaces.obs_shapes
    assert set(result(folder)["compared"]) == {"cloning", "teacher"}


def test_a_student_is_trained_on_the_memory_that_it_has_when_it_acts(taught):
    policy, teacher = (pipeline.load_policy(taught[1] / name) for name in ("policy.pt", "teacher.pt"))
    driver = TrainedPolicy(policy.net, policy.spaces)
    # The second episode follows the first in one environment, so nothing of that may be remembered.
    _, last = labelled_episodes(make(policy.record.task, 1), teacher, driver, [1, 2], 0, 8)
    learner = StudentLearner(policy.net, policy.spaces, len(last.labels), 1, 1e-3)
    learner.add([last.episode], [last.labels])
    numbers, memory, _, *images = learner._columns
    actions, _ = policy.net.step(numbers, images, memory)
    assert memory[-1].count_nonzero() == policy.net.memory_size
    assert np.allclose(actions.detach(), last.episode.actions[: len(actions)], atol=1e-5)


def test_a_stopped_distillation_ends_as_an_unbroken_one(taught, run_stage, tmp_path, monkeypatch):
    words = (
        "stage=distill",
        f"policy='{taught[1]}/teacher.pt'",
        "randomize=real",
        "task.horizon=6",
        *SEEN,
        *SMALL,
    )
    unbroken, save, saves = run_stage(*words), Checkpointer._save, []

    def save_and_die(checkpointer, *arguments):
        save(checkpointer, *arguments)
        saves.append(None)
        if len(saves) == 2:
            raise SystemExit

    def attempt(resuming):
        folder = RunFolder(tmp_path, "", resuming)
        folder.checkpoint_seconds = 0
        build(compose([*words, "report.enabled=false"])["stage"], folder=folder)

    monkeypatch.setattr(Checkpointer, "_save", save_and_die)
    with pytest.raises(SystemExit):
        attempt(False)
    attempt(True)
    ours, theirs = (pipeline.load_policy(folder).net.state_dict() for folder in (tmp_path, unbroken))
    assert all(torch.equal(ours[name], theirs[name]) for name in ours)


def test_the_stress_test_has_a_row_for_each_fault(taught, command_here, tmp_path):
    words = "stage=eval", f"policy={taught[1]}", "task.horizon=2", "episodes=1", "out=run"
    done = command_here(*words, "stress=true")
    rows, page = list(result(tmp_path / "run")["stress"]), (tmp_path / "run/report.html").read_text()
    assert len(rows) == 10 and {"no faults", "delay 200 ms", "cameras moved", "all together"} < set(rows)
    assert all(row in done.stdout and row in page for row in rows) and "image/svg+xml" in page


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("stage=distill policy={run}", "a teacher must read the true state"),
        ("stage=distill policy={run}/teacher.pt task.cameras=false", "add randomize=real"),
        ("stage=eval policy={run} task.renderer=mujoco", "was made with task.renderer=rays|needs OpenGL"),
        ("stage=eval policy={run} randomize.delay=[0.2,0.1]", "the least should come first"),
        ("stage=rl task=grid randomize.mass=2", "randomize is for the arm's tasks"),
    ],
)
def test_what_cannot_work_is_refused(words, message, taught, run_stage):
    with pytest.raises(InputError, match=message):
        run_stage(*words.format(run=taught[1]).split())
