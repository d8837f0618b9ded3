"""Failures made on purpose, to test a reward on: the script, misled in one way each."""

from collections.abc import Callable

import numpy as np

from pipeline.common.arrays import Array, Obs
from pipeline.envs.registry import NearMiss, Script, misled
from pipeline.envs.tasks.plate.dimensions import SLOT_PITCH
from pipeline.envs.tasks.plate.script import place_plate


def _slot_moved(across: float, up: float) -> Callable[[Obs], Obs]:
    def lie(obs: Obs) -> Obs:
        shift = np.c_[across * obs["slot_normal"], np.full(len(obs["slot_normal"]), up)]
        return {
            "plate_to_slot": obs["plate_to_slot"] + shift,
            "plate_to_slot_in_rack": obs["plate_to_slot_in_rack"] + np.array([0, across]),
        }

    return lie


def _holding_on(script: Script) -> Script:
    def act(obs: Obs) -> tuple[Array, Array]:
        actions, over = script(obs)
        actions[actions[:, 6] > 0, :6] = 0
        actions[:, 6] = -1
        return actions, over

    return act


NEAR_MISSES = {
    "next slot": NearMiss(misled(place_plate, _slot_moved(SLOT_PITCH, 0)), "wrong slot"),
    "hovering": NearMiss(_holding_on(misled(place_plate, _slot_moved(0, 0.03))), "unfinished"),
    "seated, not released": NearMiss(_holding_on(place_plate), "unfinished"),
    "cracked in the slot": NearMiss(misled(place_plate, _slot_moved(0, 0.05)), "cracked"),
    "let go beside the rack": NearMiss(misled(place_plate, _slot_moved(0.16, 0)), "dropped"),
}
