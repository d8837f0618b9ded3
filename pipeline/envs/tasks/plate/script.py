"""The scripted expert: a feedback rule on the policy's own observations."""

import numpy as np

from pipeline.common.arrays import Array, Obs
from pipeline.envs.actions import MAX_SHIFT, MAX_TURN, limit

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
