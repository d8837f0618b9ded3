"""What the long tasks' scripts share."""

import numpy as np

from pipeline.common.arrays import Array
from pipeline.envs.actions import MAX_SHIFT, MAX_TURN, limit

GAIN = 0.8  # The share of an error that one step corrects.
FIRM_GAIN = 1.25  # Correcting too much holds a line better against a drift.
GENTLY = 0.85  # Of full speed.
FULL_OPENING = 0.08  # m
UP = np.array([0, 0, 1.0])


def action(shift: Array, turn: Array, gripping: Array) -> Array:
    return np.column_stack([approach(shift), turn / MAX_TURN, np.where(gripping, -1, 1)])


def approach(shift: Array) -> Array:
    """The action for a shift. Full speed is for rising and for long ways, or late reactions overshoot."""
    level, vertical = shift[:, :2], shift[:, 2:]
    level_speed = np.where(np.abs(level).max(1, keepdims=True) > 0.07, 1, GENTLY)
    fall_speed = np.where(vertical < -0.055, 1, GENTLY)
    return np.concatenate(
        [limit(level / MAX_SHIFT, level_speed), np.clip(vertical / MAX_SHIFT, -fall_speed, 1)], 1
    )
