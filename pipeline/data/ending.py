"""Where the demos end, judged from observations alone."""

from dataclasses import dataclass

import numpy as np

from pipeline.arrays import Array
from pipeline.data.trajectory import MIN_OBS_SCALE, Trajectory, obs_scale

_LAST_FRAMES = 3
_FEWEST_TO_OUTVOTE = 10  # Demos needed before an odd end can be told from an ordinary one.
_TOLERANCE = 6  # Deviations of the demos' ends.
# These are in units of a feature's deviation over whole demos.
_LEAST_SCALE, _LEAST_TOLERANCE, _NARROW, _FAR = 0.1, 0.35, 0.5, 15


@dataclass(frozen=True)
class Ending:
    mean: Array
    scale: Array
    tolerance: Array
    far: Array
    is_goal: bool
    """Whether the demos close in on their end, as placing does and walking does not."""

    @classmethod
    def of(cls, demos: list[Trajectory]) -> "Ending":
        scale = obs_scale(demos)
        usual = _without_odd_ends(demos, scale)
        ends = np.concatenate([demo.obs[-_LAST_FRAMES:] for demo in usual])
        return cls(
            mean=ends.mean(0),
            scale=np.maximum(ends.std(0), _LEAST_SCALE * scale),
            tolerance=np.maximum(_TOLERANCE * ends.std(0), _LEAST_TOLERANCE * scale),
            far=_FAR * scale,
            is_goal=_close_in(usual, scale),
        )

    def reached(self, obs: Array) -> Array:
        """Whether there is a goal, and every feature is about where the demos leave it."""
        reached: Array = self.is_goal & (np.abs(obs - self.mean) < self.tolerance).all(-1)
        return reached

    def settled(self, obs: Array) -> Array:
        """Whether the outcome looks decided: at the goal, or far outside all that the demos show."""
        settled: Array = self.reached(obs) | (np.abs(obs - self.mean) > self.far).any(-1)
        return settled


def _without_odd_ends(demos: list[Trajectory], scale: Array) -> list[Trajectory]:
    """One failure kept by mistake would otherwise widen the goal until it took in failures."""
    last = np.array([demo.obs[-1] for demo in demos])
    offsets = np.abs(last - np.median(last, 0))
    deviation = np.maximum(np.percentile(offsets, 85, axis=0), _LEAST_SCALE * scale)
    usual = (offsets < _TOLERANCE * deviation).all(1)
    if len(demos) < _FEWEST_TO_OUTVOTE or usual.mean() <= 0.5:
        return demos
    return [demo for demo, is_usual in zip(demos, usual, strict=True) if is_usual]


def _close_in(demos: list[Trajectory], scale: Array) -> bool:
    """Judged over the last tenth, since a few frames of a single walk also look alike."""
    frames = max(_LAST_FRAMES, min(map(len, demos)) // 10)
    closing_spread = np.concatenate([demo.obs[-frames:] for demo in demos]).std(0)
    varying = scale > MIN_OBS_SCALE
    narrowed = varying & (closing_spread < _NARROW * scale)
    return bool(narrowed.any() and narrowed.sum() >= varying.sum() / 4)
