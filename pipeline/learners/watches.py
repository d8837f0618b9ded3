"""Tell, from observations alone, when an episode has nothing more to show."""

import numpy as np

from pipeline.analysis.goal import GoalModel
from pipeline.analysis.task_spec import TaskSpec
from pipeline.common.arrays import Array
from pipeline.nets.state import Stateful

_ONE_STAYS_IN = 4
_LINGER_DIVISOR, _LEAST_LINGER = 6, 3  # Exploring goes on at the goal for a sixth of the last stage.
_PATIENCE = 2.5  # Times the longest stage.
_LONG_AGO = 1 << 30  # Steps.


class GoalWatch(Stateful):
    """Tells which environments have held the goal, and `linger` more steps have passed."""

    checkpointed = ("_stayed",)

    def __init__(self, goal: GoalModel, rows: int, linger: int = 0) -> None:
        self._goal, self._linger, self._stayed = goal, linger, np.zeros(rows, int)

    def begin(self, row: int) -> None:
        self._stayed[row] = 0

    def see(self, numbers: Array) -> None:
        if not (self._goal.ongoing or self._goal.terminates):
            counts = self._goal.inside(numbers) | (self._stayed >= self._goal.hold)
            self._stayed = np.where(counts, self._stayed + 1, 0)

    @property
    def done(self) -> Array:
        return self._stayed >= self._goal.hold + self._linger


class ExplorationWatch(Stateful):
    """Most rows end soon after the goal, and the others learn to stay there.

    In a task of several stages, all end when they are spoiled, or have long been kept from a new one.
    """

    checkpointed = "_goal", "_furthest", "_waited"

    def __init__(self, spec: TaskSpec, rows: int) -> None:
        self._goal = GoalWatch(
            spec.goal, rows, max(spec.stages[-1].duration // _LINGER_DIVISOR, _LEAST_LINGER)
        )
        self._spec, self._may_end = spec, np.arange(rows) % _ONE_STAYS_IN > 0
        self._patience = _PATIENCE * spec.stage_duration if len(spec.stages) > 1 else np.inf
        self._furthest, self._waited = np.zeros((2, rows), int)

    def begin(self, row: int) -> None:
        self._goal.begin(row)
        self._furthest[row] = self._waited[row] = 0

    def see(self, numbers: Array) -> None:
        self._goal.see(numbers)
        stages = self._spec.stage_of(numbers)
        self._waited = np.where(stages > self._furthest, 0, self._waited + 1)
        self._waited[self._spec.stage_of.spoiled(numbers)] = _LONG_AGO
        self._furthest = np.maximum(stages, self._furthest)

    @property
    def done(self) -> Array:
        done: Array = (self._goal.done & self._may_end) | (self._waited > self._patience)
        return done
