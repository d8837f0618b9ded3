"""ManiSkill's trajectories: an HDF5 file, with a JSON file of the same name beside it."""

import re

from pipeline.common.errors import InputError
from pipeline.data.episode import Episode
from pipeline.data.formats.inventory import Arrays
from pipeline.data.formats.source import Source, as_label, as_seed, by_number, imported


def recognises(file: Arrays) -> bool:
    return bool(_trajectories(file))


def read(file: Arrays) -> Source:
    beside = file.path.with_suffix(".json")
    about = file.inventory.json(beside) if beside.is_file() and beside != file.path else {}
    seeds = {f"traj_{each.get('episode_id')}": each.get("episode_seed") for each in about.get("episodes", [])}
    env = about.get("env_info") or {}
    episodes = (_episode(file.group(name), as_seed(seeds.get(name))) for name in _trajectories(file))
    return Source("ManiSkill", episodes, env.get("env_id"), env_kwargs=env.get("env_kwargs") or {})


def _trajectories(file: Arrays) -> list[str]:
    names = (name for name in file if re.fullmatch(r"traj_[0-9]+", name) and file.is_group(name))
    return sorted((name for name in names if "actions" in file.group(name)), key=by_number)


def _episode(trajectory: Arrays, seed: int | None) -> Episode:
    obs = trajectory.observations("obs") if "obs" in trajectory else {}
    if not obs:
        raise InputError(
            f"{trajectory.path} has no observations, like the demos that ManiSkill publishes: add them with "
            "python -m mani_skill.trajectory.replay_trajectory --save-traj --obs-mode state"
        )

    def at_the_end(name: str) -> bool | None:
        flags = trajectory.optional(name)
        return None if flags is None else as_label(flags[-1], f"{trajectory.path}: {name}")

    success, failed = at_the_end("success"), at_the_end("fail")
    at_the_end("truncated")  # Every episode that is not terminated is stored as truncated.
    return imported(
        obs,
        trajectory.actions("actions"),
        trajectory.optional("rewards"),
        terminated=bool(at_the_end("terminated")),
        success=False if failed else success,
        seed=seed,
    )
