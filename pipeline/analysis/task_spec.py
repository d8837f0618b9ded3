"""Every judgement about a task that is made from its demos. Nothing else looks at demos to decide."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil
from statistics import median

import numpy as np

from pipeline.analysis.context import ContextFeatures
from pipeline.analysis.goal import GoalModel, survive, usual_ends
from pipeline.analysis.preprocessing import sped_up, without_fall, without_pauses
from pipeline.analysis.statistics import scarcity, switches
from pipeline.common.arrays import Array
from pipeline.data.spaces import Spaces
from pipeline.data.trajectory import Trajectory

_PACE = 0.4  # Slow demos are sped up by a whole factor, to no less than this share of the horizon.
_HORIZON_MARGIN = 1.25


@dataclass(frozen=True)
class TaskFacts:
    """What the environment says of itself, at the cost of no step."""

    spaces: Spaces
    horizon: int
    starts: Array | None = None
    """Flattened first observations."""
    displacements: bool = False
    """Whether actions add up, so that steps may be merged and the horizon lengthened."""


@dataclass(frozen=True)
class Preprocessing:
    """How recorded demos become the ones that are learned from."""

    kept: tuple[int, ...]
    """The numbers of the demos to learn from."""
    speed_up: int
    """Up to how many steps are merged into one."""
    surviving: bool
    """Whether the task is to stay up, so that a demo which terminates has fallen."""

    def __call__(self, demos: list[Trajectory]) -> list[Trajectory]:
        """Not one for each demo: a sped-up demo gives several."""
        brisk = without_pauses(demos)
        kept = [without_fall(brisk[number]) if self.surviving else brisk[number] for number in self.kept]
        return sped_up(kept, self.speed_up)


@dataclass(frozen=True)
class TaskSpec:
    preprocess: Preprocessing
    goal: GoalModel
    switches: Array
    """Which numbers of an action are on-off controls, as a gripper is."""
    scarcity: float
    """How many times too few steps the demos hold for a clone to be trusted, from 1 to 4."""
    horizon: int | None
    """The steps that an episode needs, if the task's own are too few."""

    @property
    def selects_features(self) -> bool:
        """Whether policies get a group lasso on their inputs.

        Without a goal there is no target to tell demos apart by, and a gait needs every reading.
        """
        return self.goal.is_goal


def analyse(
    demos: list[Trajectory],
    labels: Sequence[bool | None] | None = None,
    facts: TaskFacts | None = None,
    replaced_by_vision: Array | None = None,
) -> TaskSpec:
    """`labels` are the demos' success labels, and `facts` is None for data with no simulator.

    `replaced_by_vision` masks the numbers for which a vision encoder gives one relative to the scene.
    """
    everything = tuple(range(len(demos)))
    surviving = bool(facts and survive(without_pauses(demos), facts.horizon))
    brisk = Preprocessing(everything, 1, surviving)(demos)
    is_usual = usual_ends(brisk) | surviving
    usual = [brisk[number] for number in np.flatnonzero(is_usual)]
    # An odd end does not widen the goal. It is kept if it is labelled a success, or no goal is needed.
    kept = [number for number in everything if is_usual[number] or not facts or (labels and labels[number])]

    context = _context(usual, facts, replaced_by_vision)
    speed_up, horizon = 1, None
    if facts and facts.displacements:
        speed_up = max(int(median(map(len, usual)) / (_PACE * facts.horizon)), 1)
        usual = sped_up(usual, speed_up)
        needed = ceil(_HORIZON_MARGIN * median(map(len, usual)))
        horizon = needed if needed > facts.horizon else None
    preprocess = Preprocessing(tuple(kept), speed_up, surviving)
    taught = preprocess(demos)
    goal = GoalModel.of(usual, context, surviving)
    return TaskSpec(preprocess, goal, switches(taught), scarcity(taught), horizon)


def _context(
    demos: list[Trajectory], facts: TaskFacts | None, replaced: Array | None
) -> ContextFeatures | None:
    if replaced is not None:
        return ContextFeatures(
            np.zeros(len(replaced), np.float32), replaced, ~replaced if replaced.any() else None
        )
    if not facts or facts.starts is None:
        return None
    return ContextFeatures.of(facts.spaces, facts.starts, demos)
