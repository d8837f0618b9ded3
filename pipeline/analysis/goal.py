"""The goal model: where the demos end, judged from observations alone."""

from dataclasses import dataclass
from itertools import compress

import numpy as np

from pipeline.analysis.context import ContextFeatures
from pipeline.analysis.statistics import MIN_OBS_SCALE, obs_scale
from pipeline.common.arrays import Array
from pipeline.data.trajectory import Trajectory

_LAST_FRAMES = 3
_NEARLY_ALL = 0.8  # Of the time limit.
_LOOKS, _CYCLIC, _SWINGS = 200, 0.5, 8
_FEWEST_TO_OUTVOTE = 10  # Demos needed before an odd end can be told from an ordinary one.
_USUAL_SHARE, _ODD = 70, 9  # An end is odd this many times further out than that percentile.
_TOLERANCE, _CLOSE_TOLERANCE = 6, 2  # Deviations of the demos' ends. A few numbers can be held to less.
# These are in units of a feature's deviation over whole demos.
_LEAST_SCALE, _LEAST_TOLERANCE, _NARROW, _FAR = 0.1, 0.35, 0.5, 15


@dataclass(frozen=True)
class GoalModel:
    mean: Array
    scale: Array
    tolerance: Array
    spread: Array
    """Each number's deviation over whole episodes."""
    feature_mask: Array
    """The numbers that say how the task is going, and not just where its target stands."""
    deciding: Array
    """Those of them that say whether the goal is reached."""
    is_goal: bool
    """Whether the demos close in on their end, as placing does and walking does not."""
    terminates: bool
    """Whether the environment ends the demos."""

    @classmethod
    def of(
        cls, demos: list[Trajectory], context: ContextFeatures | None = None, surviving: bool = False
    ) -> "GoalModel":
        spread, feature_mask = obs_scale(demos), np.ones(demos[0].obs.shape[1], bool)
        is_goal = not surviving and _close_in(demos, spread)
        if context:
            # Starts count as one more demo, since a single one shows little of how far numbers range.
            unseen = np.maximum(context.start_spread**2 - spread**2, 0)
            spread, feature_mask = np.sqrt(spread**2 + unseen / (len(demos) + 1)), ~context.placed
        ends = np.concatenate([demo.obs[-_LAST_FRAMES:] for demo in demos])
        few = context.deciding if context else None
        tolerance = _TOLERANCE if few is None else _CLOSE_TOLERANCE
        return cls(
            mean=ends.mean(0),
            scale=np.maximum(ends.std(0), _LEAST_SCALE * spread),
            tolerance=np.maximum(tolerance * ends.std(0), _LEAST_TOLERANCE * spread),
            spread=spread,
            feature_mask=feature_mask,
            deciding=feature_mask if few is None else few,
            is_goal=is_goal or few is not None,
            terminates=all(demo.terminated for demo in demos),
        )

    def reached(self, trajectory: Trajectory) -> Array:
        """For each state, whether there is a goal and every unmasked number is about where demos leave it."""
        near = (np.abs(trajectory.obs - self.mean) < self.tolerance)[:, self.deciding].all(1)
        if self.terminates:  # Or hovering just short of the end would pass for reaching it.
            near[:-1], near[-1] = False, near[-1] and trajectory.terminated
        reached: Array = self.is_goal & near
        return reached

    def absorbing(self, trajectory: Trajectory) -> Array:
        """For each step, whether it sets out from the goal, or from far outside all that the demos show."""
        far = (np.abs(trajectory.obs - self.mean) > _FAR * self.spread)[:, self.feature_mask].any(1)
        absorbing: Array = (self.reached(trajectory) | far)[:-1]
        return absorbing


def survive(demos: list[Trajectory], horizon: int) -> bool:
    """Whether the environment ends these demos against their will, as when a pole falls.

    Such ends look alike, as goals do. But they come only as time runs out, or after going round and round.
    """
    if not any(demo.terminated for demo in demos):
        return False
    if np.median([len(demo) for demo in demos]) > _NEARLY_ALL * horizon:
        return True
    scale, cyclic = obs_scale(demos), []
    for demo in demos:
        # In a cycle, a late state has an early one that is far nearer than most.
        states = demo.obs[np.linspace(0, len(demo), _LOOKS).astype(int)] / scale
        distances = np.linalg.norm(states[_LOOKS * 2 // 3 :, None] - states[: _LOOKS // 2], axis=2)
        cyclic.append(np.median(distances.min(1)) < _CYCLIC * distances.mean() and _swings(demo) > _SWINGS)
    return bool(np.mean(cyclic) > 0.25)


def _swings(demo: Trajectory) -> float:
    """How often a usual observed number crosses its mean."""
    return float(np.median(np.diff(demo.obs > demo.obs.mean(0), axis=0).sum(0)))


def usual_ends(demos: list[Trajectory]) -> Array:
    """False for the few that end far from the rest. Such a failure would widen the goal to take in others."""
    scale = obs_scale(demos)
    last = np.array([demo.obs[-1] for demo in demos])
    offsets = np.abs(last - np.median(last, 0))
    tolerance = np.maximum(_ODD * np.percentile(offsets, _USUAL_SHARE, axis=0), _LEAST_TOLERANCE * scale)
    is_usual: Array = (offsets < tolerance).all(1)
    usual = list(compress(demos, is_usual))
    outvoted = len(demos) >= _FEWEST_TO_OUTVOTE and len(usual) > len(demos) / 2 and _close_in(usual, scale)
    return is_usual | (not outvoted)


def _close_in(demos: list[Trajectory], scale: Array) -> bool:
    """Judged over the last tenth, since a few frames of a single walk also look alike."""
    frames = max(_LAST_FRAMES, min(map(len, demos)) // 10)
    closing_spread = np.concatenate([demo.obs[-frames:] for demo in demos]).std(0)
    varying = scale > MIN_OBS_SCALE
    narrowed = varying & (closing_spread < _NARROW * scale)
    return bool(narrowed.any() and narrowed.sum() >= varying.sum() / 4)
