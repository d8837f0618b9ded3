"""Failures made on purpose, to test a reward on: the script, misled in one way each."""

from collections.abc import Callable

import numpy as np

from pipeline.common.arrays import Obs
from pipeline.envs.registry import NearMiss, misled
from pipeline.envs.tasks.dishes.script import load_dishes


def _last(obs: Obs) -> int:
    return int(obs["cracked"].shape[1]) - 1


def _last_slot_moved(along: float, up: float) -> Callable[[Obs], Obs]:
    def lie(obs: Obs) -> Obs:
        key = f"hand_to_slot_{_last(obs)}"
        return {key: obs[key] + along * obs["rack_axes"][:, :3] + np.array([0, 0, up])}

    return lie


def _last_plate_forgotten(obs: Obs) -> Obs:
    return {f"hand_to_slot_{_last(obs)}": obs[f"hand_to_plate_{_last(obs)}"]}


def _slots_swapped(obs: Obs) -> Obs:
    first, last = "hand_to_slot_0", f"hand_to_slot_{_last(obs)}"
    return {first: obs[last], last: obs[first]}


NEAR_MISSES = {
    "a plate left in the holder": NearMiss(misled(load_dishes, _last_plate_forgotten), "unfinished"),
    "two plates swapped": NearMiss(misled(load_dishes, _slots_swapped), "wrong slot"),
    "last plate cracked": NearMiss(misled(load_dishes, _last_slot_moved(0, 0.05)), "cracked"),
    "last plate left on the table": NearMiss(misled(load_dishes, _last_slot_moved(-0.19, -0.02)), "dropped"),
}
