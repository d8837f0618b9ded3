"""What networks read: the observed numbers, and the differences between those that are related.

A flat observation gives the hand and the object in world coordinates, but what to do depends on their
difference. Two numbers are related if, at some phase, the demos agree on their difference much better than
on either.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np

from pipeline.analysis.phases import PHASES, at_phases
from pipeline.common.arrays import Array
from pipeline.data.trajectory import Trajectory

Relations: TypeAlias = tuple[tuple[int, int], ...]
"""Each (i, j) is the feature x[i] - x[j]."""

# Bounds on a difference's deviation across demos, over the smaller of its two numbers' own.
_RELATED, _RELATED_TO_STATIC, _BESIDE_RELATED, _TIED = 0.4, 0.75, 1.2, 0.6
_MEETING = 1.5  # Deviations of a static number within which a moving one ends.
FEWEST_DEMOS, _AMPLE_DEMOS = 3, 10  # Between these, chance agreement is likelier, and the bounds shrink.
_MOST_SEARCHED = 512  # Observed numbers. The search is cubic.
FAR = 30  # Scales. No demo comes near a state that is so far out.
_SMALL = 0.1  # Of a number's scale.
_LEAST_RELATION_SCALE = 0.2  # Of its numbers' scales.
_LEAST_SCALE = 0.1  # Of a usual scale, for a number that may show nothing but jitter.


@dataclass(frozen=True)
class FeatureScales:
    """For each feature, where it lies and how far it ranges: over whole demos, and where they agree most."""

    mean: Array
    scale: Array
    close_mean: Array
    close_scale: Array

    @classmethod
    def of(cls, phases: Array, scale: Array, finest: Array) -> "FeatureScales":
        """`phases` is (demos, phases, features). No close-up is finer than the share `finest` of `scale`."""
        deviation = np.maximum(phases.std(0), finest * scale)
        closest = PHASES - 1 - deviation[::-1].argmin(0), np.arange(len(scale))  # The last of any ties.
        return cls(phases.mean((0, 1)), scale, phases.mean(0)[closest], deviation[closest])


@dataclass(frozen=True)
class Units:
    """What is known of the observed numbers where their units are."""

    least_scale: Array | float = 0.0
    """A change that is much smaller says nothing."""
    comparable: Array | bool = True
    """The mask of those between which relations are looked for."""


def with_relations(numbers: Array, relations: Relations) -> Array:
    """The features of these observed numbers, which lie along the last axis."""
    first, second = np.array(relations, int).reshape(-1, 2).T
    return np.concatenate([numbers, numbers[..., first] - numbers[..., second]], -1)


class DemoStatistics:
    """How each observed number varies along the demos, and between them."""

    def __init__(
        self, demos: list[Trajectory], starts: Array | None = None, units: Units | None = None
    ) -> None:
        """`starts` are more first observations, which show what a few demos cannot of the scene's range."""
        self.units = units or Units()
        states = [demo.obs.astype(float) for demo in demos]
        self._demos, self._rows = states, np.concatenate(states)
        self._starts = np.concatenate([[each[0] for each in states], *([] if starts is None else [starts])])
        self._has_signal = _follows_an_action(demos) | (self._starts.std(0) > self._rows.std(0) / 2)
        self.phases = at_phases(states, self._floored(self._rows.std(0)))
        self.scale = self._floored(np.maximum(self.phases.std((0, 1)), self._starts.std(0)))
        self._deviation = self.phases.std(0)
        self.static = _is_static(self.phases, self._starts, self.scale)
        """The numbers that differ between episodes and never move within one, as a goal's place does."""
        self._original = _originals(states)
        spread = np.maximum(self.phases.std((0, 1)), self._has_signal * self._starts.std(0))
        self._faint = (~self._has_signal & (spread < self.scale / 2)) | (
            spread < _SMALL * self.units.least_scale
        )
        self._searched = (self._original == np.arange(len(self.scale))) & ~self._faint

    def relations(self) -> Relations:
        """Without those that the observation holds already."""
        if len(self.scale) > _MOST_SEARCHED:
            return ()
        comparable = np.outer(self.units.comparable, self.units.comparable)
        pairs = np.argwhere(self._related & comparable & (self._observed_differences < 0))
        best_first = np.argsort(self._ratios.min(0)[*pairs.T], kind="stable")
        kept = pairs[np.sort(best_first[: max(len(self.scale) // 2, 12)])]
        return tuple((first, second) for first, second in kept.tolist())

    def context(self, relations: Relations) -> Array:
        """The mask of features that say which episode this is, and not how it is going.

        Those are the static ones, and the numbers that follow them: each is related to one, and either ends
        tied to it or differs more between demos than between phases. The differences carry what these say.
        A number that is such a difference itself, or on which the demos converge, is never context.
        """
        context = self.static.copy()
        if len(self.scale) <= _MOST_SEARCHED:
            differences, ample = self._observed_differences, len(self.phases) >= FEWEST_DEMOS
            related = self._related | (differences >= 0)
            tied = related & (self._ratios[-1] < _TIED) if ample else related
            varies_by_demo = np.square(self._deviation).mean(0) > self.phases.mean(0).var(0)
            follows = tied | tied.T | ((related | related.T) & varies_by_demo[:, None])
            follows[differences[differences >= 0]] = context[differences[differences >= 0]] = False
            follows[ample & (self._deviation[-1] < self._starts.std(0) / 2)] = False
            for _ in range(3):  # A goal, an object, a tool and a hand.
                context |= (follows & context).any(1)
        phases, starts = (with_relations(each, relations) for each in (self.phases, self._starts))
        static = _is_static(phases, starts, self.scales(relations).scale)
        return np.concatenate([context[self._original], static[len(context) :]])

    def scales(self, relations: Relations) -> FeatureScales:
        phases = with_relations(self.phases, relations)
        own, known = self.scale.copy(), np.broadcast_to(self.units.least_scale, self.scale.shape)
        least = [max(_LEAST_RELATION_SCALE * min(own[[i, j]]), known[i]) for i, j in relations]
        if len(own) <= _MOST_SEARCHED:  # An observed difference is scaled as an added one is.
            own[self._observed_differences[self._observed_differences >= 0]] *= _LEAST_RELATION_SCALE
        scale = np.maximum(phases.std((0, 1)), np.r_[np.maximum(own, known), least])
        faint = np.r_[self._faint, np.zeros(len(relations), bool)]  # A close-up would only magnify jitter.
        return FeatureScales.of(phases, scale, np.where(faint, 1, _SMALL))

    def _floored(self, deviation: Array) -> Array:
        """Every threshold is relative to these scales, so units do not matter."""
        varying = deviation > 1e-6 * np.maximum(deviation.max(initial=0), np.abs(self._rows).max(0))
        telling = deviation[varying & self._has_signal if (varying & self._has_signal).any() else varying]
        usual = np.percentile(telling, 75, method="lower") if telling.size else 1.0
        least = np.maximum(usual * np.where(self._has_signal, 1e-4, _LEAST_SCALE), self.units.least_scale)
        return np.maximum(deviation, least)

    @cached_property
    def _ratios(self) -> Array:
        """(phases, i, j): deviation(x[i] - x[j]) / min(deviation(x[i]), deviation(x[j])), for i < j."""
        searched = self._searched
        ratios = np.full((PHASES, len(searched), len(searched)), np.inf, np.float32)
        for phase, deviation in enumerate(self._deviation):
            centred = self.phases[:, phase] - self.phases[:, phase].mean(0)
            covariance = centred.T @ centred / len(centred)
            variance = np.maximum(np.add.outer(deviation**2, deviation**2) - 2 * covariance, 0)
            usable = searched & (deviation > _SMALL * self.scale)
            pairs = np.triu(np.outer(usable, usable), 1)
            ratios[phase, pairs] = np.sqrt(variance[pairs]) / np.minimum.outer(deviation, deviation)[pairs]
        return ratios

    @cached_property
    def _related(self) -> Array:
        ratios, static = self._ratios, self.static
        if len(self.phases) < FEWEST_DEMOS:
            return np.zeros(ratios.shape[1:], bool)
        strictness = np.sqrt(min((len(self.phases) - 1) / (_AMPLE_DEMOS - 1), 1))
        related = np.minimum(np.sort(ratios, 0)[1], ratios[-1]) < strictness * _RELATED
        # A static number matters through some other, so less will do: that one ends where it is.
        ends, deviation = self.phases[:, -1], self._deviation[-1]
        centred = ends - ends.mean(0)
        variance = np.add.outer(deviation**2, deviation**2) - 2 * centred.T @ centred / len(ends)
        gap = np.sqrt(np.maximum(variance, 0) + np.subtract.outer(ends.mean(0), ends.mean(0)) ** 2)
        meets = np.outer(static, ~static) & np.outer(self._searched, self._searched)
        meets &= (gap < _MEETING * deviation[:, None]) & (deviation > deviation[:, None] / 3)
        meets &= correlations(ends, ends) > 0
        meets = np.triu(meets | meets.T, 1)
        likely = meets | (static[:, None] | static) & (ratios[-3:].min(0) < strictness * _RELATED_TO_STATIC)
        # Numbers come in vectors, so (i, j) speaks for (i + 1, j + 1) and (i - 1, j - 1).
        related |= likely & _beside(likely)
        if not (related | related.T)[static].any():  # Or the goal would take no notice of them.
            related |= meets
        # And what is related to a static number's partner, as a hand is to its load, may be to it as well.
        both_ways = related | related.T
        through = (both_ways @ both_ways) & (static[:, None] | static) & (ratios[-1] < _BESIDE_RELATED)
        found: Array = related | through | (_beside(related) & (ratios.min(0) < _BESIDE_RELATED))
        return found

    @cached_property
    def _observed_differences(self) -> Array:
        """(i, j): the observed number that is x[i] - x[j] or its negative, or else -1.

        Of three such numbers, the difference is the one nearest to 0, at the end and throughout.
        """
        rows = np.concatenate([self._rows, self._starts])
        # Two random sums stand for each column, so that columns are compared without reading them again.
        sums = np.random.default_rng(0).normal(size=(2, len(rows))) @ (rows - rows.mean(0))
        varies = self._searched & (rows.std(0) > _SMALL * self.scale)
        size = np.linalg.norm(self.phases[:, -1], axis=0) * np.linalg.norm(rows, axis=0)
        found = np.full((len(varies), len(varies)), -1)
        for number in np.flatnonzero(varies):
            misses = np.abs(sums[:, :, None] - sums[:, None] - sums[:, number, None, None]).max(0)
            further = varies & (size > size[number])
            pairs = (misses < 1e-4 * np.abs(sums[:, number]).max()) & np.outer(further, further)
            found[np.triu(pairs | pairs.T, 1)] = number
        return found


def _is_static(phases: Array, starts: Array, scale: Array) -> Array:
    static: Array = (phases.std(1).mean(0) < _SMALL * scale) & (starts.std(0) > scale / 2)
    return static


def _beside(pairs: Array) -> Array:
    padded = np.pad(pairs, 1)
    beside: Array = padded[2:, 2:] | padded[:-2, :-2]
    return beside


def _originals(demos: list[Array]) -> Array:
    """For each number, the first one that it exactly repeats, at once or a step late. Or else itself."""
    before, after = (np.concatenate([states[part] for states in demos]).T for part in np.s_[:-1, 1:])
    first: dict[bytes, int] = {}
    for number, column in enumerate(after):
        first.setdefault(column.tobytes(), number)
    earlier = {column.tobytes(): number for number, column in reversed(list(enumerate(before)))}
    return np.array([earlier.get(column.tobytes(), first[column.tobytes()]) for column in after], int)


def _follows_an_action(demos: list[Trajectory]) -> Array:
    changes = np.concatenate([np.diff(demo.obs, axis=0) for demo in demos])
    actions = np.concatenate([demo.actions for demo in demos])
    return np.asarray((np.abs(correlations(changes, actions)) > 0.5).any(1))


def correlations(left: Array, right: Array) -> Array:
    """Of each column of `left` with each of `right`. It is 0 where one is constant."""
    first, second = (rows - rows.mean(0, dtype=float) for rows in (left, right))
    sizes = np.outer(np.linalg.norm(first, axis=0), np.linalg.norm(second, axis=0))
    found: Array = first.T @ second / np.maximum(sizes, 1e-300)
    return found
