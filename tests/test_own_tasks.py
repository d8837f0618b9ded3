"""Presets, users' environments, cameras, and the options of cloning."""

import gymnasium
import numpy as np
import pytest
import torch
from conftest import result

import pipeline
from pipeline.data.frames import Frames
from pipeline.data.hdf5 import read_demos
from pipeline.data.task import Task
from pipeline.envs.cameras import SIDE
from pipeline.envs.rollout import play
from pipeline.envs.scripted import Scripted
from pipeline.envs.task import make
from pipeline.learners import vision
from pipeline.nets.convolution import randomly_shifted


@pytest.mark.parametrize(
    "task", [Task("fetch_push", "FetchPush-v4"), Task("fetch_pick", "FetchPickAndPlace-v4")]
)
def test_the_fetch_experts_succeed(task):
    envs = make(task, 4)
    assert all(
        episode.success for episode in play(envs, Scripted("expert", 0, 1, 0).policy(envs, False), range(12))
    )


def test_the_door_counts_as_opened_although_it_shuts_again():
    envs = make(Task("door", "AdroitHandDoor-v1", horizon=300), 1)
    flags = []
    for angles in ([0, 1.5, 0], [0]):
        envs.vector.reset(seed=0)
        for angle in angles:
            envs.unwrapped.data.joint("door_hinge").qpos = angle
            flags.append(bool(envs.vector.step(np.zeros((1, 28)))[4]["is_success"][0]))
    assert flags == [False, True, True, False]


def test_unbounded_actions_take_their_range_from_the_demos(run_stage, tmp_path):
    places = np.random.default_rng(0).uniform(-1, 1, (10, 21, 1))
    pipeline.save_demos(tmp_path / "demos.hdf5", places, 2 - 10 * places[:, :-1])
    task = "task=gym", "task.id=Reach-v0", "+task.kwargs.unbounded=true", f"demos='{tmp_path}/demos.hdf5'"
    folder = run_stage(
        "stage=irl", *task, "cloning.updates=300", "steps=200", "reward.distillation.updates=1", "episodes=20"
    )
    assert result(folder)["success_rate"] == 1
    assert result(run_stage("stage=eval", f"policy='{folder}/policy.pt'", "episodes=20"))["success_rate"] == 1


def _cloned(run_stage, tmp_path, observations, actions, *overrides):
    pipeline.save_demos(tmp_path / "demos.hdf5", observations, actions)
    quick = "cloning.updates=400", "cloning.error_memory=0"
    return run_stage("stage=bc", f"demos='{tmp_path}/demos.hdf5'", *quick, *overrides)


def test_history_gives_a_speed_that_one_observation_does_not(run_stage, tmp_path):
    places = np.random.default_rng(0).uniform(-0.2, 0.2, (20, 50, 1)).cumsum(1)
    speeds = np.diff(places, axis=1, prepend=places[:, :1])
    folder = _cloned(run_stage, tmp_path, places, speeds, "cloning.history=2")
    assert result(folder)["held_out_error"] < result(folder)["baseline_error"] / 4
    policy = pipeline.load_policy(folder / "policy.pt")
    assert [float(policy([place])[0]) for place in (0.0, 0.1)] == pytest.approx([0, 0.1], abs=0.03)
    policy.reset()
    assert policy([0.0]) == pytest.approx([0], abs=0.03)


def test_modes_take_one_good_action_and_not_the_mean_of_two(run_stage, tmp_path):
    rng = np.random.default_rng(0)
    sides = rng.choice([-0.7, 0.3], (20, 50, 1), p=[0.35, 0.65]) + rng.normal(0, 0.02, (20, 50, 1))
    folder = _cloned(run_stage, tmp_path, rng.normal(size=(20, 50, 1)), sides, "cloning.modes=3")
    assert pipeline.load_policy(folder / "policy.pt")(np.linspace(-1, 1, 9)[:, None]) == pytest.approx(
        0.3, abs=0.1
    )


def test_a_chunk_is_carried_out_before_the_policy_looks_again(run_stage, tmp_path):
    times = np.tile(np.arange(10.0)[:, None], (20, 1, 1))
    policy = pipeline.load_policy(
        _cloned(run_stage, tmp_path, times, 2 * times, "cloning.chunk=3") / "policy.pt"
    )
    assert [float(policy([time])[0]) for time in (2.0, 9, 9, 1)] == pytest.approx([4, 6, 8, 2], abs=0.8)


def test_irl_starts_from_a_clone_with_every_option(run_stage):
    options = (
        "task=fetch_pick",
        "cloning.history=2",
        "cloning.chunk=2",
        "cloning.modes=2",
        "cloning.updates=50",
        "cloning.candidates=1",
    )
    quick = "steps=300", "episodes=1", "reward.distillation.updates=1"
    runs = ["stage=bc"], ["stage=irl"], ["stage=irl", "learner.warmup_updates=0"]
    obs = make(Task("fetch_pick", "FetchPickAndPlace-v4"), 1).starts([0])
    clone, waiting, trained = (
        pipeline.load_policy(run_stage(*stage, *options, *quick) / "policy.pt")(obs) for stage in runs
    )
    assert np.array_equal(waiting, clone) and 0 < np.abs(trained - clone).max() < 0.05


def test_cameras_hide_the_objects_and_show_the_rack_where_it_stands():
    env, columns, places = gymnasium.make("PlatePlace-v0", cameras=True), [], []
    for seed in range(8):
        obs, _ = env.reset(seed=seed)
        assert set(obs) == {"hand_position", "hand_axes", "gripper_opening", "front_image", "wrist_image"}
        assert env.observation_space.contains(obs) and obs["front_image"].shape == (SIDE, SIDE, 3)
        red, green, _ = obs["front_image"].astype(int).transpose(2, 0, 1)
        columns.append(np.nonzero(green > 2 * red)[1].mean())
        places.append(env.unwrapped.simulation.seat_pos[0, 1])
    assert np.corrcoef(columns, places)[0, 1] > 0.98


def test_a_random_shift_moves_the_whole_picture_by_a_little():
    torch.manual_seed(0)
    picture = torch.zeros(200, 2, 9, 11, dtype=torch.uint8)
    picture[:, 1, 4, 5] = 7
    number, channel, row, column = randomly_shifted(picture, 2).nonzero().T
    assert number.tolist() == list(range(200)) and (channel == 1).all()
    assert len(set(zip(row.tolist(), column.tolist(), strict=True))) == 25
    assert (row.min(), row.max(), column.min(), column.max()) == (2, 6, 3, 7)


def test_eyes_learn_where_a_spot_is_from_a_file_that_outgrows_their_memory(run_stage, tmp_path, monkeypatch):
    """A hand closes in on a spot that only the picture shows."""
    monkeypatch.setattr(vision, "_POOL_BYTES", 400 * 16 * 32)
    monkeypatch.setattr(vision, "_REDRAW_UPDATES", 50)
    rng, observations, actions = np.random.default_rng(0), [], []
    for spot in rng.integers(3, 29, 100):
        hand = spot + (rng.uniform(0, 32) - spot) * 0.5 ** np.arange(8)[:, None]
        pictures = np.zeros((8, 16, 32), np.uint8)
        pictures[:, 6:10, spot - 1 : spot + 2] = 255
        observations.append({"hand": hand, "camera": pictures})
        actions.append((spot - hand) / 2)
    folder = _cloned(
        run_stage, tmp_path, observations, actions, "cloning.vision.updates=300", "cloning.vision.shift=0"
    )
    assert result(folder)["held_out_error"] < result(folder)["baseline_error"] / 4


def test_a_camera_task_is_recorded_learned_and_reused(run_stage, tmp_path):
    demos = f"demos='{tmp_path}/seen.hdf5'"
    run_stage("stage=record", "task.cameras=true", "demonstrator=expert", "episodes=2", demos)
    episode = read_demos(tmp_path / "seen.hdf5").episodes[0]
    assert (
        isinstance(episode.obs["wrist_image"], Frames) and len(episode.obs["wrist_image"]) == len(episode) + 1
    )
    assert result(run_stage("stage=replay", "viewer=none", demos))["drift"] < 1e-6
    quick = "cloning.updates=5", "cloning.vision.updates=5", "steps=130", "episodes=1"
    folder = run_stage("stage=irl", demos, *quick, "reward.distillation.updates=1", "distill.enabled=false")
    assert pipeline.load_reward(folder / "reward.pt")(episode.obs).shape == (len(episode) + 1,)
    again = run_stage("stage=rl", "reward=frozen", f"reward.path='{folder}/reward.pt'", demos, *quick)
    assert result(again)["env_steps"] == 130
