"""robomimic's HDF5 layout, and Isaac Lab's and LIBERO's variations on it."""

import json
from dataclasses import replace

from pipeline.common.errors import InputError
from pipeline.data.episode import Episode
from pipeline.data.files import UnusableArray
from pipeline.data.formats.inventory import Arrays
from pipeline.data.formats.source import Source, as_label, by_number, imported
from pipeline.data.frames import joined


def recognises(file: Arrays) -> bool:
    return file.is_group("data") and ("env_args" in file.group("data").attrs or bool(_demos(file)))


def read(file: Arrays) -> Source:
    data, names, note = file.group("data"), _demos(file), file.inventory.note
    first = data.group(names[0]) if names else data
    if names and "obs" not in first and "states" in first:
        raise InputError(
            f"{file.path} has simulator states and no observations, as raw robosuite files do: add them with "
            "robomimic's convert_robosuite.py and then dataset_states_to_obs.py"
        )
    if empty := sum(map(data.is_group, data)) - len(names):
        note(f"{empty} episodes have no actions and are left out")
    env_args = json.loads(data.attrs.get("env_args", "{}"))
    env_kwargs, timing = env_args.get("env_kwargs") or {}, env_args.get("sim_args") or {}
    rate = env_kwargs.get("control_freq")
    if timing.get("dt") and timing.get("decimation"):
        rate = 1 / (timing["dt"] * timing["decimation"])
    episodes = (_episode(data.group(name), name) for name in names)
    tool = "robomimic" if "rewards" in first else "Isaac Lab"
    if "problem_info" in data.attrs and "next_obs" not in first:
        tool, episodes = "LIBERO", (_without_first_action(each) for each in episodes)
        note("LIBERO stores the observation after each action, so each episode's first action is left out")
        if data.attrs.get("macros_image_convention") == "opengl":
            note("any images are upside down, as OpenGL and LIBERO's environments give them")
    return Source(tool, episodes, env_args.get("env_name") or None, rate and float(rate), env_kwargs)


def _demos(file: Arrays) -> list[str]:
    data = file.group("data")
    return sorted(
        (name for name in data if data.is_group(name) and "actions" in data.group(name)), key=by_number
    )


def _episode(demo: Arrays, name: str) -> Episode:
    demo.leave_out("dones", "it can mean a success as well as an end")
    obs = demo.observations("obs")
    for key, after in (demo.observations("next_obs") if "next_obs" in demo else {}).items():
        if key not in obs or isinstance(after, UnusableArray):
            demo.inventory.note(f"next_obs/{key} is left out: it has no usable counterpart in obs")
        elif not isinstance(obs[key], UnusableArray):
            obs[key] = joined(obs[key], after[-1:])
    success = as_label(demo.attrs.get("success"), f"{demo.path}: the success of {name}")
    return imported(obs, demo.actions("actions"), demo.optional("rewards"), success=success)


def _without_first_action(episode: Episode) -> Episode:
    """What is left has T observations around T - 1 actions."""
    return replace(episode, actions=episode.actions[1:], rewards=episode.rewards[1:])
