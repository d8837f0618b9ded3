"""Our demo file: robomimic's HDF5 layout, with additions. docs/formats.md describes it."""

import functools
import itertools
import json
import re
import shutil
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

import h5py
import numpy as np
from pydantic import TypeAdapter, ValidationError

from pipeline.common.errors import InputError
from pipeline.data.episode import Episode
from pipeline.data.files import container, damage_named, require_real, written_aside
from pipeline.data.frames import first_rows, is_image, joined
from pipeline.data.guarded_hdf5 import open_hdf5, read_array, write_array, writing_hdf5
from pipeline.data.task import TaskRecord

EpisodeReader: TypeAlias = Callable[[], Episode]
FORMAT_VERSION = 2
_GYM_ENV_TYPE = 2  # robomimic's number for a Gym environment.
_EPISODE_ID = "id"  # An attribute that tells whether a side file's episode is in the main file already.
_FILE_ID, _MAIN_ID = "id", "main_id"  # Attributes that tie side files to their own main file.


@dataclass(frozen=True)
class DemoFile:
    record: TaskRecord
    episodes: list[Episode]
    packages: dict[str, str] = field(default_factory=dict)
    """The versions under which it was recorded, if they are known."""

    @property
    def kept(self) -> list[Episode]:
        """The episodes to train on: all but those labelled as failed."""
        return [episode for episode in self.episodes if episode.success is not False]


@dataclass(frozen=True)
class OpenDemos:
    """A demo file whose episodes are read when they are asked for, so it may be larger than memory."""

    record: TaskRecord
    readers: list[EpisodeReader]
    packages: dict[str, str]

    @classmethod
    def of(cls, file: DemoFile) -> "OpenDemos":
        return cls(file.record, list(map(_held, file.episodes)), file.packages)


@dataclass(frozen=True)
class _Provenance:
    """What the attribute of this name holds beside a TaskRecord."""

    packages: dict[str, str] = field(default_factory=dict)


def write_demos(
    path: Path,
    record: TaskRecord,
    episodes: Iterable[Episode],
    packages: dict[str, str] | None = None,
    like: Path | None = None,
) -> None:
    """One episode at a time, so the file may be larger than memory. It gets the permissions of `like`."""
    if _side_files(path):
        raise _strays(path)
    with _new_file(path, record, packages, like) as (data, check):
        data.file.attrs[_FILE_ID] = uuid.uuid4().hex
        for index, episode in enumerate(episodes):
            _write_episode(data.create_group(f"demo_{index}"), episode)
            check()


def is_demo_file(path: Path) -> bool:
    """Whether it is in our format, and not in another tool's."""
    if path.is_dir():
        return False
    require_real(path)
    with damage_named(path):
        return h5py.is_hdf5(path) and _is_ours(open_hdf5(path))


def read_demos(path: str | PathLike[str]) -> DemoFile:
    """Load the file and its side files, all but their images."""
    file = open_demos(Path(path))
    return DemoFile(file.record, [read() for read in file.readers], file.packages)


def open_demos(path: Path, slim: Callable[[Episode], Episode] = lambda episode: episode) -> OpenDemos:
    """A merge may remove side files, so they are read at once. What `slim` returns is kept of each."""
    # Side files first: one that a merge removes meanwhile is in the main file by then.
    sides = {}
    for side in _side_files(path):
        try:
            side_attrs, side_record, readers = _open_file(side)
            sides[side] = side_attrs, side_record, [(identity, slim(read())) for identity, read in readers]
        except InputError:
            if side.exists():
                raise
    attrs, record, readers = _open_file(path)
    merged, file_id = {identity for identity, _ in readers if identity}, attrs.get(_FILE_ID, "")
    unmerged = []
    for side, (side_attrs, side_record, added) in sides.items():
        if side_attrs.get(_MAIN_ID, file_id) != file_id:
            raise _strays(path)
        record.require_match(side_record, side)
        unmerged += [episode for identity, episode in added if identity not in merged]
    with damage_named(path):
        packages = TypeAdapter(_Provenance).validate_json(attrs["provenance"]).packages
    return OpenDemos(record, [*(read for _, read in readers), *map(_held, unmerged)], packages)


def read_record(path: Path) -> TaskRecord:
    return _open_ours(path)[1]


def side_folder(path: Path) -> Path:
    """Where episodes wait until they are merged into `path`."""
    real = path.resolve()
    return real.with_name(f"{real.name}.unmerged")


def new_side_files(path: Path) -> Iterator[Path]:
    """Paths for new side files, which sort after those that `path` has."""
    last = max((int(side.stem) for side in _side_files(path)), default=-1)
    return (side_folder(path) / f"{number:06}.hdf5" for number in itertools.count(last + 1))


def read_file_id(path: Path) -> str:
    return str(open_hdf5(path).attrs.get(_FILE_ID, ""))


def write_side_file(side: Path, main: Path, main_id: str, record: TaskRecord, episode: Episode) -> None:
    """A side file is a demo file of one episode, and as private as its main file."""
    with _new_file(side, record, like=main if main.exists() else None) as (data, _):
        data.file.attrs[_MAIN_ID] = main_id
        _write_episode(data.create_group("demo_0"), episode)
        data["demo_0"].attrs[_EPISODE_ID] = uuid.uuid4().hex


def merge_side_files(path: Path) -> None:
    """Append the side files to `path`, keeping whatever other tools put in it. Safe to stop and repeat."""
    if sides := _side_files(path):
        with _replacing(path, afresh=False) as (file, _):
            data = file["data"]
            present = {group.attrs.get(_EPISODE_ID) for group in data.values()} - {None}
            numbers = itertools.count(max(map(_demo_number, data), default=-1) + 1)
            for side in sides:
                with open_hdf5(side) as source:
                    for group in source["data"].values():
                        if group.attrs.get(_EPISODE_ID) not in present:
                            data.copy(group, f"demo_{next(numbers)}")
    for side in sides:
        side.unlink()


def _side_files(path: Path) -> list[Path]:
    try:
        found = [side for side in side_folder(path).iterdir() if re.fullmatch(r"[0-9]+\.hdf5", side.name)]
    except (FileNotFoundError, NotADirectoryError):
        return []
    return sorted(found, key=lambda side: int(side.stem))


def _strays(path: Path) -> InputError:
    return InputError(
        f"{side_folder(path)} holds unmerged episodes of an earlier {path.name}: "
        "move that folder beside its own file or delete it, or use another name"
    )


@contextmanager
def _new_file(
    path: Path, record: TaskRecord, packages: dict[str, str] | None = None, like: Path | None = None
) -> Iterator[tuple[h5py.Group, Callable[[], None]]]:
    task = record.task
    env_kwargs = task.kwargs | task.options
    with _replacing(path, afresh=True, like=like) as (file, check):
        file.attrs["format_version"] = FORMAT_VERSION
        file.attrs["provenance"] = json.dumps({"packages": packages or package_versions(), **asdict(record)})
        data = file.create_group("data")
        data.attrs["env_args"] = json.dumps(
            {"env_name": task.id, "type": _GYM_ENV_TYPE, "env_kwargs": env_kwargs}
        )
        yield data, check


@contextmanager
def _replacing(
    path: Path, afresh: bool, like: Path | None = None
) -> Iterator[tuple[h5py.File, Callable[[], None]]]:
    """Yield a file to fill, which then gets its totals and masks and replaces `path`."""
    with written_aside(path, like) as scratch:
        if not afresh:
            shutil.copyfile(path, scratch)
        with writing_hdf5(scratch) as (file, check):
            yield file, check
            data, total = file["data"], 0
            masks: dict[str, list[str]] = {"kept": [], "failed": []}
            for name in sorted(data, key=_demo_number):
                attrs = data[name].attrs
                total += int(attrs["num_samples"])
                masks["kept" if attrs.get("success", True) else "failed"].append(name)
            data.attrs["total"] = total
            for mask, members in masks.items():
                file.pop(f"mask/{mask}", None)
                file[f"mask/{mask}"] = np.array(members, "S")


@functools.cache
def package_versions() -> dict[str, str]:
    return {name: version(name) for name in ("mujoco", "gymnasium", "gymnasium-robotics", "h5py")}


def _demo_number(name: str) -> int:
    return int(name.removeprefix("demo_"))


def _is_ours(file: h5py.File) -> bool:
    """Isaac Lab's files have a `format_version` too."""
    return "format_version" in file.attrs and "provenance" in file.attrs


def _open_ours(path: Path) -> tuple[h5py.File, TaskRecord]:
    with damage_named(path):
        if container(path) != "hdf5" or not _is_ours(file := open_hdf5(path)):
            raise InputError(f"{path} is a file of another tool: convert it with stage=import source=<file>")
        if (found := int(file.attrs["format_version"])) > FORMAT_VERSION:
            raise InputError(f"{path} has format version {found}, newer than this program's {FORMAT_VERSION}")
        try:
            record = TypeAdapter(TaskRecord).validate_json(file.attrs["provenance"])
        except (ValidationError, InputError) as error:
            raise InputError(f"{path} is damaged: its provenance cannot be read") from error
    return file, record


def _open_file(path: Path) -> tuple[dict[str, str], TaskRecord, list[tuple[str | None, EpisodeReader]]]:
    """Its attributes, its record, and its episodes' readers in order, each with its id if it has one."""

    def read(name: str) -> Episode:
        with damage_named(path):
            episode = _read_episode(data[name], record, path)
            if fault := episode.fault(record.spaces):
                raise InputError(f"{path}: {name} {fault}")
            return episode

    with damage_named(path):
        file, record = _open_ours(path)
        data = file["data"]
        names = sorted(data, key=_demo_number)
        readers = [(data[name].attrs.get(_EPISODE_ID), functools.partial(read, name)) for name in names]
        return {name: str(value) for name, value in file.attrs.items()}, record, [*readers]


def _held(episode: Episode) -> EpisodeReader:
    return lambda: episode


def _write_episode(group: h5py.Group, episode: Episode) -> None:
    attrs = {
        "num_samples": len(episode),
        "seed": episode.seed,
        "success": episode.success,
        "source": episode.source,
        "outcome": episode.outcome,
    }
    group.attrs.update({name: value for name, value in attrs.items() if value is not None})
    last = np.arange(len(episode)) == len(episode) - 1
    arrays: dict[str, Any] = {}
    for key, values in episode.obs.items():
        arrays[f"obs/{key}"] = first_rows(values, len(episode))
        if episode.final_seen and is_image(values.shape[1:], values.dtype):
            arrays[f"final_obs/{key}"] = values[-1:]  # So that no image is stored twice.
        elif episode.final_seen:
            arrays[f"next_obs/{key}"] = values[1:]
    arrays |= {
        "actions": episode.actions,
        "rewards": episode.rewards,
        "dones": last.astype(np.int64),
        "terminated": last & episode.terminated,
        "truncated": last & (not episode.terminated),
        "states": episode.states,
        "driven": episode.driven,
    }
    for name, values in arrays.items():
        if values is not None:
            write_array(group, name, values, "gzip" if name == "states" else None)


def _read_episode(group: h5py.Group, record: TaskRecord, path: Path) -> Episode:
    def read(name: str) -> Any:
        return read_array(group[name], path)

    obs = {key: read(f"obs/{key}") for key in record.spaces.obs_shapes}
    for after in filter(group.__contains__, ("next_obs", "final_obs")):
        for key in group[after].keys() & obs.keys():
            rows = read(f"{after}/{key}")
            obs[key] = joined(obs[key], rows if after == "final_obs" else rows[-1:])
    attrs = group.attrs
    return Episode(
        obs={key: rows if key in record.spaces.images else np.asarray(rows) for key, rows in obs.items()},
        actions=read("actions"),
        rewards=read("rewards"),
        terminated=bool(read("terminated")[-1:].any()),
        success=bool(attrs["success"]) if "success" in attrs else None,
        seed=int(attrs["seed"]) if "seed" in attrs else None,
        source=str(attrs["source"]),
        states=read("states") if "states" in group else None,
        driven=read("driven") if "driven" in group else None,
        outcome=str(attrs["outcome"]) if "outcome" in attrs else None,
    )
