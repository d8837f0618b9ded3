"""robomimic's HDF5 layout, and Isaac Lab's variation on it."""

import json
from collections.abc import Iterator
from pathlib import Path

import h5py

from pipeline.common.errors import InputError
from pipeline.data.episode import Episode
from pipeline.data.formats.source import Source, by_number, imported
from pipeline.data.frames import joined
from pipeline.data.guarded_hdf5 import read_array, read_tree
from pipeline.data.spaces import named_parts


def read(file: h5py.File, path: Path) -> Source:
    data = file["data"]
    names = sorted((name for name in data if "actions" in data[name]), key=by_number)
    if names and "obs" not in data[names[0]]:
        raise InputError(
            f"{path} has simulator states and no observations, as raw robosuite files do: add them with "
            "robomimic's convert_robosuite.py and then dataset_states_to_obs.py"
        )
    notes = (
        [f"{empty} episodes have no actions and are left out"] if (empty := len(data) - len(names)) else []
    )

    def episodes() -> Iterator[Episode]:
        for name in names:
            yield _episode(file["data"][name], path)

    env_args = json.loads(data.attrs.get("env_args", "{}"))
    rate = (env_args.get("env_kwargs") or {}).get("control_freq")
    tool = "robomimic" if not names or "rewards" in data[names[0]] else "Isaac Lab"
    return Source(tool, episodes(), env_args.get("env_name"), rate and float(rate), notes)


def _episode(group: h5py.Group, path: Path) -> Episode:
    """`dones` is not read: it can mean a successful step as well as the last."""
    obs = named_parts(read_tree(group["obs"], path))
    if "next_obs" in group:
        for key, after in named_parts(read_tree(group["next_obs"], path)).items():
            if key in obs:
                obs[key] = joined(obs[key], after[-1:])
    return imported(
        obs,
        read_array(group["actions"], path),
        read_array(group["rewards"], path) if "rewards" in group else None,
        success=bool(group.attrs["success"]) if "success" in group.attrs else None,
    )
