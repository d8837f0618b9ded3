"""Our demo file: robomimic's HDF5 layout, with additions. docs/formats.md describes it."""

import functools
import itertools
import json
import re
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from importlib.metadata import version
from pathlib import Path

import h5py
import numpy as np
from pydantic import TypeAdapter, ValidationError

from pipeline.data.episode import Episode
from pipeline.data.files import container, written_aside
from pipeline.data.task import TaskRecord
from pipeline.errors import InputError

FORMAT_VERSION = 1
_GYM_ENV_TYPE = 2  # robomimic's number for a Gym environment.
_EPISODE_ID = "id"  # An attribute that tells whether a side file's episode is in the main file already.


@dataclass(frozen=True)
class DemoFile:
    record: TaskRecord
    episodes: list[Episode]

    @property
    def kept(self) -> list[Episode]:
        """The episodes to train on: all but those labelled as failed."""
        return [episode for episode in self.episodes if episode.success is not False]


def write_demos(path: Path, record: TaskRecord, episodes: Sequence[Episode]) -> None:
    with _new_file(path, record) as data:
        for index, episode in enumerate(episodes):
            _write_episode(data.create_group(f"demo_{index}"), episode)


def read_demos(path: Path) -> DemoFile:
    """Load the whole file and its side files, and close them."""
    # Side files first: one that a merge removes meanwhile is in the main file by then.
    sides = {}
    for side in _side_files(path):
        try:
            sides[side] = _read_file(side)
        except InputError:
            if side.exists():
                raise
    record, episodes = _read_file(path)
    merged = {identity for identity, _ in episodes if identity}
    for side, (side_record, added) in sides.items():
        record.require_match(side_record, side)
        episodes += [(identity, episode) for identity, episode in added if identity not in merged]
    return DemoFile(record, [episode for _, episode in episodes])


def side_folder(path: Path) -> Path:
    """Where episodes wait until they are merged into `path`."""
    real = path.resolve()
    return real.with_name(f"{real.name}.unmerged")


def new_side_files(path: Path) -> Iterator[Path]:
    """Paths for new side files, which sort after those that `path` has."""
    last = max((int(side.stem) for side in _side_files(path)), default=-1)
    return (side_folder(path) / f"{number:06}.hdf5" for number in itertools.count(last + 1))


def write_side_file(side: Path, record: TaskRecord, episode: Episode) -> None:
    """A side file is a demo file of one episode."""
    with _new_file(side, record) as data:
        _write_episode(data.create_group("demo_0"), episode)
        data["demo_0"].attrs[_EPISODE_ID] = uuid.uuid4().hex


def merge_side_files(path: Path) -> None:
    """Append the side files to `path`, keeping whatever other tools put in it. Safe to stop and repeat."""
    if sides := _side_files(path):
        with _replacing(path, path.read_bytes()) as file:
            data = file["data"]
            present = {group.attrs.get(_EPISODE_ID) for group in data.values()} - {None}
            numbers = itertools.count(max(map(_demo_number, data), default=-1) + 1)
            for side in sides:
                with _opened(side) as source:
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


@contextmanager
def _new_file(path: Path, record: TaskRecord) -> Iterator[h5py.Group]:
    task = record.task
    env_kwargs = task.kwargs | ({"variant": True} if task.variant else {})
    with _replacing(path) as file:
        file.attrs["format_version"] = FORMAT_VERSION
        file.attrs["provenance"] = json.dumps({"packages": _package_versions(), **asdict(record)})
        data = file.create_group("data")
        data.attrs["env_args"] = json.dumps(
            {"env_name": task.id, "type": _GYM_ENV_TYPE, "env_kwargs": env_kwargs}
        )
        yield data


@contextmanager
def _replacing(path: Path, image: bytes | None = None) -> Iterator[h5py.File]:
    """Yield a file to fill, which then gets its totals and masks and replaces `path`."""
    # In memory, because the HDF5 library does not recover from a write that fails on a full disk.
    # The 1.10 format stores small arrays compactly, and has checksums on its own structure.
    with h5py.File.in_memory(image, libver="v110") as file:
        yield file
        data = file["data"]
        attrs = {name: data[name].attrs for name in sorted(data, key=_demo_number)}
        data.attrs["total"] = sum(int(of_demo["num_samples"]) for of_demo in attrs.values())
        for mask, wanted in (("kept", True), ("failed", False)):
            members = [name for name in attrs if bool(attrs[name].get("success", True)) is wanted]
            file.pop(f"mask/{mask}", None)
            file[f"mask/{mask}"] = np.array(members, "S")
        file.flush()
        image = file.id.get_file_image()
    with written_aside(path) as scratch:
        scratch.write_bytes(image)


@contextmanager
def _opened(path: Path) -> Iterator[h5py.File]:
    """Through Python's own file object, which neither takes HDF5's locks nor minds who holds them."""
    with path.open("rb") as raw, h5py.File(raw, "r") as file:
        yield file


@functools.cache
def _package_versions() -> dict[str, str]:
    return {name: version(name) for name in ("mujoco", "gymnasium", "gymnasium-robotics", "h5py")}


def _demo_number(name: str) -> int:
    return int(name.removeprefix("demo_"))


def _read_file(path: Path) -> tuple[TaskRecord, list[tuple[str | None, Episode]]]:
    """The episodes in order, each with its id if it has one."""
    if container(path) != "hdf5":
        raise InputError(f"{path} is not an HDF5 demo file: convert an .npz with stage=import source=<file>")
    episodes = []
    try:
        with _opened(path) as file:
            if "format_version" not in file.attrs:
                raise InputError(f"{path} is an HDF5 file of another tool, which cannot be read yet")
            if (found := int(file.attrs["format_version"])) > FORMAT_VERSION:
                raise InputError(
                    f"{path} has format version {found}, newer than this program's {FORMAT_VERSION}"
                )
            record = TypeAdapter(TaskRecord).validate_json(file.attrs["provenance"])
            for name in sorted(file["data"], key=_demo_number):
                group = file["data"][name]
                episode = _read_episode(group, record)
                if fault := episode.fault(record.spaces):
                    raise InputError(f"{path}: {name} {fault}")
                episodes.append((group.attrs.get(_EPISODE_ID), episode))
    except InputError:
        raise
    except ValidationError as error:
        raise InputError(f"{path} is damaged: its provenance cannot be read") from error
    except Exception as error:  # h5py raises a dozen kinds on damaged bytes.
        raise InputError(f"{path} is damaged: {error}") from error
    return record, episodes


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
    arrays = {
        **{f"obs/{key}": values[:-1] for key, values in episode.obs.items()},
        **{f"next_obs/{key}": values[1:] for key, values in episode.obs.items()},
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
            # With a checksum, damage is noticed instead of learned from.
            group.create_dataset(
                name, data=values, fletcher32=True, compression="gzip" if name == "states" else None
            )


def _read_episode(group: h5py.Group, record: TaskRecord) -> Episode:
    attrs = group.attrs
    return Episode(
        obs={
            key: np.concatenate([group["obs"][key][:], group["next_obs"][key][-1:]])
            for key in record.spaces.obs_shapes
        },
        actions=group["actions"][:],
        rewards=group["rewards"][:],
        terminated=bool(group["terminated"][-1:].any()),
        success=bool(attrs["success"]) if "success" in attrs else None,
        seed=int(attrs["seed"]) if "seed" in attrs else None,
        source=str(attrs["source"]),
        states=group["states"][:] if "states" in group else None,
        driven=group["driven"][:] if "driven" in group else None,
        outcome=str(attrs["outcome"]) if "outcome" in attrs else None,
    )
