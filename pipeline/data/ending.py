"""Where the demos end, judged from observations alone."""

from dataclasses import dataclass

import numpy as np

from pipeline.arrays import Array
from pipeline.data.trajectory import Trajectory, obs_scale

_LAST_FRAMES = 3
_SCALE_FLOOR = 0.1  # Of a feature's deviation over whole demos.
_NARROW, _FAR = 0.5, 15  # Likewise.
_TOLERANCE = 6  # Deviations of the demos' ends.


@dataclass(frozen=True)
class Ending:
    mean: Array
    scale: Array
    far: Array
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
        return cls(ends.mean(0), np.maximum(ends.std(0), _SCALE_FLOOR * scale), _FAR * scale, is_goal)

    def reached(self, obs: Array) -> Array:
        """Whether there is a goal, and every feature is about where the demos leave it."""
        reached: Array = self.is_goal & (np.abs(obs - self.mean) < _TOLERANCE * self.scale).all(-1)
        return reached

    def settled(self, obs: Array) -> Array:
        """Whether the outcome looks decided: at the goal, or far outside all that the demos show."""
        settled: Array = self.reached(obs) | (np.abs(obs - self.mean) > self.far).any(-1)
        return settled
