"""The goal test: whether an episode got to where the demos end, judged from observations alone."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import Field

from pipeline.analysis.features import Relations, with_relations
from pipeline.analysis.phases import settling_step, two_groups
from pipeline.common.arrays import Array
from pipeline.data.trajectory import Trajectory

_LAST_FRAMES = 3
_TOLERANCE = 3  # Deviations of the demos' ends.
_LEAST_TOLERANCE, _NARROW = 0.35, 0.5  # Of a feature's scale.
_FEWEST_TO_OUTVOTE = 10  # Demos needed before an odd end can be told from an ordinary one.
_USUAL_SHARE, _ODD = 70, 9  # An end is odd this many times further out than that percentile.
_STOPPED = 0.02  # Of any feature's scale, over the last frames.
_UNTRIED = 2  # Times the room, for a feature that demos never take outside its bounds.
_LEAST_DOUBT = 0.25
_NEARLY_ALL = 0.8  # Of the time limit.
_LOOKS, _CYCLIC, _SWINGS = 200, 0.5, 8


class Bound(NamedTuple):
    feature: int
    low: float
    high: float


Region = tuple[Bound, ...]


@dataclass(frozen=True)
class GoalModel:
    """A state is at the goal if its features meet all the bounds of any one region."""

    relations: Relations
    regions: tuple[Region, ...]
    hold: Annotated[int, Field(gt=0, le=100_000)] = 1
    """For how many steps in a row an episode must be there."""
    terminates: bool = False
    """Whether the environment ends an episode at the goal. If so, no other step counts."""
    ongoing: bool = False
    """Whether the task is to keep going, as in walking. The bounds then apply to an episode's mean."""

    def inside(self, numbers: Array) -> Array:
        """For each row of observed numbers, whether it lies in a region."""
        return np.asarray(inside_each(self.regions, with_relations(numbers, self.relations)).any(0))

    def reached(self, episode: Trajectory) -> Array:
        """For each state, whether it is at the goal."""
        there = self.inside(episode.obs) & (not self.ongoing)
        if self.terminates:  # Or hovering just short of the end would pass for reaching it.
            # The state before counts too, as some demos lack their final observation.
            there[:-1], there[-1] = False, episode.terminated and there[-2:].any()
        return there

    def arrival(self, episode: Trajectory) -> int | None:
        """The first state from which it stays at the goal for `hold` steps, or until it ends."""
        there = np.r_[self.reached(episode), np.ones(self.hold - 1, bool)]
        stays = np.lib.stride_tricks.sliding_window_view(there, self.hold).all(1)
        return int(stays.argmax()) if stays.any() else None

    def passes(self, episode: Trajectory) -> bool:
        if self.ongoing:
            return not episode.terminated and bool(self.inside(episode.obs.mean(0, keepdims=True))[0])
        return self.arrival(episode) is not None

    def off_centre(self, numbers: Array, features: Array) -> Array:
        """For each row, how far this mask of features is from a region's centre: 1 is about at its bounds."""
        values, distances = with_relations(numbers, self.relations), []
        for which, low, high in map(_columns, self.regions):
            offsets = (2 * values[:, which] - low - high) / np.maximum(high - low, 1e-30) * features[which]
            distances.append(np.sqrt(np.square(offsets).sum(1) / max(features[which].sum(), 1)))
        nearest: Array = np.min(distances, 0)
        return nearest

    def decisive(self, demos: Sequence[Trajectory]) -> Array:
        """The mask of features that most demos have to bring within the bounds."""
        rows = [with_relations(demo.obs, self.relations) for demo in demos]
        mask = np.zeros(rows[0].shape[1], bool)
        for which, low, high in map(_columns, self.regions):
            outside = [((each[:, which] < low) | (each[:, which] > high)).any(0) for each in rows]
            mask[which] |= np.mean(outside, 0) > 0.5
        return mask

    def merged(self) -> "GoalModel":
        """With one region around them all. They must bound the same features."""
        hull = (
            Bound(alike[0].feature, min(each.low for each in alike), max(each.high for each in alike))
            for alike in zip(*self.regions, strict=True)
        )
        return replace(self, regions=(tuple(hull),))

    def widened(self, factor: float) -> "GoalModel":
        """With every region this many times as wide."""
        regions = tuple(
            tuple(
                Bound(feature, low - margin, high + margin)
                for feature, low, high in region
                for margin in [(factor - 1) * (high - low) / 2]
            )
            for region in self.regions
        )
        return replace(self, regions=regions)


def inside_each(regions: Sequence[Region], features: Array) -> Array:
    """(regions, rows): whether each row of features meets all the bounds of each region."""
    within = np.empty((len(regions), len(features)), bool)
    for place, (which, low, high) in enumerate(map(_columns, regions)):
        within[place] = ((low <= features[:, which]) & (features[:, which] <= high)).all(1)
    return within


@lru_cache(256)
def _columns(region: Region) -> tuple[Array, Array, Array]:
    which, low, high = np.array(region, float).reshape(-1, 3).T
    return which.astype(int), low, high


def end_regions(
    demos: list[Array],
    scale: Array,
    read: Array,
    one_hot: Array,
    groups: Array,
    trusted: Sequence[bool],
    given_odd: Array | None = None,
) -> tuple[tuple[Region, ...], Array]:
    """Regions around the demos' last features, and the mask of odd demos, which end in none.

    `read` masks the features to bound, and `groups` numbers the demos by the kind of start that they have.
    A demo that ends far from its like is a region of its own if it is `trusted`, and is otherwise odd:
    such a failure would widen the goal to take in others. `given_odd` overrules that judgement.
    """
    last = np.array([states[-1, read] / scale[read] for states in demos])
    clusters: list[Any] = []
    odd = np.zeros(len(demos), bool)
    for group in np.unique(groups):
        members = np.flatnonzero(groups == group)
        split = two_groups(last[members], 1 / 3)
        for alike in [members] if split is None else [members[split], members[~split]]:
            odd[alike] = _is_odd(last[alike]) if given_odd is None else given_odd[alike]
            clusters += [alike[~odd[alike]]] * (not odd[alike].all())
    ends = [np.concatenate([demos[each][-_LAST_FRAMES:] for each in cluster]) for cluster in clusters]
    deviation = np.concatenate([frames - frames.mean(0) for frames in ends]).std(0)
    # A reading that jumps about from step to step, as a velocity does, cannot be held to less than that.
    bends = np.concatenate([np.diff(states, 2, axis=0) for states in demos])
    jitter = np.sqrt(np.square(bends).sum(0) / max(len(bends), 1))
    # Demos that mostly wait at the goal, or stop dead there, show well how exact it is. They need less of
    # either allowance.
    doubt = min(2 * np.median([settling_step(states, scale) / len(states) for states in demos]), 1)
    doubt *= (
        np.median([(np.ptp(states[-_LAST_FRAMES:], axis=0) / scale).max() for states in demos]) > _STOPPED
    )
    doubt = np.where(np.ptp(np.concatenate(demos), axis=0) > scale, max(doubt, _LEAST_DOUBT), 1)
    tolerance = _tolerance(deviation, doubt * scale, len(demos) - int(odd.sum()))
    tolerance = np.maximum(tolerance, doubt * _TOLERANCE * jitter)
    # Of a feature that demos never take far from where it ends, they cannot show how much it matters.
    reach = np.median([np.abs(states - states[-1]).max(0) for states in demos], 0)
    tolerance *= np.where(reach < tolerance, _UNTRIED, 1)
    trusted_odd = odd & np.array(trusted) & (given_odd is None)
    clusters += [[each] for each in np.flatnonzero(trusted_odd)]
    ends += [demos[each][-1:] for each in np.flatnonzero(trusted_odd)]
    regions = []
    for cluster, frames in zip(clusters, ends, strict=True):
        # A category is reached or not: it has no near misses to allow for.
        finals = np.array([demos[each][-1] for each in cluster])
        centre = np.where(one_hot, (finals.min(0) + finals.max(0)) / 2, frames.mean(0))
        regions.append(
            region_around(centre, np.where(one_hot, np.ptp(finals, axis=0) / 2 + 0.25, tolerance), read)
        )
    return tuple(regions), odd & ~trusted_odd


def mean_region(demos: list[Array], scale: Array, read: Array) -> Region:
    """Around the demos' mean features, as in apprenticeship learning (Abbeel and Ng, 2004)."""
    means = np.array([states.mean(0) for states in demos])
    return region_around(means.mean(0), _tolerance(means.std(0), scale, len(demos)), read)


def close_in(demos: list[Array], scale: Array) -> bool:
    """Whether most demos end alike in a good part of the features that move, as placing does."""
    frames = max(_LAST_FRAMES, min(map(len, demos)) // 10)  # A few frames of a single walk also look alike.
    ends = np.concatenate([states[-frames:] for states in demos])
    scatter = np.percentile(np.abs(ends - np.median(ends, 0)), 68, axis=0)
    moving = np.median([np.ptp(states, axis=0) for states in demos], 0) > scale / 2
    narrowed = moving & (scatter < _NARROW * scale)
    return bool(narrowed.any() and narrowed.sum() >= moving.sum() / 4)


def falls(demos: list[Trajectory], scale: Array, horizon: int) -> bool:
    """Whether the environment ends these demos against their will, as when a pole or a walker falls.

    Such ends look alike, as goals do. But they come after swinging to and fro, in cycles or for nearly all
    of the time that there is.
    """
    if not any(demo.terminated for demo in demos):
        return False
    against_will = []
    for demo in demos:
        swings = np.median(np.diff(demo.obs > demo.obs.mean(0), axis=0).sum(0))
        # In a cycle, a late state has an early one that is far nearer than most.
        states = demo.obs[np.linspace(0, len(demo), _LOOKS).astype(int)] / scale
        distances = np.linalg.norm(states[_LOOKS * 2 // 3 :, None] - states[: _LOOKS // 2], axis=2)
        cyclic = np.median(distances.min(1)) < _CYCLIC * distances.mean()
        against_will.append(swings > _SWINGS and (cyclic or len(demo) > _NEARLY_ALL * horizon))
    return bool(np.mean(against_will) > 0.25)


def _is_odd(ends: Array) -> Array:
    offsets = np.abs(ends - np.median(ends, 0))
    bound = np.maximum(_ODD * np.percentile(offsets, _USUAL_SHARE, axis=0), _LEAST_TOLERANCE)
    odd: Array = (offsets >= bound).any(1)
    return odd & (len(ends) >= _FEWEST_TO_OUTVOTE and odd.mean() < 0.5)


def _tolerance(deviation: Array, scale: Array, demos: int) -> Array:
    """A few demos show too little of their deviation, by Student's factor for predicting one more."""
    factor = np.sqrt((demos + 1) / max(demos - 1, 1))
    tolerance: Array = np.maximum(_TOLERANCE * factor * deviation, _LEAST_TOLERANCE * scale)
    return tolerance


def region_around(centre: Array, tolerance: Array, read: Array) -> Region:
    def rounded(value: float, width: float) -> float:
        """So that the saved spec is short, and reads back the same."""
        return round(float(value), 3 - int(np.floor(np.log10(width))))

    return tuple(
        Bound(
            number,
            *(rounded(centre[number] + side * tolerance[number], tolerance[number]) for side in (-1, 1)),
        )
        for number in np.flatnonzero(read).tolist()
    )
