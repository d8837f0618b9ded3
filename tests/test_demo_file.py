"""The demo file: its layout as other tools see it, round trips, damage, and stage=inspect."""

import json
import pickle
import re
import subprocess
import sys
from dataclasses import replace

import h5py
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from pipeline.common.errors import InputError
from pipeline.data.episode import Episode
from pipeline.data.hdf5 import read_demos, write_demos
from pipeline.data.recording import Recording
from pipeline.data.spaces import Spaces
from pipeline.data.task import Task, TaskRecord

RECORD = TaskRecord(
    Task("gym", "Toy-v0", kwargs={"g": 9.8}), Spaces({"z": (2,), "a": (2, 3)}, (-1.0,), (1.0,)), 1, 10.0
)


def toy_episode(steps, **labels):
    rng = np.random.default_rng(steps)
    obs = {key: rng.normal(size=(steps + 1, *shape)) for key, shape in RECORD.spaces.obs_shapes.items()}
    actions, states = rng.uniform(-1, 1, (steps, 1)), rng.normal(size=(steps, 4))
    return Episode(obs, actions, np.ones(steps), seed=steps, source="scripted", states=states, **labels)


def write_by_recording(path, record, episodes):
    for part in (episodes[:1], episodes[1:]):
        with Recording(path, record) as recording:
            for episode in part:
                recording.add(episode)


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "toy.hdf5"
    write_demos(path, RECORD, [toy_episode(5, success=True), toy_episode(3, success=False, outcome="fell")])
    return path


@pytest.mark.parametrize("write", [write_demos, write_by_recording])
def test_the_layout_is_robomimics(tmp_path, write):
    first = toy_episode(4, success=True, terminated=True, driven=np.array([False, True, True, False]))
    write(tmp_path / "toy.hdf5", RECORD, [first, toy_episode(3, success=False), toy_episode(2, success=True)])
    with h5py.File(tmp_path / "toy.hdf5") as file:
        assert file.attrs["format_version"] == 2
        provenance = json.loads(file.attrs["provenance"])
        assert list(provenance["spaces"]["obs_shapes"]) == ["z", "a"]
        assert provenance["control_rate"] == 10 and "mujoco" in provenance["packages"]
        data = file["data"]
        assert list(data) == ["demo_0", "demo_1", "demo_2"] and data.attrs["total"] == 9
        env_args = json.loads(data.attrs["env_args"])
        assert env_args == {"env_name": "Toy-v0", "type": 2, "env_kwargs": {"g": 9.8}}
        demo = data["demo_0"]
        labels = [demo.attrs[name] for name in ("num_samples", "seed", "success", "source")]
        assert labels == [4, 4, True, "scripted"]
        np.testing.assert_array_equal(demo["obs/a"], first.obs["a"][:-1])
        np.testing.assert_array_equal(demo["next_obs/a"], first.obs["a"][1:])
        for name in ("actions", "rewards", "states", "driven"):
            np.testing.assert_array_equal(demo[name], getattr(first, name))
        assert demo["states"].dtype == np.float64
        assert list(demo["dones"]) == list(demo["terminated"]) == [0, 0, 0, 1] and not any(demo["truncated"])
        assert list(data["demo_1/dones"]) == list(data["demo_1/truncated"]) == [0, 0, 1]
        assert file["mask/kept"].dtype.kind == "S"
        assert list(file["mask/kept"]) == [b"demo_0", b"demo_2"] and list(file["mask/failed"]) == [b"demo_1"]


@st.composite
def episodes(draw):
    steps = draw(st.integers(1, 4))

    def numbers(*shape, dtype=np.float32):
        return arrays(dtype, shape, elements={"allow_nan": False, "allow_infinity": False})

    text = st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=8)
    return Episode(
        obs={key: draw(numbers(steps + 1, *shape)) for key, shape in RECORD.spaces.obs_shapes.items()},
        actions=draw(numbers(steps, 1)),
        rewards=draw(numbers(steps, dtype=np.float64)),
        terminated=draw(st.booleans()),
        success=draw(st.none() | st.booleans()),
        seed=draw(st.none() | st.integers(0, 2**63 - 1)),
        source=draw(text),
        states=draw(st.none() | numbers(steps, 3, dtype=np.float64)),
        driven=draw(st.none() | arrays(bool, steps)),
        outcome=draw(st.none() | text),
    )


@settings(max_examples=25, derandomize=True, deadline=None, database=None)
@given(written=st.lists(episodes(), max_size=3), write=st.sampled_from([write_demos, write_by_recording]))
def test_episodes_come_back_as_they_were_written(tmp_path_factory, written, write):
    path = tmp_path_factory.mktemp("round_trip") / "toy.hdf5"
    write(path, RECORD, written)
    file = read_demos(path)
    assert file.record == RECORD
    np.testing.assert_equal([vars(episode) for episode in file.episodes], [vars(e) for e in written])


def test_episodes_are_ordered_by_number(tmp_path):
    write_by_recording(tmp_path / "toy.hdf5", RECORD, [toy_episode(steps) for steps in range(1, 13)])
    assert [len(episode) for episode in read_demos(tmp_path / "toy.hdf5").episodes] == list(range(1, 13))


@pytest.mark.parametrize(
    ("spoil", "named"),
    [
        (lambda whole: b"", "is empty"),
        (lambda whole: whole[: len(whole) // 2], "is damaged"),
        (lambda whole: whole[:8], "is damaged"),
        (lambda whole: whole[:200] + bytes(len(whole) - 200), "is damaged"),
        (lambda whole: b"some text", "is damaged"),
        (lambda whole: pickle.dumps([1]), "is a pickle"),
        (lambda whole: b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
    ],
)
def test_spoiled_bytes_are_named_in_one_line(path, spoil, named):
    path.write_bytes(spoil(path.read_bytes()))
    with pytest.raises(InputError, match=named) as refusal:
        read_demos(path)
    assert str(path) in str(refusal.value) and "\n" not in str(refusal.value)


@pytest.mark.parametrize(
    ("name", "value", "named"),
    [
        ("data/demo_1/actions", None, "is damaged"),
        ("data/demo_1/obs", 1, "is damaged"),
        ("data/demo_1/actions", np.zeros((3, 2)), "demo_1 has actions of shape"),
        ("data/demo_1/actions", np.full((3, 1), np.nan), "not finite"),
        ("data/demo_1/rewards", np.array([b"a", b"b", b"c"]), "not numbers"),
        ("data/demo_1/states", np.zeros((2, 4)), "states"),
        ("data/demo_1/driven", np.ones(2, bool), "driven"),
        ("data/demo_1", 1, "is damaged"),
        ("data/notes", 1, "is damaged"),
        ("@provenance", "{}", "provenance"),
        ("@format_version", 99, "newer"),
        ("@format_version", None, "another tool"),
    ],
)
def test_spoiled_content_is_named_in_one_line(path, name, value, named):
    with h5py.File(path, "r+") as file:
        holder, key = (file.attrs, name[1:]) if name.startswith("@") else (file, name)
        holder.pop(key, None)
        if value is not None:
            holder[key] = value
    with pytest.raises(InputError, match=named) as refusal:
        read_demos(path)
    assert str(path) in str(refusal.value) and "\n" not in str(refusal.value)


def inspect(folder, *arguments):
    command = [sys.executable, "-X", "importtime", "-m", "pipeline", "stage=inspect", "out=run", *arguments]
    run = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip() for line in run.stderr.splitlines()}
    assert "h5py" in imported and not imported & {"torch", "mujoco"}
    return run.stdout, json.loads((folder / "run/result.json").read_text())


def test_inspect_describes_a_file_and_its_side_files(path):
    correction = replace(toy_episode(2, driven=np.array([True, False])), actions=np.array([[0.0], [1.5]]))
    with Recording(path, RECORD) as recording:
        recording.add(correction)
        printed, result = inspect(path.parent, f"demos={path}")
    assert (result["episodes"], result["steps"], result["kept"], result["failed"]) == (3, 10, 2, 1)
    for fact in ("Toy-v0", "1 fell", "3 scripted", "1 of their 2 steps", "outside", "obs/a", "side files"):
        assert fact in printed


def test_inspect_lists_episodes_by_the_number_that_drop_takes(run_stage, tmp_path, capsys):
    labels = [{"success": False, "outcome": "fell"}, {"success": True, "outcome": "cracked"}, {}]
    write_demos(tmp_path / "toy", RECORD, [toy_episode(7 + n, **each) for n, each in enumerate(labels)])
    run_stage("stage=inspect", f"demos='{tmp_path}/toy'")
    rows = re.findall(r"^ +(\d) +(\d) +(.*?) +scripted", capsys.readouterr().out, re.MULTILINE)
    assert rows == [("0", "7", "failed: fell"), ("1", "8", "kept, but cracked"), ("2", "9", "kept")]
    run_stage("stage=export", f"demos='{tmp_path}/toy'", "drop=[1]", f"to='{tmp_path}/rest.hdf5'")
    assert list(map(len, read_demos(tmp_path / "rest.hdf5").episodes)) == [9]


def test_inspect_works_where_nothing_can_be_written(run_stage, path, monkeypatch, capsys):
    def refuse(_):
        raise PermissionError(13, "Permission denied")

    monkeypatch.setattr("pipeline.data.run_folder.RunFolder.open", refuse)
    run_stage("stage=inspect", f"demos='{path}'")
    assert "1 kept, 1 failed" in capsys.readouterr().out


def test_inspect_takes_the_shipped_file_by_default(tmp_path):
    printed, result = inspect(tmp_path, "task=pour")
    assert "Pour-v0" in printed and result["episodes"] == 20


def test_inspect_accepts_a_file_with_no_episodes(tmp_path):
    write_demos(tmp_path / "empty.hdf5", RECORD, [])
    _, result = inspect(tmp_path, "demos=empty.hdf5")
    assert (result["episodes"], result["steps"]) == (0, 0)


def test_a_file_that_is_never_freed_does_not_crash_the_exit(tmp_path):
    write_demos(path := tmp_path / "demos.hdf5", RECORD, [toy_episode(3)])
    code = """
import gc, pathlib, sys
from pipeline.data.guarded_hdf5 import open_hdf5
path = pathlib.Path(sys.argv[1])
cycle = [open_hdf5(path), open_hdf5(path)["data"], open_hdf5(path)["data/demo_0/actions"]]
cycle.append(cycle)
gc.freeze()
"""
    done = subprocess.run([sys.executable, "-c", code, path], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
