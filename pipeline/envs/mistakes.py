"""Near misses made on purpose, to test a reward on: a task's aim, misled in one way each."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pipeline.common.arrays import Array, Obs
from pipeline.envs.aims import Aim, place_plate, pour
from pipeline.envs.plate import SLOT_PITCH


@dataclass(frozen=True)
class Mistake:
    aim: Aim
    outcome: str
    """What the task calls an episode in which the mistake came off."""


def _misled(aim: Aim, lie: Callable[[Obs], Obs]) -> Aim:
    return lambda obs: aim(obs | lie(obs))


def _slot_moved(across: float, up: float) -> Callable[[Obs], Obs]:
    def lie(obs: Obs) -> Obs:
        shift = np.c_[across * obs["slot_normal"], np.full(len(obs["slot_normal"]), up)]
        return {
            "plate_to_slot": obs["plate_to_slot"] + shift,
            "plate_to_slot_in_rack": obs["plate_to_slot_in_rack"] + np.array([0, across]),
        }

    return lie


def _holding_on(aim: Aim) -> Aim:
    def act(obs: Obs) -> tuple[Array, Array]:
        actions, over = aim(obs)
        actions[actions[:, 6] > 0, :6] = 0
        actions[:, 6] = -1
        return actions, over

    return act


def _never_emptied(obs: Obs) -> Obs:
    return {"fill_levels": np.ones_like(obs["fill_levels"])}


def _already_emptied(obs: Obs) -> Obs:
    return {"fill_levels": np.zeros_like(obs["fill_levels"])}


def _mug_moved(obs: Obs) -> Obs:
    return {"hand_to_mug": obs["hand_to_mug"] + np.array([0, -0.06, 0])}


MISTAKES: dict[str, dict[str, Mistake]] = {
    "PlatePlace-v0": {
        "next slot": Mistake(_misled(place_plate, _slot_moved(SLOT_PITCH, 0)), "wrong slot"),
        "hovering": Mistake(_holding_on(_misled(place_plate, _slot_moved(0, 0.03))), "unfinished"),
        "seated, not released": Mistake(_holding_on(place_plate), "unfinished"),
        "cracked in the slot": Mistake(_misled(place_plate, _slot_moved(0, 0.05)), "cracked"),
        "let go beside the rack": Mistake(_misled(place_plate, _slot_moved(0.16, 0)), "dropped"),
    },
    "Pour-v0": {
        "poured beside the mug": Mistake(_misled(pour, _mug_moved), "spilled"),
        "hovering": Mistake(_misled(pour, _already_emptied), "unfinished"),
        "cup left tipped": Mistake(_misled(pour, _never_emptied), "unfinished"),
    },
}
