"""Failures made on purpose, to test a reward on: the script, misled in one way each."""

from collections.abc import Callable

import numpy as np

from pipeline.common.arrays import Obs
from pipeline.envs.registry import NearMiss, misled
from pipeline.envs.tasks.dishes.script import load_dishes
from pipeline.envs.tasks.plate.dimensions import SLOT_PITCH


def _last(obs: Obs) -> int:
    return int(obs["cracked"].shape[1]) - 1


def _last_slot_moved(across: float, up: float) -> Callable[[Obs], Obs]:
    def lie(obs: Obs) -> Obs:
        key = f"hand_to_slot_{_last(obs)}"
        return {key: obs[key] + across * np.cross((0, 0, 1), obs["rack_axes"][:, :3]) + (0, 0, up)}

    return lie


def _last_plate_forgotten(obs: Obs) -> Obs:
    return {f"hand_to_slot_{_last(obs)}": obs[f"hand_to_plate_{_last(obs)}"]}


NEAR_MISSES = {
    "a plate left in the holder": NearMiss(misled(load_dishes, _last_plate_forgotten), "unfinished"),
    "last plate beside its slot": NearMiss(
        misled(load_dishes, _last_slot_moved(SLOT_PITCH, 0)), "wrong slot"
    ),
    "last plate cracked": NearMiss(misled(load_dishes, _last_slot_moved(0, 0.05)), "cracked"),
    "last plate let go beside the rack": NearMiss(misled(load_dishes, _last_slot_moved(0.14, 0)), "dropped"),
}
