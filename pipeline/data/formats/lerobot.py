"""LeRobot's versions 2 and 3: Parquet tables beside videos."""

import io
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from pipeline.common.arrays import Array
from pipeline.common.errors import InputError
from pipeline.common.extras import import_extra
from pipeline.data.episode import Episode
from pipeline.data.files import MOST_ARRAY_BYTES, damage_named, require_real
from pipeline.data.formats.source import Source, by_number, imported
from pipeline.data.frames import Frames

_PREFIX = "observation."
_PLACE = "chunk_index", "file_index", "from_timestamp"


def read(folder: Path) -> Source:
    parquet = import_extra("pyarrow.parquet", "lerobot", "LeRobot's format")
    info = json.loads((folder / "meta/info.json").read_bytes())
    fps, notes = float(info["fps"]), []

    def tables(pattern: str) -> Iterator[Any]:
        for path in sorted(folder.glob(pattern), key=lambda path: by_number(path.relative_to(folder))):
            require_real(path)
            with damage_named(path):
                file = parquet.ParquetFile(path)
                groups = map(file.metadata.row_group, range(file.num_row_groups))
                values = sum(group.column(i).num_values for group in groups for i in range(group.num_columns))
                if 8 * values > MOST_ARRAY_BYTES:
                    raise InputError(f"{path} is larger than the limit of {MOST_ARRAY_BYTES >> 30} GiB")
                yield file.read()

    index = {
        row["episode_index"]: row
        for table in tables("meta/episodes/*/*.parquet")
        for row in table.select([name for name in table.column_names if "stats/" not in name]).to_pylist()
    }

    def locate(key: str, number: int) -> tuple[Path, float]:
        """An episode's video, and the second at which it begins there."""
        videos, name = folder / "videos", Path(key).name
        if not index:  # Version 2 has a file for each episode.
            chunk = number // info.get("chunks_size", 1000)
            return videos / f"chunk-{chunk:03}" / name / f"episode_{number:06}.mp4", 0.0
        chunk, file, begins = (index[number][f"videos/{key}/{part}"] for part in _PLACE)
        return videos / name / f"chunk-{int(chunk):03}" / f"file-{int(file):03}.mp4", begins

    cameras = []
    for key in (key for key, feature in info["features"].items() if feature["dtype"] == "video"):
        if all(_is_there(locate(key, number)[0]) for number in index or [0]):
            cameras.append(key)
        else:
            notes.append(f"{key} is left out: its videos are missing, or are Git LFS pointers")

    def episodes() -> Iterator[Episode]:
        for table in tables("data/*/*.parquet"):
            order = [
                (name, "ascending") for name in ("episode_index", "frame_index") if name in table.column_names
            ]
            table = table.sort_by(order)
            numbers, starts, counts = np.unique(table["episode_index"], return_index=True, return_counts=True)
            for number, start, count in zip(numbers.tolist(), starts, counts.tolist(), strict=True):
                videos = {key: _video(*locate(key, number), count, fps) for key in cameras}
                yield _episode(table.slice(start, count), videos, folder)

    return Source("LeRobot", episodes(), None, fps, notes)


def _episode(table: Any, videos: dict[str, Frames], folder: Path) -> Episode:
    names = table.column_names
    obs = {name: _column(table[name], folder) for name in names if name.startswith(_PREFIX)} | videos
    parts = ["action"] if "action" in names else [name for name in names if name.startswith("action.")]
    if not parts:
        raise InputError(f"{folder} has no column of actions")
    actions = [imported({}, _column(table[name], folder)).actions for name in parts]
    return imported(
        {key.removeprefix(_PREFIX): values for key, values in obs.items()},
        np.concatenate(actions, 1),
        _column(table["next.reward"], folder) if "next.reward" in names else None,
    )


def _column(column: Any, folder: Path) -> Any:
    kind = str(column.type)
    if kind.startswith("struct<bytes"):
        return _embedded_pictures(column, folder)
    values, shape = column.combine_chunks(), [len(column)]
    while hasattr(values, "value_lengths"):
        lengths = np.unique(values.value_lengths())
        if len(lengths) != 1:
            raise InputError(f"{folder} has a ragged column: its rows differ in length")
        values = values.flatten()
        shape.append(int(lengths[0]))
    return values.to_numpy(zero_copy_only=False).reshape(shape)


def _embedded_pictures(column: Any, folder: Path) -> Frames:
    def read(start: int, stop: int) -> Array:
        with damage_named(folder):
            files = (io.BytesIO(cell["bytes"]) for cell in column[start:stop].to_pylist())
            return np.stack(
                [np.asarray(Image.open(file, formats=["PNG", "JPEG"]).convert("RGB")) for file in files]
            )

    return Frames((len(column), *read(0, 1).shape[1:]), read)


def _is_there(path: Path) -> bool:
    try:
        require_real(path)
    except InputError:
        return False
    return True


def _video(path: Path, begins: float, count: int, fps: float) -> Frames:
    import av  # Slow to import.

    def read(start: int, stop: int) -> Array:
        pictures, first = [], begins + start / fps
        with damage_named(path), path.open("rb") as raw, av.open(raw, "r", "mp4") as file:
            file.seek(int(first * av.time_base))
            for frame in file.decode(video=0):
                if frame.time > first - 0.5 / fps:
                    pictures.append(frame.to_ndarray(format="rgb24"))
                if len(pictures) == stop - start:
                    return np.stack(pictures)
        raise InputError(f"{path} ends before its episode does")

    return Frames((count, *read(0, 1).shape[1:]), read)
