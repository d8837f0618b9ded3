"""Our demo file: robomimic's HDF5 layout, with additions. docs/formats.md describes it."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from importlib.metadata import version
from pathlib import Path

import h5py
import numpy as np
from pydantic import TypeAdapter

from pipeline.data.episode import Episode
from pipeline.data.files import container, written_aside
from pipeline.data.task import TaskRecord
from pipeline.errors import InputError

FORMAT_VERSION = 1
_GYM_ENV_TYPE = 2  # robomimic's number for a Gym environment.


@dataclass(frozen=True)
class DemoFile:
    record: TaskRecord
    episodes: list[Episode]

    @property
    def kept(self) -> list[Episode]:
        """The episodes to train on: all but those labelled as failed."""
        return [episode for episode in self.episodes if episode.success is not False]


def write_demos(path: Path, record: TaskRecord, episodes: Sequence[Episode]) -> None:
    task = record.task
    packages = {name: version(name) for name in ("mujoco", "gymnasium", "gymnasium-robotics", "h5py")}
    env_kwargs = task.kwargs | ({"variant": True} if task.variant else {})
    with written_aside(path) as scratch, h5py.File(scratch, "w") as file:
        file.attrs["format_version"] = FORMAT_VERSION
        file.attrs["provenance"] = json.dumps({"packages": packages, **asdict(record)})
        data = file.create_group("data")
        data.attrs["total"] = sum(map(len, episodes))
        data.attrs["env_args"] = json.dumps(
            {"env_name": task.id, "type": _GYM_ENV_TYPE, "env_kwargs": env_kwargs}
        )
        masks: dict[str, list[str]] = {"kept": [], "failed": []}
        for index, episode in enumerate(episodes):
            _write_episode(data.create_group(f"demo_{index}"), episode)
            masks["failed" if episode.success is False else "kept"].append(f"demo_{index}")
        for name, members in masks.items():
            file[f"mask/{name}"] = np.array(members, "S")


def read_demos(path: Path) -> DemoFile:
    """Load the whole file and close it."""
    if container(path) != "hdf5":
        raise InputError(f"{path} is not an HDF5 demo file: convert an .npz with stage=import source=<file>")
    try:
        with h5py.File(path, "r", locking=False) as file:
            if "format_version" not in file.attrs:
                raise InputError(f"{path} is an HDF5 file of another tool, which cannot be read yet")
            if (found := int(file.attrs["format_version"])) > FORMAT_VERSION:
                raise InputError(
                    f"{path} has format version {found}, newer than this program's {FORMAT_VERSION}"
                )
            record = TypeAdapter(TaskRecord).validate_json(file.attrs["provenance"])
            names = sorted(file["data"], key=lambda name: int(name.removeprefix("demo_")))
            episodes = [_read_episode(file["data"][name], record) for name in names]
    except (OSError, KeyError, ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"{path} is damaged: {error}") from error
    for name, episode in zip(names, episodes, strict=True):
        if fault := episode.fault(record.spaces):
            raise InputError(f"{path}: {name} {fault}")
    return DemoFile(record, episodes)


def _write_episode(group: h5py.Group, episode: Episode) -> None:
    attrs = {
        "num_samples": len(episode),
        "seed": episode.seed,
        "success": episode.success,
        "source": episode.source,
        "outcome": episode.outcome,
    }
    group.attrs.update({name: value for name, value in attrs.items() if value is not None})
    for key, values in episode.obs.items():
        group[f"obs/{key}"], group[f"next_obs/{key}"] = values[:-1], values[1:]
    last = np.arange(len(episode)) == len(episode) - 1
    group["actions"], group["rewards"], group["dones"] = (
        episode.actions,
        episode.rewards,
        last.astype(np.int64),
    )
    group["terminated"], group["truncated"] = last & episode.terminated, last & (not episode.terminated)
    if episode.states is not None:
        group.create_dataset("states", data=episode.states, compression="gzip")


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
        outcome=attrs.get("outcome"),
    )
