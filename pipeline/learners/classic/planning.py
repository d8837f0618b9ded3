"""Value iteration and policy iteration, for a task whose transitions are known."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from pipeline.common.arrays import Array
from pipeline.data.spaces import Spaces
from pipeline.learners.base import LearnerSettings
from pipeline.learners.returns import td_target

Transitions = Mapping[int, Mapping[int, Sequence[tuple[float, int, float, bool]]]]
"""Gymnasium's `P`: by state and action, each outcome's chance, next state, reward and termination."""


class Model:
    """Arrays of shape (states, actions, outcomes)."""

    def __init__(self, transitions: Transitions, discount: float) -> None:
        most = max(len(outcomes) for state in transitions.values() for outcomes in state.values())
        table = np.zeros((4, len(transitions), len(transitions[0]), most))
        for state, by_action in transitions.items():
            for action, outcomes in by_action.items():
                table[:, state, action, : len(outcomes)] = np.transpose(outcomes)
        self._chance, self._next, self._reward = table[0], table[1].astype(int), table[2]
        self._onward = discount * (1 - table[3])
        self.states = np.arange(len(transitions))

    def action_values(self, values: Array) -> Array:
        return np.asarray((self._chance * td_target(self._reward, self._onward, values[self._next])).sum(2))

    def values_of(self, policy: Array) -> Array:
        """Exactly, by solving Bellman's equations. `policy` gives each action's chance in each state."""
        chance = policy[..., None] * self._chance
        system = np.eye(len(self.states))
        np.subtract.at(system, (self.states[:, None, None], self._next), chance * self._onward)
        return np.linalg.solve(system, (chance * self._reward).sum((1, 2)))


@dataclass(frozen=True)
class Planner(LearnerSettings):
    """conf/learner/value_iteration.yaml explains each."""

    stages = ("plan",)
    rule: Literal["value_iteration", "policy_iteration"]
    tolerance: Annotated[float, Field(ge=1e-12)]  # Rounding never lets it get much below this.

    @property
    def title(self) -> str:
        return self.rule.replace("_", " ").capitalize()

    @classmethod
    def fits(cls, spaces: Spaces, raw_images: bool) -> bool:
        return False  # It does not learn from steps.

    def plan(self, model: Model) -> tuple[Array, int]:
        """The optimal action values, and how many iterations they took."""
        values, iterations = np.zeros(len(model.states)), 0
        while True:
            iterations += 1
            q = model.action_values(values)
            # The residual is 0 just when no greedy action improves on the policy that gave `values`.
            if np.abs(q.max(1) - values).max() <= self.tolerance * max(np.abs(values).max(), 1):
                return q, iterations
            greedy = np.eye(q.shape[1])[q.argmax(1)]
            values = q.max(1) if self.rule == "value_iteration" else model.values_of(greedy)
