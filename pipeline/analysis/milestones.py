"""Milestones, which divide a task into stages: a cube is in the hand, a plate stands in its slot."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, TypeAlias

import numpy as np

from pipeline.analysis.features import Relations, with_relations
from pipeline.analysis.goal import Region, inside_each
from pipeline.common.arrays import Array

MOST_MILESTONES = 40
_LEAST_SHARE = 0.25  # Of a usual stage's steps.
Kind: TypeAlias = Literal["grip", "held", "done", "rest"]
"""A `grip` is given up later. The others last. A `held` one is reached within the last grip, and after a
`rest` one the arm holds still."""
_IN_HAND = "grip", "held"


@dataclass(frozen=True)
class Milestone:
    bounds: Region
    kind: Kind = "done"


@dataclass(frozen=True)
class StageModel:
    """A state's stage is the number of the last milestone that holds, with the lasting ones before it.

    A grip that still holds goes first, so letting go belongs to the stage that carries.
    That needs no memory: a policy that drops something is back in the stage that picks it up.
    """

    relations: Relations = ()
    milestones: tuple[Milestone, ...] = ()
    sound: Region = ()
    """Wide bounds on the features that no demo changes. Outside them no milestone counts."""

    def __len__(self) -> int:
        return len(self.milestones) + 1

    @property
    def without_rest(self) -> tuple[Milestone, ...]:
        """The milestones that do not follow from the goal."""
        return tuple(each for each in self.milestones if each.kind != "rest")

    @property
    def rests(self) -> bool:
        """Whether the last stage is one in which to hold still."""
        return self.without_rest != self.milestones

    @cached_property
    def regions(self) -> tuple[Region, ...]:
        """For each stage but the first, all the bounds that it needs."""
        regions = []
        lasting = self.sound
        grip: Region = ()
        for milestone in self.milestones:
            if milestone.kind == "grip":
                grip = milestone.bounds
            else:
                lasting += milestone.bounds
            regions.append(lasting + grip if milestone.kind in _IN_HAND else lasting)
        return tuple(regions)

    @cached_property
    def ranks(self) -> Array:
        """Of the stages whose bounds hold, a state is in the one with the highest rank."""
        in_hand = np.array([False, *(each.kind in _IN_HAND for each in self.milestones)])
        ranks: Array = np.arange(len(self)) + len(self) * in_hand
        return ranks

    def spoiled(self, numbers: Array) -> Array:
        """For each row of observed numbers, whether it is outside the sound bounds."""
        spoiled: Array = ~inside_each([self.sound], with_relations(numbers, self.relations))[0]
        return spoiled

    def at_rest(self, numbers: Array) -> Array:
        """For each row of observed numbers, whether the arm should hold still."""
        resting: Array = self.rests & (self(numbers) == len(self.milestones))
        return resting

    def __call__(self, numbers: Array) -> Array:
        """The stage, counted from 0, of each row of observed numbers."""
        holds = inside_each(self.regions, with_relations(numbers, self.relations))
        stages: Array = (holds * self.ranks[1:, None]).max(0, initial=0) % len(self)
        return stages


def even_over_stages(chances: Array, stages: Array) -> Array:
    """Chances of drawing steps that give each stage's networks as many, unless that repeats a very few."""
    totals = np.bincount(stages, chances)
    even: Array = chances * (totals.max() / np.maximum(totals, _LEAST_SHARE * totals.mean()))[stages]
    return even
