"""What the names of our arms' observations say about their numbers."""

import re

import numpy as np

from pipeline.common.arrays import Array
from pipeline.data.spaces import Spaces

_ANGLES = re.compile(r"_(axes|axis|normal)$|_turn_to_|^joint_positions$")
_POSITIONS = re.compile(r"_position$|^hand_to_")
_LEAST_ANGLE, _LEAST_LENGTH = 0.15, 0.015  # rad and m: a little less than a step at full speed.


def least_scales(spaces: Spaces) -> Array:
    """For each number, the smallest range that is worth magnifying.

    Demos that never turn the hand still tilt it by a thousandth of a radian, in the direction in which it
    moves. A clone that reads that only goes on as it was going.
    """
    least = [_LEAST_ANGLE if _ANGLES.search(key) else _LEAST_LENGTH for key in spaces.obs_shapes]
    return np.repeat(least, spaces.widths)


def positions(spaces: Spaces) -> Array:
    """The mask of numbers whose differences could add anything: places in the world, and from the hand."""
    return np.repeat([bool(_POSITIONS.search(key)) for key in spaces.obs_shapes], spaces.widths)
