"""The scripted expert: a feedback rule on the policy's own observations."""

import numpy as np

from pipeline.common.arrays import Array, Obs
from pipeline.envs.actions import MAX_SHIFT, MAX_TURN, limit

_GAIN = 0.8  # The share of an error that one step corrects.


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
