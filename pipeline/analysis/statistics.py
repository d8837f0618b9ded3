"""Simple statistics of demos."""

import numpy as np

from pipeline.common.arrays import Array
from pipeline.data.trajectory import Trajectory

_AMPLE_STEPS = 800
MIN_OBS_SCALE = np.float32(0.01)
_SWITCH_LEVEL, _SWITCH_SHARE = 0.5, 0.85


def obs_scale(demos: list[Trajectory]) -> Array:
    """Each feature's deviation, with a floor for those that demos hold constant."""
    scale: Array = np.maximum(np.concatenate([demo.obs for demo in demos]).std(0), MIN_OBS_SCALE)
    return scale


def scarcity(demos: list[Trajectory]) -> float:
    """How many times too few steps they hold for a clone to be trusted, from 1 to 4."""
    return float(np.clip(_AMPLE_STEPS / sum(map(len, demos)), 1, 4))


def switches(demos: list[Trajectory]) -> Array:
    """Which controls are on-off ones, as a gripper is: those seldom near the middle of their range."""
    actions = np.concatenate([demo.actions for demo in demos])
    is_switch: Array = (np.abs(actions) > _SWITCH_LEVEL).mean(0) > _SWITCH_SHARE
    return is_switch
