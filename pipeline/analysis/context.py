"""Context features: observations that only say where the scene was laid out. Found from starts alone."""

from dataclasses import dataclass

import numpy as np

from pipeline.common.arrays import Array
from pipeline.data.spaces import GOAL_KEYS, Spaces
from pipeline.data.trajectory import Trajectory

_STILL = 0.05  # Of a number's spread over starts.
_ENOUGH_DEMOS = 10  # To show how a key that is only partly placed varies with the scene.
_LEAST_SPREAD, _LEAST_MOTION = 1e-4, 1e-3
# Shares of a variance that a fit leaves unexplained.
_EXACT, _TIED, _UNRELATED = 1e-3, 0.1, 0.8


@dataclass(frozen=True)
class ContextFeatures:
    start_spread: Array
    """Each number's deviation over starts."""
    placed: Array
    """Whether it follows where the target stands, while other numbers are relative to the target."""
    deciding: Array | None = None
    """Where a goal is known to exist, the few numbers that say whether it is reached."""

    @classmethod
    def of(cls, spaces: Spaces, starts: Array, demos: list[Trajectory]) -> "ContextFeatures":
        """Context differs between starts and stays put in demos. A key that starts out related to the
        context is relative to it. Any other is placed if those two kinds, and only both, explain it.
        """
        if spaces.goal_gap:
            gap = np.arange(spaces.obs_size) >= spaces.obs_size - spaces.widths[-1]
            return cls(starts.std(0), _following_the_goal(spaces, demos), gap)
        sizes = spaces.widths
        key_of = np.repeat(np.arange(len(sizes)), sizes)

        def whole_keys(chosen: Array) -> Array:
            return np.isin(key_of, key_of[chosen])

        spread = starts.std(0)
        varying = spread > _LEAST_SPREAD
        motion = np.median([demo.obs.std(0) for demo in demos], 0)
        context = whole_keys(varying) & ~whole_keys(motion > np.maximum(_STILL * spread, _LEAST_MOTION))
        relative = ~context & whole_keys(varying & (_unexplained(starts, context) < _UNRELATED))
        needs_both = _unexplained(starts, context | relative) < _TIED * _unexplained(starts, relative) - 0.01
        placed = whole_keys(varying & needs_both) & ~relative & ~context
        if len(demos) >= _ENOUGH_DEMOS:  # A hand's turn follows from what it holds only until it lets go.
            states = np.concatenate([demo.obs for demo in demos])
            placed &= ~whole_keys(_unexplained(states, ~placed) > _TIED)
        else:  # A position is tied exactly. Of a turn, the tilt needs no context and stays in view.
            exact = ~whole_keys(varying & (_unexplained(starts, ~placed) > _EXACT))
            placed &= exact | (_unexplained(starts, ~placed & ~context) > _TIED)
        # Context that no other reading is relative to, such as an obstacle, makes every place matter.
        tied = whole_keys(varying & (_unexplained(starts, ~context) < _TIED))
        placed &= tied[context].all()
        return cls(spread, placed | (context & placed.any()))


def _following_the_goal(spaces: Spaces, demos: list[Trajectory]) -> Array:
    """The two goals, and whatever else ends up where the goal is, as a gripper's position does."""
    key_of = np.repeat([*(key for key in spaces.obs_shapes if key not in spaces.images), ""], spaces.widths)
    placed = np.isin(key_of, GOAL_KEYS)
    if len(demos) >= _ENOUGH_DEMOS:
        ends = np.array([demo.obs[-1] for demo in demos])
        for goal in ends[:, key_of == GOAL_KEYS[0]].T:
            placed |= (ends - goal[:, None]).var(0) < goal.var() / 2
    return placed


def _unexplained(rows: Array, by: Array) -> Array:
    """The share of each column's variance that a linear fit to the chosen columns leaves."""
    centred = (rows - rows.mean(0)).astype(float)
    fit, _, rank, _ = np.linalg.lstsq(centred[:, by], centred, rcond=1e-4)
    left = (centred - centred[:, by] @ fit).var(0) * len(rows) / max(len(rows) - int(rank), 1)
    shares: Array = left / np.maximum(centred.var(0), _LEAST_SPREAD**2)
    return shares
