"""Episodes that a Python program holds as arrays."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pipeline.common.errors import InputError
from pipeline.data.formats.source import Source, as_label, as_seed, imported


def read(observations: Sequence[Any], actions: Sequence[Any], **optional: Sequence[Any] | None) -> Source:
    """Each argument is as `pipeline.save_demos` takes it."""
    given = {name: column for name, column in optional.items() if column is not None}
    for name, column in (given | {"observations": observations}).items():
        if len(column) != len(actions):
            raise InputError(
                f"{name} has {len(column)} entries, but actions has one for each of {len(actions)} episodes"
            )
    episodes = []
    for number, (obs, taken) in enumerate(zip(observations, actions, strict=True)):
        entry = {name: column[number] for name, column in given.items()}
        seed, states = entry.get("seeds"), entry.get("states")
        if seed is not None and as_seed(seed) is None:
            raise InputError(f"seeds[{number}] is {seed!r}, and not a whole number from 0 to 2**63 - 1")
        if states is not None:
            states = np.asarray(states, np.float64)
            states = states[:-1] if len(states) == len(taken) + 1 else states
        success, terminated = (
            as_label(entry.get(name), f"{name}[{number}]") for name in ("success", "terminated")
        )
        labels = {"success": success, "terminated": bool(terminated), "seed": as_seed(seed), "states": states}
        episodes.append(imported(obs, taken, entry.get("rewards"), **labels))
    return Source("arrays", episodes)
