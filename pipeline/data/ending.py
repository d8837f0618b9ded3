"""Where the demos end, judged from observations alone."""

from dataclasses import dataclass

import numpy as np

from pipeline.arrays import Array
from pipeline.data.trajectory import Trajectory, obs_scale

_LAST_FRAMES = 3
_SCALE_FLOOR = 0.1  # Of a feature's deviation over whole demos.
_NARROW = 0.5  # Likewise.


@dataclass(frozen=True)
class Ending:
    mean: Array
    scale: Array
    is_goal: bool
    """Whether the demos close in on their end, as placing does and walking does not."""

    @classmethod
    def of(cls, demos: list[Trajectory]) -> "Ending":
        ends = np.concatenate([demo.obs[-_LAST_FRAMES:] for demo in demos])
        spread = np.concatenate([demo.obs for demo in demos]).std(0)
        scale = obs_scale(demos)
        varying = spread >= scale
        narrowed = varying & (ends.std(0) < _NARROW * spread)
        is_goal = bool(narrowed.any() and narrowed.sum() >= varying.sum() / 4)
        return cls(ends.mean(0), np.maximum(ends.std(0), _SCALE_FLOOR * scale), is_goal)

    def distance(self, obs: Array) -> Array:
        """In deviations of the demos' ends, along the feature that is furthest off."""
        distance: Array = (np.abs(obs - self.mean) / self.scale).max(-1)
        return distance
