"""Our LeRobot export, read with pyarrow and PyAV alone. benchmarks/exporting.py tries the real library."""

import json
import sys
from dataclasses import replace

import av
import numpy as np
import pyarrow.parquet as pq
import pytest
from conftest import result
from foreign_files import shades, walks
from test_recording import limit_file_size

import pipeline
from pipeline.common.errors import InputError
from pipeline.data.episode import Episode
from pipeline.data.formats import lerobot_writer, read_source
from pipeline.data.hdf5 import read_demos, write_demos
from pipeline.data.statistics import RunningStatistics
from pipeline.data.task import Task
from pipeline.envs.task import make

LENGTHS = [3, 4, 1, 6]


def noise(steps, *shape):
    return np.random.default_rng(steps).integers(256, size=(steps, *shape), dtype=np.uint8)


def save(path, images):
    obs, actions, rewards = zip(*walks(LENGTHS), strict=True)
    named = [{"joints": rows, "grip": rows[:, 0], **images(len(rows))} for rows in obs]
    pipeline.save_demos(path, named, actions, rewards, [True, True, None, True])
    return read_demos(str(path)).episodes


@pytest.fixture
def export(run_stage, tmp_path):
    def run(*settings):
        paths = f"demos='{tmp_path}/ours'", f"to='{tmp_path}/theirs'"
        run_stage("stage=export", "format=lerobot", *paths, *settings)
        return tmp_path / "theirs"

    return run


def frames_of(path, begins=0, ends=np.inf):
    with av.open(path) as file:
        frames = [frame for frame in file.decode() if begins - 1e-4 < frame.time < ends - 1e-4]
        return np.array([frame.to_ndarray(format="rgb24") for frame in frames])


def test_the_index_leads_to_each_episodes_rows_and_frames(export, tmp_path, monkeypatch):
    monkeypatch.setattr(lerobot_writer, "_FILE_STEPS", 4)
    episodes = save(tmp_path / "ours", lambda steps: {"top": noise(steps, 17, 21, 3)})
    folder, camera = export("lerobot.fps=12.5", "lerobot.instruction=Wave"), "observation.images.top"
    info, stats = (json.loads((folder / f"meta/{name}.json").read_text()) for name in ("info", "stats"))
    index = pq.read_table(folder / "meta/episodes").to_pylist()
    assert (info["fps"], info["total_frames"]) == (12.5, sum(LENGTHS))
    assert [row["data/file_index"] for row in index] == [0, 0, 1, 1]
    assert pq.read_table(folder / "meta/tasks.parquet").to_pylist() == [{"task_index": 0, "task": "Wave"}]
    for row, episode in zip(index, episodes, strict=True):
        place = {name: row[f"data/{name}"] for name in ("chunk_index", "file_index")}
        wanted = [("index", ">=", row["dataset_from_index"]), ("index", "<", row["dataset_to_index"])]
        table = pq.read_table(folder / info["data_path"].format(**place), filters=wanted).to_pydict()
        state = np.c_[episode.obs["joints"], episode.obs["grip"]][:-1]
        np.testing.assert_array_equal(table["observation.state"], state)
        np.testing.assert_array_equal(table["action"], episode.actions)
        np.testing.assert_allclose(table["timestamp"], 0.08 * np.arange(len(episode)), 1e-6)
        times = (row[f"videos/{camera}/{end}_timestamp"] for end in ("from", "to"))
        video = folder / info["video_path"].format(video_key=camera, **place)
        np.testing.assert_array_equal(frames_of(video, *times), episode.obs["top"][:-1])
    actions = np.concatenate([episode.actions for episode in episodes], dtype=float)
    np.testing.assert_allclose(stats["action"]["std"], actions.std(0))
    np.testing.assert_allclose(stats[camera]["mean"], np.full((3, 1, 1), 0.5), atol=0.03)


def test_a_round_trip_loses_only_the_final_observation(export, run_stage, tmp_path):
    shapes = {"first": (3, 16, 20), "grey": (18, 16), "images.last": (16, 18, 1)}
    episodes = save(tmp_path / "ours", lambda steps: {key: noise(steps, *shapes[key]) for key in shapes})
    folder = export("lerobot.fps=10")
    run_stage("stage=import", f"source='{folder}'", f"demos='{tmp_path}/again'")
    for ours, again in zip(episodes, read_demos(tmp_path / "again").episodes, strict=True):
        expected = replace(ours, obs={key: rows[:-1] for key, rows in ours.obs.items()})
        again = replace(again, obs={key: rows[:] for key, rows in again.obs.items()})
        np.testing.assert_equal(vars(again), vars(expected) | {"rewards": np.float32(ours.rewards)})

    ours = json.loads((folder / "meta/pipeline.json").read_text())
    (folder / "meta/pipeline.json").write_text(json.dumps(ours | {"episodes": ours["episodes"][1:]}))
    edited = read_source(folder)
    assert edited.record is None and len(list(edited.episodes)) == len(LENGTHS)


def test_a_task_without_cameras_keeps_its_choices_and_seeds(export, run_stage, tmp_path):
    envs = make(Task("gym", "Blackjack-v1"), 1)
    written = Episode(envs.starts([3, 4]), np.array([[1], [0]]), np.zeros(2), True, seed=3)
    write_demos(tmp_path / "ours", envs.record, [written])
    table = pq.read_table(export() / "data").to_pydict()
    assert table["observation.environment_state"] == table["observation.state"] and table["action"] == [1, 0]
    found = run_stage("stage=import", f"source='{tmp_path}/theirs'", f"demos='{tmp_path}/again'")
    (again,) = read_demos(tmp_path / "again").episodes
    np.testing.assert_equal(vars(again), vars(written))
    assert again.actions.dtype.kind == "i" and result(found)["task"] == "Blackjack-v1"


def test_compressed_video_is_close(export, tmp_path):
    episodes = save(tmp_path / "ours", lambda steps: {"top": shades(steps)})
    (video,) = export("lerobot.fps=10", "lerobot.crf=23").rglob("*.mp4")
    expected = np.concatenate([episode.obs["top"][:-1] for episode in episodes])
    np.testing.assert_allclose(frames_of(video), expected.astype(int), atol=5)


@pytest.mark.parametrize(
    ("shape", "settings", "message"),
    [
        ((16, 16, 3), [], "add lerobot.fps="),
        ((4, 16, 16), ["lerobot.fps=10"], "grey or RGB"),
        ((17, 16, 3), ["lerobot.fps=10", "lerobot.crf=23"], "even sides"),
        ((16, 16, 3), ["lerobot.fps=10", "format=minari"], "are for format=lerobot"),
        ((16, 16, 3), ["to=mine.hdf5"], "is for a folder"),
    ],
)
def test_what_lerobot_cannot_hold_is_refused(shape, settings, message, export, tmp_path):
    save(tmp_path / "ours", lambda steps: {"top": noise(steps, *shape)})
    with pytest.raises(InputError, match=message):
        export(*settings)
    assert [path.name for path in tmp_path.iterdir()] == ["ours"]


@pytest.mark.skipif(sys.platform == "win32", reason="needs resource limits")
@pytest.mark.parametrize("limit", [1000, 50_000])
def test_a_full_disk_is_explained_and_leaves_nothing(limit, export, tmp_path):
    save(tmp_path / "ours", lambda steps: {"top": noise(steps, 128, 128, 3)})
    before = limit_file_size(limit)
    try:
        with pytest.raises(InputError, match="theirs was not written"):
            export("lerobot.fps=10")
    finally:
        limit_file_size(before)
    assert [path.name for path in tmp_path.iterdir()] == ["ours"]


def test_running_statistics_are_those_of_all_rows():
    rows = 1e6 + np.arange(300_000.0)[:, None] * [1, -2]  # They drift, which a biased sample would show.
    statistics = RunningStatistics(2)
    for part in np.array_split(rows, 70):
        statistics.add(part)
    found = statistics.summary()
    for name in ("min", "max", "mean", "std"):
        np.testing.assert_allclose(found[name], getattr(rows, name)(0), 1e-9)
    for percent in (1, 50, 90):
        np.testing.assert_allclose(found[f"q{percent:02}"], np.percentile(rows, percent, 0), atol=3000)
