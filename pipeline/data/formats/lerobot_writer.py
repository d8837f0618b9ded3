"""Write a LeRobot v3 dataset, one episode at a time. docs/exporting.md describes it."""

import json
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import asdict, dataclass
from fractions import Fraction
from itertools import chain, count
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from pipeline.common.arrays import Array
from pipeline.common.errors import InputError
from pipeline.common.extras import import_extra
from pipeline.data.episode import Episode
from pipeline.data.formats.images import KEYFRAME_EVERY, AddImages, writing_video
from pipeline.data.formats.lerobot_layout import OURS, Labels, Layout, Provenance
from pipeline.data.frames import blocks, first_rows
from pipeline.data.statistics import RunningStatistics
from pipeline.data.task import TaskRecord

_NEEDS = "lerobot", "LeRobot's format"
_FILE = "chunk-{chunk_index:03d}/file-{file_index:03d}"
_DATA, _INDEX = f"data/{_FILE}.parquet", f"meta/episodes/{_FILE}.parquet"
_VIDEO = f"videos/{{video_key}}/{_FILE}.mp4"
_FILES_IN_CHUNK = 1000
# New files begin after this much. The writers hold an index of all that is in an open file.
_FILE_STEPS, _FILE_MEGABYTES = 10_000, 200
_SAMPLED_SIDE = 8  # The images' statistics take about this many rows and columns of each.


@dataclass(frozen=True)
class LeRobotSettings:
    """conf/config.yaml explains each."""

    instruction: str | None = None
    crf: Annotated[int, Field(ge=0, le=51)] = 0
    fps: Annotated[float, Field(ge=0.1, le=1000)] | None = None


class LeRobotWriter:
    """Making one checks that the task fits the format. `goal` is the instruction unless one is set."""

    def __init__(self, record: TaskRecord, settings: LeRobotSettings, goal: str) -> None:
        self._arrow, self._parquet = (import_extra(name, *_NEEDS) for name in ("pyarrow", "pyarrow.parquet"))
        self._record, self._layout, self._crf = record, Layout(record.spaces), settings.crf
        self.instruction = settings.instruction or goal
        if not (fps := settings.fps or record.control_rate):
            raise InputError("LeRobot needs the steps a second, and these demos do not say: add lerobot.fps=")
        self._rate = Fraction(fps).limit_denominator(1001)
        self._fps = int(self._rate) if self._rate.denominator == 1 else float(self._rate)
        for key in self._layout.cameras if self._crf else ():
            if any(side % 2 for side in self._layout.size(key)):
                raise InputError(f"compressed video needs even sides, which {key} lacks: use lerobot.crf=0")
        self._features = {
            name: self._camera_feature(key) for key, name in self._layout.cameras.items()
        } | self._column_features()
        self._labels: list[Labels] = []
        self._steps = 0
        self._totals = self._new_statistics()

    def write(self, folder: Path, episodes: Iterable[Episode], packages: dict[str, str]) -> None:
        rest = iter(episodes)
        for number, first in zip(count(), rest):
            chunk, file = divmod(number, _FILES_IN_CHUNK)
            self._fill_files(folder, {"chunk_index": chunk, "file_index": file}, chain([first], rest))
        self._write_instruction(folder / "meta/tasks.parquet")
        contents = {
            "meta/info.json": self._info(),
            "meta/stats.json": self._summaries(self._totals, self._steps),
            OURS: asdict(Provenance(self._record, packages, self._labels)),
        }
        for name, content in contents.items():
            (folder / name).write_text(json.dumps(content, indent=1), encoding="utf-8")

    def _fill_files(self, folder: Path, place: dict[str, int], episodes: Iterator[Episode]) -> None:
        """One table, one index and a video for each camera, with as many of the episodes as they hold."""

        def new(template: str, **more: str) -> Path:
            path = folder / template.format(**place, **more)
            path.parent.mkdir(parents=True, exist_ok=True)
            return path

        owners = "data", "meta/episodes", *(f"videos/{name}" for name in self._layout.cameras.values())
        shared = {f"{owner}/{name}": number for owner in owners for name, number in place.items()}
        paths = {key: new(_VIDEO, video_key=name) for key, name in self._layout.cameras.items()}
        index, first_step, schema = [], self._steps, self._schema()
        with ExitStack() as stack:
            table = stack.enter_context(self._parquet.ParquetWriter(data := new(_DATA), schema))
            videos = {
                key: stack.enter_context(writing_video(path, self._layout.size(key), self._rate, self._crf))
                for key, path in paths.items()
            }
            for episode in episodes:
                index.append(shared | self._add(episode, table, videos, self._steps - first_step))
                largest = max(path.stat().st_size for path in (data, *paths.values()) if path.exists())
                if self._steps - first_step >= _FILE_STEPS or largest >= _FILE_MEGABYTES << 20:
                    break
        self._parquet.write_table(self._arrow.Table.from_pylist(index), new(_INDEX))

    def _add(self, episode: Episode, table: Any, videos: dict[str, AddImages], start: int) -> dict[str, Any]:
        """Append it at step `start` of the files, and return its row of the index."""
        steps, statistics, columns = len(episode), self._new_statistics(), self._columns(episode)
        row: dict[str, Any] = {
            "episode_index": len(self._labels),
            "tasks": [self.instruction],
            "length": steps,
            "dataset_from_index": self._steps,
            "dataset_to_index": self._steps + steps,
        }
        table.write_table(self._arrow.table(list(map(self._as_arrow, columns.values())), table.schema))
        for name, values in columns.items():
            statistics[name].add(values)
            self._totals[name].add(values)
        for key, name in self._layout.cameras.items():
            frames = first_rows(episode.obs[key], steps)
            down, across = (side // _SAMPLED_SIDE for side in self._layout.size(key))
            for rows in blocks(frames):
                images = self._layout.as_rgb(key, frames[rows])
                videos[key](images)
                pixels = images[:, down // 2 :: down, across // 2 :: across].reshape(-1, 3) / 255
                statistics[name].add(pixels)
                self._totals[name].add(pixels)
            row[f"videos/{name}/from_timestamp"] = start / self._fps
            row[f"videos/{name}/to_timestamp"] = (start + steps) / self._fps
        for name, summary in self._summaries(statistics, steps).items():
            row |= {f"stats/{name}/{kind}": values for kind, values in summary.items()}
        self._labels.append(Labels.of(episode))
        self._steps += steps
        return row

    def _columns(self, episode: Episode) -> dict[str, Array]:
        steps, frames = len(episode), np.arange(len(episode))
        values = {name: self._layout.vector(episode.obs, steps) for name in self._layout.vectors} | {
            "action": episode.actions,
            "next.reward": episode.rewards,
            "next.done": frames == steps - 1,
            "next.success": (frames == steps - 1) & bool(episode.success),
            "timestamp": frames / self._fps,
            "frame_index": frames,
            "episode_index": np.full(steps, len(self._labels)),
            "index": self._steps + frames,
            "task_index": np.zeros(steps),
        }
        return {
            name: rows.reshape(steps, -1).astype(self._features[name]["dtype"])
            for name, rows in values.items()
        }

    def _column_features(self) -> dict[str, dict[str, Any]]:
        actions = [f"action.{place}" for place in range(self._record.spaces.action_size)]
        vectors = dict.fromkeys(self._layout.vectors, self._layout.names) | {"action": actions}
        scalars = {"next.reward": "float32", "next.done": "bool", "next.success": "bool"}
        scalars["timestamp"] = "float32"
        scalars |= dict.fromkeys(("frame_index", "episode_index", "index", "task_index"), "int64")
        return {
            name: {"dtype": "float32", "shape": [len(names)], "names": names}
            for name, names in vectors.items()
        } | {name: {"dtype": dtype, "shape": [1], "names": None} for name, dtype in scalars.items()}

    def _camera_feature(self, key: str) -> dict[str, Any]:
        height, width = self._layout.size(key)
        video = {"height": height, "width": width, "channels": 3, "fps": self._fps, "codec": "h264"}
        video |= {"pix_fmt": "yuv420p" if self._crf else "gbrp", "g": KEYFRAME_EVERY, "crf": self._crf}
        return {
            "dtype": "video",
            "shape": [height, width, 3],
            "names": ["height", "width", "channels"],
            "info": {f"video.{name}": value for name, value in video.items()}
            | {"has_audio": False, "is_depth_map": False},
        }

    def _as_arrow(self, rows: Array) -> Any:
        """LeRobot stores a vector of one number as that number."""
        flat, width = self._arrow.array(rows.ravel()), rows.shape[1]
        return self._arrow.FixedSizeListArray.from_arrays(flat, width) if width > 1 else flat

    def _schema(self) -> Any:
        return self._arrow.schema(
            (name, self._as_arrow(np.empty((0, *feature["shape"]), feature["dtype"])).type)
            for name, feature in self._column_features().items()
        )

    def _new_statistics(self) -> dict[str, RunningStatistics]:
        return {name: RunningStatistics(feature["shape"][-1]) for name, feature in self._features.items()}

    def _summaries(self, statistics: dict[str, RunningStatistics], steps: int) -> dict[str, dict[str, Any]]:
        return {
            name: {
                kind: (row[:, None, None] if self._features[name]["dtype"] == "video" else row).tolist()
                for kind, row in each.summary().items()
            }
            | {"count": [steps]}
            for name, each in statistics.items()
        }

    def _write_instruction(self, path: Path) -> None:
        """LeRobot reads the text as the index of a pandas table, which only this metadata makes it."""
        columns = [
            {"name": name, "field_name": name, "pandas_type": kind, "numpy_type": dtype, "metadata": None}
            for name, kind, dtype in (("task_index", "int64", "int64"), ("task", "unicode", "object"))
        ]
        pandas = json.dumps({"index_columns": ["task"], "column_indexes": [], "columns": columns})
        table = self._arrow.table(
            {"task_index": [0], "task": [self.instruction]}, metadata={"pandas": pandas}
        )
        self._parquet.write_table(table, path)

    def _info(self) -> dict[str, Any]:
        return {
            "codebase_version": "v3.0",
            "robot_type": None,
            "total_episodes": len(self._labels),
            "total_frames": self._steps,
            "total_tasks": 1,
            "chunks_size": _FILES_IN_CHUNK,
            "data_files_size_in_mb": _FILE_MEGABYTES,
            "video_files_size_in_mb": _FILE_MEGABYTES,
            "fps": self._fps,
            "splits": {"train": f"0:{len(self._labels)}"},
            "data_path": _DATA,
            "video_path": _VIDEO if self._layout.cameras else None,
            "features": self._features,
        }
