"""Find milestones: features that came to rest where all demos agree, and stayed while the controls went on.

A hand follows its controls, so it makes none. What it lets go of does, and so does its distance to what it
holds.
"""

from typing import NamedTuple

import numpy as np

from pipeline.analysis.features import correlations
from pipeline.analysis.goal import Region, region_around
from pipeline.common.arrays import Array

# These are shares of a feature's span, which is how far it moves in a usual demo.
_AGREED, _AT_REST, _MOVING, _IGNORED, _GRIP_ROOM = 0.3, 0.05, 0.01, 0.25, 0.15
_LEAST_MOVE, _LEAST_SPAN = 0.3, 2  # Of a feature's scale.
_TOLERANCE = 4.5  # Deviations of the demos' resting values.
_CONTROLLED = 0.5  # The share of a feature's moves that the controls explain.
_SWITCHED = (
    0.5,
    0.9,
)  # Correlations with an on-off control: if moves do not explain a feature, and if they do.
_FEWEST_MOVES = 3  # Steps in a usual demo. Any control would explain a single jump.
_STILL, _TOGETHER = 0.15, 0.1  # Of a demo.
_COPY = 0.999  # A correlation.


class _Rest(NamedTuple):
    """How a feature moves and comes to rest for good. Times are shares of a usual demo."""

    feature: int
    started: float
    settled: float
    left_alone: float
    """When the controls have gone on without it. It is infinite if they never do."""
    waited: bool
    """Whether they had before it started, too, as with a thing that nothing touches."""
    controlled: bool
    """Whether it moves with the controls, while it moves."""
    switched: bool
    """Whether it follows an on-off control instead, as a gripper's opening does."""


class Resting:
    """How the features come to rest on which some demos agree in the end. Each demo is rows of features."""

    def __init__(self, demos: list[Array], actions: list[Array], is_switch: Array, scale: Array) -> None:
        moved = np.median([np.ptp(states, axis=0) for states in demos], 0)
        self._span = span = np.maximum(moved, _LEAST_SPAN * scale)
        self._finals = np.array([states[-1] for states in demos])
        self._changes = np.concatenate([np.diff(states, axis=0) for states in demos])
        agreed = np.flatnonzero(
            (moved > _LEAST_MOVE * scale) & (self._finals.std(0) < _AGREED * span)
        ).tolist()
        self._rests = [
            _rest(feature, [states[:, feature] / span[feature] for states in demos], actions, is_switch)
            for feature in agreed
        ]

    def placings(self, context: Array) -> list[Region]:
        """In order, where each thing is left. No bounds are put on the `context` features."""
        rests = [rest for rest in self._rests if rest.waited and not (rest.switched or context[rest.feature])]
        groups: list[list[_Rest]] = []
        while (moment := min((rest.left_alone for rest in rests), default=np.inf)) < np.inf:
            group = [rest for rest in rests if rest.settled <= moment]
            rests = [rest for rest in rests if rest.settled > moment]
            group = [rest for rest in group if rest.controlled] or group
            # What started much earlier is also about something else, as the gap between two things is.
            started = np.median([rest.started for rest in group if rest.left_alone < np.inf] or [0])
            group = [rest for rest in group if rest.started > started - _TOGETHER]
            if groups and _leads_into(groups[-1], group):
                groups.pop()
            groups.append(group)
        return [self._region(group, _AT_REST) for group in groups]

    def grip(self) -> Region:
        """The gripper's opening and the hand's place on a thing that it holds, or else no bounds."""
        if not (openings := [rest for rest in self._rests if rest.switched and rest.settled < 1 - _STILL]):
            return ()
        closed = min(rest.settled for rest in openings) + _TOGETHER
        held = [rest for rest in self._rests if rest.controlled or rest.switched]
        return self._region([rest for rest in held if rest.settled <= closed], _GRIP_ROOM)

    def _region(self, rests: list[_Rest], room: float) -> Region:
        # Of features that move alike, the one that rests nearest to 0 is the gap to what matters.
        features = np.array([rest.feature for rest in rests], int)
        gaps = np.abs(self._finals[:, features]).mean(0) / self._span[features]
        features = features[np.argsort(gaps.round(3), kind="stable")]
        changes = self._changes[:, features]
        repeats = np.triu(np.abs(correlations(changes, changes)) > _COPY, 1).any(0)
        tolerance = np.maximum(_TOLERANCE * self._finals.std(0), room * self._span)
        return region_around(
            self._finals.mean(0), tolerance, np.isin(range(len(tolerance)), features[~repeats])
        )


def _leads_into(first: list[_Rest], second: list[_Rest]) -> bool:
    """Whether the second sets off as the first comes to rest. The first is then a hand that takes hold."""
    sets_off = min((rest.started for rest in second), default=np.inf)
    return any(rest.started < sets_off <= rest.settled for rest in first)


def _rest(feature: int, values: list[Array], actions: list[Array], is_switch: Array) -> _Rest:
    """`values` are the feature's in each demo, in units of its span."""
    starts = [int((np.abs(each - each[0]) > _AT_REST).argmax()) for each in values]
    ends = [int(np.flatnonzero(np.r_[True, np.abs(each - each[-1]) > _AT_REST])[-1]) for each in values]
    moves = [each[:, ~is_switch] for each in actions]
    gain = _gain([each[: end + 1] for each, end in zip(values, ends, strict=True)], moves)
    waited, left_alone = [], []
    for each, move, start, end in zip(values, moves, starts, ends, strict=True):
        # What the controls do not move directly, such as a level, need only be still for a while.
        asked = np.full(len(move), _IGNORED / _STILL / len(move)) if gain is None else move @ gain
        untouched = np.ptp(each[: start // 2 + 1]) < _MOVING
        waited.append(untouched and np.ptp(np.r_[0, asked[:start].cumsum()]) > _IGNORED)
        ignored = np.abs(asked[end:].cumsum()) > _IGNORED
        left_alone.append((end + 1 + ignored.argmax()) / len(move) if ignored.any() else np.inf)
    after, switches = np.concatenate([each[1:] for each in values]), np.concatenate(actions)[:, is_switch]
    started, settled = np.median(np.divide([starts, ends], list(map(len, moves))), 1).tolist()
    return _Rest(
        feature,
        started,
        settled,
        float(np.percentile(left_alone, 70, method="higher")),
        waited=bool(np.mean(waited) > 0.5),
        controlled=gain is not None,
        switched=bool((np.abs(correlations(after[:, None], switches)) > _SWITCHED[gain is not None]).any()),
    )


def _gain(values: list[Array], moves: list[Array]) -> Array | None:
    """How far each control moves a feature on the last of its way, if that explains its moves."""
    changes, causes = [], []
    for each, move in zip(values, moves, strict=True):
        sizes = np.abs(steps := np.diff(each))
        chosen = (sizes > _MOVING) & (sizes[::-1].cumsum()[::-1] - sizes < 1)
        changes.append(steps[chosen])
        causes.append(move[: len(steps)][chosen])
    change, cause = np.concatenate(changes), np.concatenate(causes, dtype=float)
    if len(change) < _FEWEST_MOVES * len(values) or not cause.size:
        return None
    gain: Array = np.linalg.lstsq(cause, change, rcond=0.05)[0]
    explained = 1 - np.square(change - cause @ gain).sum() / np.square(change).sum()
    return gain if explained > _CONTROLLED else None
