"""Minari's datasets. Never through `minari.load_dataset`, which may import and run what `env_spec` names."""

import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import TypeAdapter

from pipeline.common.extras import import_extra
from pipeline.data.episode import Episode
from pipeline.data.formats.inventory import Arrays, Inventory
from pipeline.data.formats.source import Source, as_label, as_seed, by_number, imported
from pipeline.data.guarded_hdf5 import write_array, writing_hdf5
from pipeline.data.spaces import PLAIN_KEY, Spaces
from pipeline.data.task import TaskRecord

NEEDS = "minari", "Minari's format"
_METADATA, _MAIN = "metadata.json", "main_data.hdf5"
_OURS = "pipeline"  # The entry of the metadata that holds what only this program reads.
_INFOS = "states", "driven"
_TUPLE_PART = "_index_"


def recognises(file: Arrays) -> bool:
    return file.is_group("episode_0") and all(
        name in file.group("episode_0") for name in ("observations", "actions")
    )


def recognises_folder(data: Path) -> bool:
    return (data / _METADATA).exists() and ((data / _MAIN).exists() or (data / "0" / _METADATA).exists())


def read(file: Arrays) -> Source:
    beside = file.path.with_name(_METADATA)
    metadata = file.inventory.json(beside) if beside.exists() else dict(file.attrs)
    names = sorted((name for name in file if re.fullmatch(r"episode_[0-9]+", name)), key=by_number)
    if (promised := metadata.get("total_episodes", len(names))) != len(names):
        file.inventory.note(f"{_METADATA} promises {promised} episodes, and the file holds {len(names)}")
    return _source(metadata, map(file.group, names))


def read_folder(data: Path, inventory: Inventory) -> Source:
    if (data / _MAIN).exists():
        return read(inventory.hdf5(data / _MAIN))
    metadata = inventory.json(data / _METADATA)
    return _source(metadata, _tables(data, metadata, inventory))


def _tables(data: Path, metadata: dict[str, Any], inventory: Inventory) -> Iterator[Arrays]:
    """Arrow's and Parquet's columns are flattened by their spaces, so Minari's own code decodes them."""
    deserialise = import_extra("minari.serialization", *NEEDS).deserialize_space
    kind = import_extra("minari.dataset._storages", *NEEDS).get_minari_storage(metadata["data_format"])
    spaces = (deserialise(metadata[name]) for name in ("observation_space", "action_space"))
    version = by_number(metadata.get("minari_version"))[0]
    storage = kind(data, *spaces, bool(metadata.get("jpeg_encoding", version > [0, 5, 2])))
    for stored in storage.get_episodes(range(storage.total_episodes)):
        folder = data / str(stored.pop("id"))
        for part in folder.glob("part-*"):
            inventory.use(part)
        yield inventory.arrays(folder, _loaders(stored), inventory.json(folder / _METADATA))


def _loaders(node: Any) -> Any:
    if isinstance(node, dict | tuple):
        members = node.items() if isinstance(node, dict) else enumerate(node)
        return {str(name): _loaders(member) for name, member in members}
    return lambda: node


def _source(metadata: dict[str, Any], groups: Iterator[Arrays]) -> Source:
    spec, ours = json.loads(metadata.get("env_spec") or "{}"), metadata.get(_OURS)
    record = TypeAdapter(TaskRecord).validate_python(ours) if ours else None
    return Source(
        "Minari",
        (_episode(group, record) for group in groups),
        spec.get("id"),
        record.control_rate if record else None,
        spec.get("kwargs") or {},
        record,
        TypeAdapter(dict[str, str]).validate_python(ours["packages"]) if ours else {},
    )


def _episode(group: Arrays, record: TaskRecord | None) -> Episode:
    obs = {key.replace(_TUPLE_PART, ""): rows for key, rows in group.observations("observations").items()}
    group.optional("truncations")  # Every episode that is not terminated is stored as truncated.
    episode = imported(
        obs,
        group.actions("actions"),
        group.read("rewards"),
        terminated=bool(group.read("terminations")[-1:].any()),
        success=as_label(group.attrs.get("success"), f"{group.path}: an episode's success"),
        seed=as_seed(group.attrs.get("seed")),
    )
    if not record:
        return episode
    infos = group.group("infos")
    labels: dict[str, Any] = {
        name: str(group.attrs[name]) for name in ("source", "outcome") if name in group.attrs
    }
    labels |= {name: infos.read(name)[:-1] for name in _INFOS if name in infos}
    return replace(episode, obs={key: episode.obs[key] for key in record.spaces.obs_shapes}, **labels)


def folder_for(wanted: Path) -> Path:
    """Minari finds a dataset only in a folder that is named by its id, such as `mine-v0`."""
    name = re.sub(r"[^-\w]", "_", wanted.name)
    return wanted.with_name(name if re.search(r".-v[0-9]+$", name) else f"{name}-v0")


def dataset_id(folder: Path) -> str:
    """Within Minari's store, the folders above a dataset are its namespace."""
    store = Path(os.environ.get("MINARI_DATASETS_PATH", "~/.minari/datasets")).expanduser().resolve()
    real = folder.resolve()
    return real.relative_to(store).as_posix() if store in real.parents else folder.name


def write(
    folder: Path,
    name: str,
    record: TaskRecord,
    episodes: Iterable[Episode],
    packages: dict[str, str],
    env_spec: Any = None,
    obs_space: Any = None,
) -> None:
    """The episodes must have their final observations. Without `obs_space`, one is made to fit them.

    Minari's own writer would hold an episode's images at once, and would not survive a full disk.
    """
    minari = import_extra("minari", *NEEDS)
    serialise = import_extra("minari.serialization", *NEEDS).serialize_space
    spaces, main, lengths = record.spaces, folder / "data" / _MAIN, []
    main.parent.mkdir()
    with writing_hdf5(main) as (file, check):
        for number, episode in enumerate(episodes):
            obs_space = _obs_space(spaces, episode) if obs_space is None else obs_space
            lengths.append(len(episode))
            _write_episode(file.create_group(f"episode_{number}"), number, episode, spaces, obs_space)
            check()
    metadata = {
        "dataset_id": name,
        "minari_version": minari.__version__,
        "data_format": "hdf5",
        "jpeg_encoding": False,
        "total_episodes": len(lengths),
        "total_steps": sum(lengths),
        "dataset_size": round(main.stat().st_size / 1e6, 1),
        "observation_space": serialise(obs_space),
        "action_space": serialise(_action_space(spaces)),
        _OURS: {"packages": packages, **asdict(record)},
    }
    if env_spec:
        metadata["env_spec"] = env_spec.to_json()
    main.with_name(_METADATA).write_text(json.dumps(metadata), encoding="utf-8")


def _write_episode(group: Any, number: int, episode: Episode, spaces: Spaces, obs_space: Any) -> None:
    labels = {name: getattr(episode, name) for name in ("seed", "success", "source", "outcome")}
    group.attrs.update({"id": number, "total_steps": len(episode)})
    group.attrs.update({name: value for name, value in labels.items() if value is not None})
    last = np.arange(len(episode)) == len(episode) - 1
    arrays = {name: episode.obs[key] for name, key in _places(obs_space, "observations", [])} | {
        "actions": episode.actions.reshape(len(episode), *spaces.action_shape),
        "rewards": episode.rewards,
        "terminations": last & episode.terminated,
        "truncations": last & (not episode.terminated),
    }
    group.create_group("infos")
    for name in _INFOS:
        if (rows := getattr(episode, name)) is not None:
            arrays[f"infos/{name}"] = np.concatenate([rows, rows[-1:]])  # Minari's infos have T + 1 rows.
    for name, values in arrays.items():
        write_array(group, name, values)


def _places(space: Any, place: str, names: list[str]) -> Iterator[tuple[str, str]]:
    """For each leaf of a space, where Minari keeps it and our key for it."""
    if isinstance(space, Mapping):
        for name, part in space.items():
            yield from _places(part, f"{place}/{name}", [*names, name])
    elif isinstance(space, Sequence):
        for index, part in enumerate(space):
            yield from _places(part, f"{place}/{_TUPLE_PART}{index}", [*names, str(index)])
    else:
        yield place, ".".join(names) or PLAIN_KEY


def _obs_space(spaces: Spaces, example: Episode) -> Any:
    from gymnasium.spaces import Box, Dict, Discrete

    def box(values: Any) -> Box:
        limits: Any = (-np.inf, np.inf) if values.dtype.kind == "f" else (0, 1)
        if values.dtype.kind in "iu":
            limits = np.iinfo(values.dtype).min, np.iinfo(values.dtype).max
        return Box(limits[0], limits[1], values.shape[1:], values.dtype)

    parts: dict[str, Any] = {key: box(example.obs[key]) for key in spaces.obs_shapes}
    parts |= {key: Discrete(count) for key, count in spaces.categories.items()}
    return parts[PLAIN_KEY] if list(parts) == [PLAIN_KEY] else Dict(parts)


def _action_space(spaces: Spaces) -> Any:
    from gymnasium.spaces import Box, Discrete

    low, high = (
        np.array(bound, np.float32).reshape(spaces.action_shape)
        for bound in (spaces.action_low, spaces.action_high)
    )
    return Discrete(spaces.choices, start=int(low.item())) if spaces.choices else Box(low, high)
