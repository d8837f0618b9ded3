"""Where the holder and the rack stand, and their slots. Both rows of plates run away from the robot."""

import numpy as np

from pipeline.common.arrays import Array
from pipeline.envs.tasks.plate.dimensions import SLOT_PITCH

DEFAULT_PLATES = 3
GLAZES = (
    (0.15, 0.36, 0.72, 1),
    (0.85, 0.24, 0.18, 1),
    (0.15, 0.66, 0.38, 1),
    (0.96, 0.76, 0.12, 1),
    (0.56, 0.3, 0.72, 1),
)
"""Of each plate's band, and of the pegs of its slot."""
MOST_PLATES = len(GLAZES)

HOLDER_PITCH = 0.09  # m. The open hand fits between the plates on either side.
TARGET_PITCH = 2 * SLOT_PITCH  # A finger does not fit between plates in adjoining slots.
HOLDER_HALF_AREA, RACK_HALF_AREA = np.array([0.075, 0.05]), np.array([0.1, 0.075])
HOLDER_PEG_SPACING = 0.044
HOLDER_MAX_TURN = np.radians(20)
USUAL_AXES = np.array([[0.0, 1, 0], [-1, 0, 0], [0, 0, 1]])
"""Of holder and rack before they are turned: slots run along the world's y, and rows along its x."""


def row(plates: int, pitch: float) -> Array:
    """The plates' offsets from the middle of a rack."""
    return (np.arange(plates) - (plates - 1) / 2) * pitch


def centres(plates: int) -> tuple[Array, Array]:
    """Of the holder's area and the rack's: so far apart that the two never touch, even in the variant."""
    half_gap = 0.105 + 0.015 * max(plates, DEFAULT_PLATES)
    return np.array([0.465, -half_gap - HOLDER_HALF_AREA[1]]), np.array([0.44, half_gap + RACK_HALF_AREA[1]])


def horizon(plates: int) -> int:
    """Over twice what the expert needs."""
    return 105 * plates - 25
