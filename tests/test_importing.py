"""Other tools' demos: every format, their traps, the public files, and bad input."""

import io
import json
import pickle
import shutil
import zipfile
from pathlib import Path

import foreign_files
import gymnasium
import h5py
import numpy as np
import pytest
from conftest import result
from foreign_files import shades, walks
from hypothesis import given, settings
from hypothesis import strategies as st

import pipeline
from pipeline.common.errors import InputError
from pipeline.data.formats import read_source
from pipeline.data.frames import Frames
from pipeline.data.hdf5 import read_demos
from pipeline.data.task import TaskChoice
from pipeline.training.demo_input import load_demos


@pytest.fixture
def import_(run_stage, tmp_path):
    def run(source, *overrides):
        folder = run_stage("stage=import", f"source='{source}'", f"demos='{tmp_path}/ours.hdf5'", *overrides)
        return result(folder), read_demos(tmp_path / "ours.hdf5")

    return run


@pytest.mark.parametrize(
    ("write", "final_seen"),
    [
        (foreign_files.robomimic, True),
        (lambda path, episodes: foreign_files.robomimic(path, episodes, next_obs=False), False),
        (foreign_files.isaac_lab, False),
        (foreign_files.d4rl, False),
        (lambda path, episodes: foreign_files.d4rl(path, episodes, next_obs=True), True),
        (foreign_files.imitation, True),
        (foreign_files.stable_baselines, False),
        (foreign_files.aloha, False),
        (foreign_files.lerobot, False),
        (foreign_files.maniskill, True),
        (foreign_files.imitation_arrow, True),
        (foreign_files.flat_npz, False),
        (foreign_files.vec_env, False),
        (foreign_files.csv_log, True),
    ],
)
@settings(max_examples=4, derandomize=True, deadline=None, database=None)
@given(lengths=st.lists(st.integers(1, 30), min_size=1, max_size=4), width=st.integers(1, 4))
def test_every_format_gives_back_what_was_written(write, final_seen, tmp_path_factory, lengths, width):
    path, written = tmp_path_factory.mktemp("foreign") / "no suffix", walks(lengths, width)
    write(path, written)
    for episode, (obs, actions, _) in zip(read_source(path).episodes, written, strict=True):
        seen = [values for key, values in episode.obs.items() if key != "actions" and "images" not in key]
        np.testing.assert_array_equal(seen, [obs if final_seen else obs[:-1]])
        np.testing.assert_array_equal(episode.actions, actions)


@pytest.mark.parametrize(
    ("name", "task", "counts", "noted"),
    [
        ("imitation/pendulum_0_final.npz", "task=gym task.id=Pendulum-v1", (56, 11200), "time-outs"),
        ("imitation/cartpole_0_final.npz", "task=gym task.id=CartPole-v1", (57, 26964), "time-outs"),
        ("d4rl-door-human/door-v0_demos_clipped.hdf5", "task=door", (25, 6729), "fires 25 times inside"),
        ("d4rl-door-human/door-v0_demos_clipped.hdf5", "task=none", (25, 6729), "no final observation"),
        ("fetch-push/FetchPush-v2.hdf5", "task=fetch_push", (3, 150), "observation 0-24, desired_goal 25-27"),
    ],
)
def test_the_public_files_import_whole(name, task, counts, noted, import_, public_file):
    found, file = import_(public_file(name), *task.split())
    assert (found["episodes"], found["steps"]) == counts == (len(file.episodes), sum(map(len, file.episodes)))
    assert noted in " ".join(found["notes"])
    if task != "task=none":
        assert all(episode.terminated == (len(episode) < 500 and "Cart" in task) for episode in file.episodes)


def test_raw_robosuite_is_refused_with_the_way_forward(import_, public_file):
    with pytest.raises(InputError, match="dataset_states_to_obs"):
        import_(public_file("robosuite-raw/demo.hdf5"))


def test_d4rl_flags_are_checked_against_the_states(tmp_path):
    """One flag fires in the middle of an episode, and the tail has none."""
    timeouts, terminals = np.isin(np.arange(240), [40, 79]), np.arange(240) == 159
    foreign_files.d4rl(tmp_path / "d4rl", walks([80, 80, 80]), timeouts=timeouts, terminals=terminals)
    episodes = list(read_source(tmp_path / "d4rl").episodes)
    assert [(len(episode), episode.terminated) for episode in episodes] == [
        (80, False),
        (80, True),
        (80, False),
    ]


def test_a_key_that_equals_the_action_is_left_out_unless_asked_for(import_, tmp_path):
    foreign_files.isaac_lab(tmp_path / "isaac", walks([5, 6, 7]))
    found, file = import_(tmp_path / "isaac")
    assert list(found["keys"]) == ["policy.joints"] and "equals the action" in " ".join(found["notes"])
    assert [episode.success for episode in file.episodes] == [True, False, True]
    (tmp_path / "ours.hdf5").unlink()
    assert list(import_(tmp_path / "isaac", "obs_keys=[actions]")[0]["keys"]) == ["actions"]


@pytest.mark.parametrize("write", [foreign_files.aloha, foreign_files.lerobot])
def test_images_keep_their_order_and_colours_and_are_stored_once(write, import_, tmp_path):
    write(tmp_path / "theirs", walks([7, 9]), cameras=True)
    found, file = import_(tmp_path / "theirs")
    assert set(file.record.spaces.images) == {"images.top", "images.wrist"}
    for key in file.record.spaces.images:
        images = file.episodes[1].obs[key]
        assert isinstance(images, Frames)
        expected = shades(9, first=7 * (write is foreign_files.lerobot))
        assert np.abs(np.asarray(images).astype(int) - expected).max() <= 4
    assert ("absent is left out" in " ".join(found["notes"])) == (write is foreign_files.lerobot)
    with h5py.File(tmp_path / "ours.hdf5") as raw:
        assert "next_obs" not in raw["data/demo_0"]


def test_lerobots_version_2_has_a_video_for_each_episode(tmp_path):
    foreign_files.lerobot(tmp_path, walks([7]), cameras=True)
    (tmp_path / "meta/episodes/chunk-000/file-000.parquet").unlink()
    (moved := tmp_path / "videos/chunk-000/observation.images.top").mkdir(parents=True)
    (tmp_path / "videos/observation.images.top/chunk-000/file-000.mp4").rename(moved / "episode_000000.mp4")
    (episode,) = read_source(tmp_path).episodes
    assert np.abs(np.asarray(episode.obs["images.top"]).astype(int) - shades(7)).max() <= 4


def test_data_of_the_right_shape_from_another_task_is_called_out(import_, tmp_path):
    episodes = [(obs + 50, 9 * actions[:, :1], rewards) for obs, actions, rewards in walks([300, 10])]
    foreign_files.robomimic(tmp_path / "other", episodes)
    found, file = import_(tmp_path / "other", "task=gym", "task.id=Pendulum-v1")
    for note in ("names Lift", "start unlike", "outside the environment's bounds", "longer than"):
        assert note in " ".join(found["notes"])
    np.testing.assert_array_equal(file.episodes[0].actions, episodes[0][1])


@pytest.mark.parametrize(
    ("env_name", "task"), [("Pendulum-v1", "Pendulum-v1"), ("os:Env-v0", "none"), ("Lift", "none")]
)
def test_the_file_names_its_task_only_if_that_is_safe_and_fits(env_name, task, import_, tmp_path):
    foreign_files.robomimic(tmp_path / "f", [(o, a[:, :1], r) for o, a, r in walks([4])], env_name=env_name)
    assert import_(tmp_path / "f")[0]["task"] == task


def _replace(path, name, make):
    with h5py.File(path, "r+") as file:
        del file[name]
        make(file, name)


def _huge_npz(path):
    np.lib.format.write_array_header_1_0(
        header := io.BytesIO(), {"descr": "<f8", "fortran_order": False, "shape": (10**11,)}
    )
    with zipfile.ZipFile(path, "w") as archive:
        for name in ("obs", "acts"):
            archive.writestr(f"{name}.npy", header.getvalue())


OBS = "data/demo_10/obs/state"
SPOILERS = {
    "not finite": lambda path: _replace(path, OBS, lambda f, n: f.update({n: np.full((6, 3), np.nan)})),
    "of shape \\(5, 3\\)": lambda path: _replace(path, OBS, lambda f, n: f.update({n: np.zeros((4, 3))})),
    "ragged": lambda path: _replace(
        path, OBS, lambda f, n: f.create_dataset(n, (6,), h5py.vlen_dtype(float))
    ),
    "actions of shape": lambda path: _replace(
        path, "data/demo_10/actions", lambda f, n: f.update({n: np.zeros((6, 5))})
    ),
    "external link": lambda path: _replace(
        path, OBS, lambda f, n: f.update({n: h5py.ExternalLink("other.h5", "x")})
    ),
    "another file": lambda path: _replace(
        path, OBS, lambda f, n: f.create_dataset(n, (6, 3), "f4", external="other")
    ),
    "does not hold": lambda path: _replace(
        path, OBS, lambda f, n: f.create_dataset(n, (10**11, 3), "f4", chunks=True)
    ),
    "declares": lambda path: _replace(
        path, OBS, lambda f, n: f.create_dataset(n, (10**7, 64, 64, 3), "u1", chunks=True)
    ),
    "more than it holds": _huge_npz,
    "Git LFS": lambda path: path.write_text("version https://git-lfs.github.com/spec/v1\n"),
    "pickle": lambda path: path.write_bytes(pickle.dumps([1])),
    "truncated": lambda path: path.write_bytes(path.read_bytes()[:3000]),
    "no episodes": lambda path: foreign_files.robomimic(path, []),
    "no known format": lambda path: h5py.File(path, "w").close(),
}


@pytest.mark.parametrize("named", SPOILERS)
def test_a_bad_source_gets_one_line_and_is_left_untouched(named, import_, tmp_path):
    foreign_files.robomimic(source := tmp_path / "theirs", walks([5, 6]))
    SPOILERS[named](source)
    before = source.read_bytes()
    with pytest.raises(InputError, match=named) as refusal:
        import_(source)
    assert "\n" not in str(refusal.value)
    assert source.read_bytes() == before and list(tmp_path.iterdir()) == [source]


def test_an_import_with_nothing_to_learn_from_suggests_no_training(import_, tmp_path, capsys):
    foreign_files.isaac_lab(tmp_path / "isaac", walks([5, 6]), labels=["False", b"no"])
    found, _ = import_(tmp_path / "isaac")
    printed = capsys.readouterr().out
    assert (found["kept"], found["failed"]) == (0, 2) and "data/demo_*/states/robot/joints" in found[
        "left_out"
    ]
    assert "All 2 episodes are labelled as failed" in printed and "stage=" not in printed
    assert "need none" in printed


def test_saved_arrays_keep_their_precision_and_replay_from_seeds_or_states(run_stage, tmp_path):
    shown = read_demos(Path(__file__).parents[1] / "demos/plate.hdf5").episodes[:2]
    obs = [{key: np.float64(rows) + 1e-12 for key, rows in each.obs.items()} for each in shown]
    starts = {"seeds": [shown[0].seed, None], "states": [None, shown[1].states]}
    pipeline.save_demos(tmp_path / "mine", obs, [each.actions for each in shown], task="plate", **starts)
    np.testing.assert_equal([each.obs for each in read_demos(tmp_path / "mine").episodes], obs)
    assert result(run_stage("stage=replay", "viewer=none", f"demos='{tmp_path}/mine'"))["drifted"] == 0


@pytest.mark.parametrize(
    ("spoiled", "named"),
    [
        ({"success": ["maybe", True]}, r"success\[0\] is 'maybe'"),
        ({"seeds": [1]}, "seeds has 1 entries"),
        ({"seeds": [1, -1]}, r"seeds\[1\]"),
        ({"states": [np.zeros((1, 4))] * 2}, "states"),
        ({"task": "Pendulum-v1"}, "does not fit"),
        ({"observations": [{"a": np.ones(3)}, {"a": np.ones(3), "b": np.ones(3)}]}, "0 has no observation b"),
    ],
)
def test_arrays_that_do_not_fit_together_are_refused(spoiled, named, tmp_path):
    sound = {"observations": np.ones((2, 3, 4)), "actions": np.ones((2, 2, 1))}
    with pytest.raises(InputError, match=named):
        pipeline.save_demos(tmp_path / "mine", **sound | spoiled)
    assert not list(tmp_path.iterdir())


def _with_provenance(path, change):
    shutil.copy(Path(__file__).with_name("formats") / "demos-2.hdf5", path)
    with h5py.File(path, "r+") as file:
        provenance = json.loads(file.attrs["provenance"])
        change(provenance)
        file.attrs["provenance"] = json.dumps(provenance)
    return path


def test_our_file_takes_another_task_only_if_its_own_is_gone(tmp_path):
    choice = TaskChoice("gym", "Pendulum-v1", None, None, {})
    gone = _with_provenance(tmp_path / "gone", lambda about: about["task"].update(id="Pendulum-v0"))
    here = _with_provenance(tmp_path / "here", lambda about: about["task"].update(id="CartPole-v1"))
    assert [load_demos(path, choice).record.task.id for path in (gone, here)] == [
        "Pendulum-v1",
        "CartPole-v1",
    ]


@pytest.mark.parametrize("package", ["mujoco", "gymnasium-robotics"])
def test_another_major_version_of_a_simulator_is_noted_also_after_a_copy(package, import_, tmp_path, capsys):
    choice = TaskChoice(None, None, None, None, {})
    load_demos(_with_provenance(tmp_path / "same", lambda about: None), choice)
    assert not capsys.readouterr().out
    import_(_with_provenance(tmp_path / "old", lambda about: about["packages"].update({package: "0.9.1"})))
    capsys.readouterr()
    load_demos(tmp_path / "ours.hdf5", choice)
    assert f"under {package} 0.9.1" in capsys.readouterr().out


def test_data_with_no_simulator_is_cloned_and_tested_on_held_out_episodes(run_stage, tmp_path):
    """The action is 100 times the first observed number plus 40, in a robot's own units."""
    obs = np.random.default_rng(0).uniform(-1, 1, (10, 40, 2))
    pipeline.save_demos(tmp_path / "robot.hdf5", [{"joints": rows} for rows in obs], 100 * obs[..., :1] + 40)
    demos = f"demos='{tmp_path}/robot.hdf5'"
    folder = run_stage("stage=bc", "task=none", demos, "cloning.updates=400")
    assert result(folder)["held_out_error"] < 5 < 45 < result(folder)["baseline_error"]
    assert pipeline.load_policy(folder / "policy.pt")({"joints": [0.5, 0]}) == pytest.approx([90], abs=5)
    assert result(run_stage("stage=eval", f"policy='{folder}/policy.pt'", demos))["held_out_error"] < 5
    with pytest.raises(InputError, match="no simulator"):
        run_stage("stage=irl", demos)


def test_demos_takes_a_foreign_file_with_discrete_actions_directly(run_stage, public_file):
    demos = f"demos='{public_file('imitation/cartpole_0_final.npz')}'"
    assert result(run_stage("stage=inspect", demos))["steps"] == 26964
    folder = run_stage(
        "stage=bc", "task=gym", "task.id=CartPole-v1", demos, "cloning.updates=500", "episodes=10"
    )
    assert result(folder)["mean_return"] > 400
    env = gymnasium.make("CartPole-v1")
    assert env.action_space.contains(pipeline.load_policy(folder / "policy.pt")(env.reset(seed=0)[0]))
