"""What a hand displacement of full size means."""

import numpy as np

from pipeline.common.arrays import Array

CONTROL_PERIOD = 0.1  # s
MAX_SHIFT = 0.027  # m per step at full action
MAX_TURN = 0.18  # rad per step at full action


def limit(vectors: Array, largest: Array | float) -> Array:
    """Shorten vectors until no component passes `largest`, keeping their direction."""
    limited: Array = vectors / np.maximum(np.abs(vectors).max(1, keepdims=True) / largest, 1)
    return limited
