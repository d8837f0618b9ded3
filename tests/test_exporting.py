"""Our files as the other tools' own code reads them, and theirs as we do."""

import re
import sys
from dataclasses import replace
from pathlib import Path

import gymnasium
import minari
import mujoco
import numpy as np
import onnxruntime
import pytest
import torch
from conftest import result
from foreign_files import shades, walks
from hypothesis import given, settings
from hypothesis import strategies as st
from minari.data_collector import EpisodeBuffer
from test_recording import limit_file_size

import pipeline
from pipeline.common.errors import InputError
from pipeline.data.episode import Episode
from pipeline.data.formats import read_source
from pipeline.data.hdf5 import read_demos, write_demos
from pipeline.data.spaces import Spaces, named_parts
from pipeline.data.task import NO_TASK, Task, TaskRecord
from pipeline.envs.robotics import register_robotics
from pipeline.envs.task import make
from pipeline.nets.encoder import Encoder, EncoderDesign
from pipeline.nets.mlp import Architecture
from pipeline.nets.models import Actor, ActorDesign
from pipeline.nets.q_network import QDesign, QNet
from pipeline.nets.student import Student, StudentDesign
from pipeline.nets.table import Table, TableDesign
from pipeline.nets.vision import VisionEncoder
from pipeline.training.checkpoints import save_checkpoint

PLATE = Path(__file__).parents[1] / "demos/plate.hdf5"


def test_robomimics_dataset_class_reads_our_file(tmp_path, run_stage):
    dataset = pytest.importorskip("robomimic.utils.dataset")
    run_stage("stage=export", f"to='{tmp_path}/copy.hdf5'")
    episodes, keys = read_demos(PLATE).episodes, ["hand_position", "plate_to_slot"]
    dataset.ObsUtils.initialize_obs_utils_with_obs_specs({"obs": {"low_dim": keys}})
    theirs = dataset.SequenceDataset(
        str(tmp_path / "copy.hdf5"), keys, ["actions", "dones"], filter_by_attribute="kept"
    )
    assert len(theirs) == sum(map(len, episodes))
    whole = theirs.get_trajectory_at_index(11)
    np.testing.assert_array_equal(whole["actions"], episodes[11].actions)
    np.testing.assert_array_equal(whole["next_obs"]["plate_to_slot"], episodes[11].obs["plate_to_slot"][1:])


def test_minari_reads_our_export_and_remakes_the_task(run_stage, tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    run_stage("stage=export", "to=plate-v0")
    theirs, ours = minari.load_dataset("plate-v0"), read_demos(PLATE).episodes
    for exported, episode in zip(theirs.iterate_episodes(), ours, strict=True):
        np.testing.assert_equal(exported.observations, episode.obs)
        np.testing.assert_array_equal(exported.actions, episode.actions)
    first, _ = theirs.recover_environment().reset(seed=ours[0].seed)
    np.testing.assert_allclose(first["slot_position"], ours[0].obs["slot_position"][0])


@pytest.mark.parametrize("kind", ["hdf5", "arrow"])
def test_we_read_what_minari_wrote(kind, run_stage, tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    env, buffers = gymnasium.make("CartPole-v1"), []
    for seed in range(3):
        obs, ended = [env.reset(seed=seed)[0]], [False]
        while not ended[-1]:
            seen, _, terminated, *_ = env.step(1)
            obs, ended = [*obs, seen], [*ended, terminated]
        ones = np.ones(len(obs) - 1, int)
        buffers.append(
            EpisodeBuffer(None, seed, None, np.array(obs), ones, ones, np.array(ended[1:]), ones < 0, {})
        )
    with pytest.warns(UserWarning):
        minari.create_dataset_from_buffers("cart-v0", buffers, env, data_format=kind)
    run_stage("stage=import", f"source='{tmp_path}/cart-v0'", f"demos='{tmp_path}/ours.hdf5'")
    file = read_demos(tmp_path / "ours.hdf5")
    assert file.record.task.id == "CartPole-v1"
    for episode, buffer in zip(file.episodes, buffers, strict=True):
        np.testing.assert_array_equal(episode.obs["state"], buffer.observations)
        assert (episode.terminated, episode.seed) == (True, buffer.seed)


@settings(max_examples=4, derandomize=True, deadline=None, database=None)
@given(lengths=st.lists(st.integers(1, 9), min_size=1, max_size=3), success=st.none() | st.booleans())
def test_a_round_trip_through_minari_changes_nothing(run_stage, tmp_path_factory, lengths, success):
    folder = tmp_path_factory.mktemp("trip")
    obs, actions, rewards = zip(*walks(lengths), strict=True)
    named = [{"arm": {"joints": rows}, "top": shades(len(rows))} for rows in obs]
    pipeline.save_demos(folder / "ours.hdf5", named, actions, rewards, [success] * len(obs))
    run_stage("stage=export", f"demos='{folder}/ours.hdf5'", f"to='{folder}/trip'", "keep=all")
    for episode, rows, *rest in zip(
        read_source(folder / "trip-v0").episodes, obs, actions, rewards, strict=True
    ):
        np.testing.assert_equal(episode.obs, {"arm.joints": rows, "top": shades(len(rows))})
        np.testing.assert_equal([episode.actions, episode.rewards, episode.success], [*rest, success])


def test_export_joins_and_filters_and_overwrites_nothing(run_stage, tmp_path):
    for name, lengths in (("a", [1, 2, 3]), ("b", [4, 5, 6])):
        pipeline.save_demos(tmp_path / name, *zip(*walks(lengths), strict=True), success=[True, False, None])
    command = "stage=export", f"demos='{tmp_path}/a'", f"join='{tmp_path}/b'", f"to='{tmp_path}/both.hdf5'"
    assert result(run_stage(*command, "drop=[3]"))["episodes"] == 3
    assert [len(episode) for episode in read_demos(tmp_path / "both.hdf5").episodes] == [1, 3, 6]
    with pytest.raises(InputError, match="exists already"):
        run_stage(*command)
    with pytest.raises(InputError, match="is for PlatePlace-v0"):
        run_stage(*command[:2], f"join='{PLATE}'")
    with pytest.raises(InputError, match="drop= or policy="):
        run_stage("stage=export", "policy=policy.pt", "drop=0")
    with pytest.raises(InputError, match="for CSV logs"):
        run_stage("stage=inspect", command[1], "csv.actions=x")


@pytest.mark.parametrize("through", ["copy.hdf5", "mine"])
def test_a_correction_and_its_task_survive_an_import(through, run_stage, tmp_path):
    shown = read_demos(PLATE)
    record = replace(shown.record, task=replace(shown.record.task, variant=True))
    driven = np.arange(len(shown.episodes[0])) > 5
    written = [replace(shown.episodes[0], driven=driven, outcome="cracked", source="keyboard")]
    write_demos(tmp_path / "first.hdf5", record, written)
    (tmp_path / "first.hdf5").chmod(0o600)
    to = result(run_stage("stage=export", f"demos='{tmp_path}/first.hdf5'", f"to='{tmp_path}/{through}'"))[
        "to"
    ]
    assert sys.platform == "win32" or not Path(to).stat().st_mode & 0o077
    for number, task in enumerate(([], ["task=plate"])):
        found = result(run_stage("stage=import", f"source='{to}'", f"demos='{tmp_path}/{number}'", *task))
        again = read_demos(tmp_path / str(number))
        assert again.record == record and not found["left_out"]
        np.testing.assert_equal(vars(again.episodes[0]), vars(written[0]))


@pytest.mark.parametrize(
    "task", [Task("gym", "Blackjack-v1", kwargs={"natural": True}), Task("fetch_push", "FetchPush-v4")]
)
def test_minari_lists_an_export_and_recovers_its_environment(task, run_stage, tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "store"))
    envs = make(task, 1)
    actions = np.zeros((1, envs.record.spaces.action_size), int)
    write_demos(tmp_path / "ours", envs.record, [Episode(envs.starts([3, 4]), actions, np.zeros(1))])
    run_stage("stage=export", f"demos='{tmp_path}/ours'", f"to='{tmp_path}/store/lab/mine'")
    assert list(minari.list_local_datasets()) == ["lab/mine-v0"]
    if task.id.startswith("Fetch"):  # As in a process that has made no task of ours.
        monkeypatch.setattr("gymnasium_robotics.utils.mujoco_utils.mujoco", mujoco)
        register_robotics.cache_clear()
    theirs = minari.load_dataset("lab/mine-v0")
    env = theirs.recover_environment()
    assert (env.observation_space, env.action_space) == (theirs.observation_space, theirs.action_space)
    first = {key: rows[0] for key, rows in named_parts(theirs[0].observations).items()}
    np.testing.assert_equal(named_parts(env.reset(seed=3)[0]), first)
    run_stage("stage=import", f"source='{tmp_path}/store/lab/mine-v0'", f"demos='{tmp_path}/again'")
    assert read_demos(tmp_path / "again").record == envs.record


@pytest.mark.skipif(sys.platform == "win32", reason="needs resource limits")
@pytest.mark.parametrize("name", ["mine-v0", "mine.hdf5"])
def test_a_full_disk_is_explained_and_leaves_nothing(name, run_stage, tmp_path):
    before = limit_file_size(50_000)
    try:
        with pytest.raises(InputError, match=f"{name} was not written"):
            run_stage("stage=export", f"to='{tmp_path}/{name}'")
    finally:
        limit_file_size(before)
    assert not list(tmp_path.iterdir())


def _seeing_actor(spaces):
    return Actor(
        Encoder(spaces.obs_size + 3, vision=VisionEncoder(spaces, 3)), Architecture(16), spaces.unit_size
    )


POLICIES = {
    "cameras": (Task("plate", "PlatePlace-v0", cameras=True), _seeing_actor),
    "distilled": (Task("plate", "PlatePlace-v0"), lambda spaces: Student(spaces, StudentDesign(16))),
    "goal": (
        Task("gym", "FetchPush-v4"),
        lambda spaces: Actor(Encoder(spaces.obs_size), Architecture(16), 4),
    ),
    "history, chunks and modes": (
        Task("gym", "Pendulum-v1"),
        lambda spaces: Actor(
            Encoder(3, EncoderDesign(2)), Architecture(16), 1, ActorDesign(chunk=3, stride=3, modes=2)
        ),
    ),
    "rainbow": (
        Task("gym", "CartPole-v1"),
        lambda spaces: QNet(Encoder(4), Architecture(16), 2, QDesign(True, True, 4)),
    ),
    "table": (Task("gym", "Blackjack-v1"), lambda spaces: Table(spaces, TableDesign(2))),
}


def _exported(run_stage, policy):
    folder = run_stage("stage=export", f"policy='{policy}'")
    assert str(Path(pipeline.__file__).parent).encode() not in (folder / "policy.onnx").read_bytes()
    session = onnxruntime.InferenceSession(folder / "policy.onnx")
    return lambda obs: session.run(
        ["action"], {key: rows if rows.dtype == np.uint8 else np.float32(rows) for key, rows in obs.items()}
    )[0]


def test_onnx_runtime_gives_a_clones_actions(run_stage):
    policy = run_stage("stage=bc", "cloning.updates=300", "cloning.candidates=1", "episodes=1") / "policy.pt"
    obs = read_demos(PLATE).episodes[0].obs
    np.testing.assert_allclose(_exported(run_stage, policy)(obs), pipeline.load_policy(policy)(obs), 0, 1e-5)


@pytest.mark.parametrize("kind", POLICIES)
def test_onnx_runtime_gives_every_kind_of_policys_actions(kind, run_stage, tmp_path, capfd):
    torch.manual_seed(0)
    task, make_net = POLICIES[kind]
    envs = make(task, 1)
    net = make_net(envs.record.spaces)
    obs = envs.starts(range(5))
    if kind == "table":
        net.values.normal_()
        obs = {"0": np.arange(4, 20), "1": np.arange(16) % 11, "2": np.arange(16) % 2}
    save_checkpoint(tmp_path / "policy.pt", net, envs.record)
    ours = pipeline.load_policy(tmp_path / "policy.pt")
    expected = ours(obs)
    if net.encoder.history > 1:  # The second plan is made from two different observations.
        later = envs.starts(range(5, 10))
        expected = np.stack([ours(each) for each in (obs, obs, later, later, later)][2:], 1)
        obs = {key: np.stack([obs[key], later[key]], 1) for key in obs}
    np.testing.assert_allclose(_exported(run_stage, tmp_path / "policy.pt")(obs), expected, 0, 1e-5)
    assert len("".join(capfd.readouterr()).splitlines()) == 1


def test_an_observation_may_have_a_name_that_the_graph_uses(run_stage, tmp_path):
    obs = {key: np.random.default_rng(0).normal(size=(4, 2)) for key in ("action", "cat", "view", "linear")}
    spaces = Spaces(dict.fromkeys(obs, (2,)), (-1.0,), (1.0,))
    save_checkpoint(
        tmp_path / "policy.pt", Actor(Encoder(8), Architecture(16), 1), TaskRecord(NO_TASK, spaces)
    )
    expected = pipeline.load_policy(tmp_path / "policy.pt")(obs)
    obs["observation.action"] = obs.pop("action")
    np.testing.assert_allclose(_exported(run_stage, tmp_path / "policy.pt")(obs), expected, 0, 1e-5)


def test_the_docs_loop_for_a_robot_plays_the_policys_own_episode(run_stage, tmp_path):
    torch.manual_seed(0)
    record = make(Task("plate", "PlatePlace-v0", cameras=True), 1).record
    save_checkpoint(tmp_path / "policy.pt", Student(record.spaces, StudentDesign(16, memory=3)), record)
    exported = run_stage("stage=export", f"policy='{tmp_path}/policy.pt'") / "policy.onnx"
    page, names = (PLATE.parents[1] / "docs/robot.md").read_text(encoding="utf-8"), {"__name__": "robot"}
    exec(re.findall(r"```python\n(.*?)```", page, re.S)[0], names)
    ours, differences = pipeline.load_policy(tmp_path / "policy.pt"), []

    class Compared(names["SimulatedArm"]):
        def send(self, action):
            differences.append(np.abs(action - ours(self.read())).max())
            super().send(action)

    arm = Compared(gymnasium.make("PlatePlace-v0", cameras=True), seed=0)
    names["run_episode"](onnxruntime.InferenceSession(exported), arm, 8, real_time=False)
    assert len(differences) == 8 and max(differences) < 1e-5


def test_a_policy_of_the_state_records_randomised_images_that_replay(run_stage, tmp_path, monkeypatch):
    monkeypatch.setattr("pipeline.stages.record._ATTEMPTS_PER_DEMO", 2)
    monkeypatch.setattr("pipeline.stages.record.DEFAULT_EPISODES", 1)
    record = make(Task("plate", "PlatePlace-v0"), 1).record
    save_checkpoint(
        tmp_path / "policy.pt", Actor(Encoder(record.spaces.obs_size), Architecture(16), 7), record
    )
    command = (
        "stage=record",
        f"policy='{tmp_path}/policy.pt'",
        "randomize=real",
        "task.horizon=2",
        "episodes=3",
    )
    for name, more in (("state", []), ("seen", ["task.cameras=true", "task.image_size=[16,24]"])):
        with pytest.raises(InputError, match="only 0 of 2 attempts"):  # It is untrained, and given up on.
            run_stage(*command, f"demos='{tmp_path}/{name}'", *more)
    state, seen = (read_demos(tmp_path / name).episodes[1] for name in ("state", "seen"))
    np.testing.assert_array_equal(seen.actions[0], state.actions[0])
    assert seen.obs["front_image"].shape == (3, 16, 24, 3) and "plate_position" not in seen.obs
    replayed = run_stage("stage=replay", f"demos='{tmp_path}/seen'", "viewer=none")
    assert result(replayed)["drifted"] == 0
