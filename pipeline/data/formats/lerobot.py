"""LeRobot's versions 2 and 3: Parquet tables beside videos."""

import re
from collections import Counter
from collections.abc import Iterator
from math import inf
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import TypeAdapter

from pipeline.common.errors import InputError
from pipeline.data.episode import Episode
from pipeline.data.files import UnusableArray, require_real
from pipeline.data.formats.arrow import columns, holds_images, read_table
from pipeline.data.formats.images import DEPTH, video_frames
from pipeline.data.formats.inventory import Arrays, Inventory
from pipeline.data.formats.lerobot_layout import OURS, PREFIX, Layout, Provenance
from pipeline.data.formats.source import Source, by_number, imported
from pipeline.data.spaces import PLAIN_KEY
from pipeline.data.task import NO_TASK

_SUCCESS = "next.success"
_ORDER = "episode_index", "frame_index"
_NOT_OBSERVED = re.compile(
    r"(.*_)?index|timestamp|(action|next|is|annotation|task|reward|done|success)s?([._].*)?"
)


class _Videos:
    """Version 2 has a file for each episode. In version 3 episodes share files, and have an index."""

    def __init__(self, folder: Path, info: dict[str, Any], numbers: list[int], inventory: Inventory) -> None:
        self._folder, self._inventory = folder / "videos", inventory
        self._chunk_size = info.get("chunks_size", 1000)
        self._index: dict[int, dict[str, Any]] = {}
        features = {key: feature for key, feature in info["features"].items() if feature["dtype"] == "video"}
        for path in _parquet_files(folder, "meta/episodes") if features else ():
            table = read_table(inventory.use(path))
            wanted = [name for name in table.column_names if not name.startswith("stats/")]
            self._index |= {row["episode_index"]: row for row in table.select(wanted).to_pylist()}
        self.obstacles = {key: self._obstacle(key, feature, numbers) for key, feature in features.items()}
        """For each camera, why it cannot be used, if it cannot."""

    def frames(self, key: str, number: int, times: Any) -> Any:
        if reason := self.obstacles[key]:
            return UnusableArray(self._folder, key, reason)
        path, begins, ends = self._locate(key, number)
        try:
            return video_frames(self._inventory.use(path), times, begins, ends)
        except UnusableArray as error:
            return error

    def _obstacle(self, key: str, feature: dict[str, Any], numbers: list[int]) -> str | None:
        details = feature.get("info") or feature.get("video_info") or {}
        if details.get("is_depth_map") or details.get("video.is_depth_map"):
            return DEPTH
        if missing := [number for number in numbers if not self._is_there(key, number)]:
            return f"has no video, or only a Git LFS pointer, for {len(missing)} of {len(numbers)} episodes"
        return None

    def _is_there(self, key: str, number: int) -> bool:
        try:
            require_real(self._locate(key, number)[0])
        except (InputError, KeyError):
            return False
        return True

    def _locate(self, key: str, number: int) -> tuple[Path, float, float]:
        """An episode's video, and the seconds at which it begins and ends there."""
        name = Path(key).name
        if not self._index:
            chunk = number // self._chunk_size
            return self._folder / f"chunk-{chunk:03}" / name / f"episode_{number:06}.mp4", 0.0, inf
        row = {column.removeprefix(f"videos/{key}/"): value for column, value in self._index[number].items()}
        file = f"chunk-{int(row['chunk_index']):03}/file-{int(row['file_index']):03}.mp4"
        return self._folder / name / file, row["from_timestamp"], row.get("to_timestamp", inf)


def read_folder(folder: Path, inventory: Inventory) -> Source:
    info = inventory.json(folder / "meta/info.json")
    fps, files = float(info["fps"]), _parquet_files(folder, "data")
    overview = [read_table(path, ("episode_index", _SUCCESS)) for path in files]
    numbers = Counter(number for table in overview for number in np.unique(table["episode_index"]).tolist())
    if split := [number for number, count in numbers.items() if count > 1]:
        raise InputError(f"{folder} has rows of episode {split[0]} in more than one file")
    if (promised := info.get("total_episodes", len(numbers))) != len(numbers):
        inventory.note(f"meta/info.json promises {promised} episodes, and the files hold {len(numbers)}")
    labelled = any(
        np.any(table[_SUCCESS].to_pylist()) for table in overview if _SUCCESS in table.column_names
    )
    videos = _Videos(folder, info, list(numbers), inventory)

    def episodes() -> Iterator[Episode]:
        for path in files:
            table = read_table(path)
            order = [name for name in _ORDER if name in table.column_names]
            table = table.sort_by([(name, "ascending") for name in order])
            observed = _observed(table, list(videos.obstacles))
            present, starts, counts = np.unique(table["episode_index"], return_index=True, return_counts=True)
            for number, start, count in zip(present.tolist(), starts, counts.tolist(), strict=True):
                rows = columns(table.slice(start, count), path, inventory)
                for name in order:
                    inventory.mark_read(path, name)
                obs = {name: rows.observations(name)[PLAIN_KEY] for name in observed}
                if videos.obstacles:
                    times = rows.read("timestamp").ravel() if "timestamp" in rows else np.arange(count) / fps
                    obs |= {key: videos.frames(key, number, times.astype(float)) for key in videos.obstacles}
                yield _episode(rows, obs, labelled)

    if not (ours := _provenance(folder, list(info["features"]), len(numbers), inventory)):
        return Source("LeRobot", episodes(), control_rate=fps)
    record = ours.record
    restored = map(Layout(record.spaces).restored, episodes(), ours.episodes)
    env_id = None if record.task == NO_TASK else record.task.id
    return Source("LeRobot", restored, env_id, fps, record=record, packages=ours.packages)


def _provenance(folder: Path, features: list[str], count: int, inventory: Inventory) -> Provenance | None:
    """What this program's export added, unless the dataset has been edited since."""
    if not (folder / OURS).exists():
        return None
    ours = TypeAdapter(Provenance).validate_python(inventory.json(folder / OURS))
    layout = Layout(ours.record.spaces)
    observed = {name for name in features if name.startswith(PREFIX)}
    if len(ours.episodes) == count and observed == {*layout.vectors, *layout.cameras.values()}:
        return ours
    inventory.note(f"{OURS} is for other episodes or observations, so it is not used")
    return None


def _parquet_files(folder: Path, inner: str) -> list[Path]:
    return sorted(
        folder.glob(f"{inner}/*/[!.]*.parquet"), key=lambda path: by_number(path.relative_to(folder))
    )


def _observed(table: Any, cameras: list[str]) -> list[str]:
    """LeRobot's names begin with `observation.`. openpi's do not, so there all unknown ones count."""
    names = [name for name in table.column_names if name not in cameras]
    if not any(name.startswith(PREFIX) for name in (*names, *cameras)):
        return [name for name in names if not _NOT_OBSERVED.fullmatch(name)]
    return [
        name
        for name in names
        if name.startswith(PREFIX)
        or (PREFIX + name not in names and (name == "state" or holds_images(table[name])))
    ]


def _episode(rows: Arrays, obs: dict[str, Any], labelled: bool) -> Episode:
    whole = rows.find("action", "actions")
    parts = [whole] if whole else [name for name in rows if name.startswith(("action.", "actions."))]
    if not parts:
        raise InputError(f"{rows.path} has no column of actions: it has {', '.join(rows)}")
    if not labelled:
        rows.leave_out(_SUCCESS, "it is never true, so it labels nothing")
    return imported(
        {key.removeprefix(PREFIX): values for key, values in obs.items()},
        rows.actions(*parts),
        rows.optional("next.reward"),
        success=bool(rows.read(_SUCCESS).any()) if labelled else None,
    )
