"""Minari's datasets, read and written by the `minari` package."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from pipeline.common.extras import import_extra
from pipeline.data.episode import Episode
from pipeline.data.files import container
from pipeline.data.formats.source import Source, imported
from pipeline.data.guarded_hdf5 import open_hdf5, require_own_data
from pipeline.data.spaces import PLAIN_KEY
from pipeline.data.task import TaskRecord

_NEEDS = "minari", "Minari's format"


def read(data: Path) -> Source:
    """Not through `minari.load_dataset`, which may import and run what the stored `env_spec` names."""
    storages = import_extra("minari.dataset._storages", *_NEEDS)
    deserialise = import_extra("minari.serialization", *_NEEDS).deserialize_space
    metadata = json.loads((data / "metadata.json").read_bytes())
    kind, main = metadata.get("data_format", "hdf5"), data / "main_data.hdf5"
    if kind == "hdf5":
        container(main)
        file = open_hdf5(main)
        file.visititems(
            lambda _, node: require_own_data(node, main) if isinstance(node, h5py.Dataset) else None
        )
    spaces = (
        deserialise(metadata[name]) if name in metadata else _nesting(file["episode_0"][column])
        for name, column in (("observation_space", "observations"), ("action_space", "actions"))
    )
    storage = storages.get_minari_storage(kind)(data, *spaces, bool(metadata.get("jpeg_encoding", True)))

    def episodes() -> Iterator[Episode]:
        numbers = range(storage.total_episodes)
        for stored, labels in zip(
            storage.get_episodes(numbers), storage.get_episode_metadata(numbers), strict=True
        ):
            yield imported(
                stored["observations"],
                stored["actions"],
                stored["rewards"],
                terminated=bool(stored["terminations"][-1:].any()),
                success=bool(labels["success"]) if "success" in labels else None,
                seed=seed if (seed := labels.get("seed")) is not None and 0 <= seed < 2**63 else None,
            )

    return Source("Minari", episodes(), json.loads(metadata.get("env_spec") or "{}").get("id"))


def write(folder: Path, name: str, record: TaskRecord, episodes: Sequence[Episode], env_spec: Any) -> None:
    """The episodes must have their final observations."""
    minari = import_extra("minari", *_NEEDS)
    from gymnasium.spaces import Box, Dict, Discrete

    spaces, first = record.spaces, episodes[0]
    parts: dict[str, Any] = {key: _box_for(first.obs[key]) for key in spaces.obs_shapes}
    parts |= {key: Discrete(count) for key, count in spaces.categories.items()}
    plain = list(parts) == [PLAIN_KEY]
    low, high = (np.reshape(bound, spaces.action_shape) for bound in (spaces.action_low, spaces.action_high))
    action_space = Discrete(spaces.choices, start=int(low)) if spaces.choices else Box(low, high)

    def buffers() -> Iterator[Any]:
        for episode in episodes:
            last = np.arange(len(episode)) == len(episode) - 1
            obs = {key: np.asarray(values) for key, values in episode.obs.items()}
            yield minari.data_collector.EpisodeBuffer(
                seed=episode.seed,
                observations=obs[PLAIN_KEY] if plain else obs,
                actions=episode.actions.reshape(len(episode), *spaces.action_shape),
                rewards=episode.rewards,
                terminations=last & episode.terminated,
                truncations=last & (not episode.terminated),
                infos={},
            )

    storage = minari.dataset.minari_storage.MinariStorage.new(
        folder / "data",
        parts[PLAIN_KEY] if plain else Dict(parts),
        action_space,
        env_spec,
        jpeg_encoding=False,
    )
    storage.update_metadata({"dataset_id": name, "minari_version": minari.__version__})
    storage.update_episodes(buffers())
    storage.update_episode_metadata(
        {} if each.success is None else {"success": each.success} for each in episodes
    )


def _box_for(values: Any) -> Any:
    from gymnasium.spaces import Box

    dtype = values.dtype
    limits: Any = (-np.inf, np.inf) if dtype.kind == "f" else (0, 1)
    if dtype.kind in "iu":
        limits = np.iinfo(dtype).min, np.iinfo(dtype).max
    return Box(limits[0], limits[1], values.shape[1:], dtype)


def _nesting(node: Any) -> Any:
    """Old datasets store no spaces. To read them, Minari needs to know only how they nest."""
    from gymnasium.spaces import Box, Dict

    if isinstance(node, h5py.Group):
        return Dict({name: _nesting(member) for name, member in node.items()})
    return Box(-np.inf, np.inf, node.shape[1:])
