"""What a demonstrator means to do in each task: feedback rules on the policy's own observations.

Each rule returns the actions, and the rows in which the job is over, for better or worse.
"""

from collections.abc import Callable

import numpy as np

from pipeline.common.arrays import Array, Obs
from pipeline.envs import fetch
from pipeline.envs.arm import MAX_SHIFT, MAX_TURN

Aim = Callable[[Obs], tuple[Array, Array]]

_GAIN = 0.8  # The share of an error that one step corrects.


def place_plate(obs: Obs) -> tuple[Array, Array]:
    """Line up above the slot, lower, let go and lift the hand."""
    to_slot, to_plate = obs["plate_to_slot"], obs["hand_to_plate"]
    height = -to_slot[:, 2]
    along, across = np.abs(obs["plate_to_slot_in_rack"]).T
    slot_normal = np.pad(obs["slot_normal"], ((0, 0), (0, 1)))
    lean = np.cross(obs["hand_axes"][:, 3:], (0, 0, -1))
    turn = obs["plate_turn_to_slot"] + slot_normal * (lean * slot_normal).sum(1, keepdims=True)
    turn = limit(_GAIN * turn, MAX_TURN)

    misfit = across + 0.25 * along + 0.05 * np.linalg.norm(obs["plate_turn_to_slot"], axis=1)
    between_pegs = (height < 0.072) & (across < 0.014)
    lowering = between_pegs | (misfit < 0.008)
    shift = _GAIN * to_slot
    shift[:, 2] = np.where(
        lowering,
        np.maximum(-0.5 * height - 0.003, -0.02),
        _GAIN * (0.085 + 0.6 * np.minimum(misfit, 0.08) - height),
    )
    shift[(height < 0.072) & ~between_pegs, :2] = 0  # Back out of a wrong slot before moving across.
    shift -= np.cross(turn, to_plate)

    opening = obs["gripper_opening"][:, 0]
    letting_go = (opening > 0.016) | (between_pegs & (height < 0.004))
    retreat = _GAIN * (to_plate + np.array([0, 0, 0.18]))
    retreat[:, 2] *= opening > 0.03
    shift[letting_go] = retreat[letting_go]
    turn[letting_go] = limit(_GAIN * lean, MAX_TURN)[letting_go]
    actions = np.c_[limit(shift / MAX_SHIFT, 1), turn / MAX_TURN, np.where(letting_go, 1, -1)]
    return actions, (to_plate[:, 2] < -0.16) | (obs["cracked"][:, 0] > 0)


def pour(obs: Obs) -> tuple[Array, Array]:
    """Hold the cup beside and above the mug, tip it until it is empty, and right it."""
    cup_axis = obs["cup_axis"]
    tilt = np.arctan2(-cup_axis[:, 0], cup_axis[:, 2])
    empty = obs["fill_levels"][:, 0] == 0
    error = obs["hand_to_mug"] + np.array([0.064, 0, 0.078])
    distance = np.linalg.norm(error[:, :2], axis=1)
    error[:, 2] += 0.3 * np.minimum(distance, 0.1)

    committed = (distance < 0.025) | (tilt > 1.3)
    wanted_tilt = np.where(empty, 0, np.where(committed, 2.1, np.interp(distance, (0.025, 0.12), (0.9, 0))))
    turn = _GAIN * np.cross(obs["hand_axes"][:, 3:], (0, 1, 0))
    fastest = np.where(~empty & (tilt > 1.1), 0.6, 1) * MAX_TURN
    turn[:, 1] = np.clip(_GAIN * (tilt - wanted_tilt), -fastest, fastest)
    actions = np.c_[limit(_GAIN * error / MAX_SHIFT, 1), np.clip(turn / MAX_TURN, -1, 1)]
    return actions, empty & (cup_axis[:, 2] > np.cos(0.15))


AIMS: dict[str, Aim] = {
    "PlatePlace-v0": place_plate,
    "Pour-v0": pour,
    "FetchPush-v4": fetch.push,
    "FetchPickAndPlace-v4": fetch.pick,
}


def limit(vectors: Array, largest: Array | float) -> Array:
    """Shorten vectors until no component passes `largest`, keeping their direction."""
    limited: Array = vectors / np.maximum(np.abs(vectors).max(1, keepdims=True) / largest, 1)
    return limited
