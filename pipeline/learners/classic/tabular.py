"""Q-learning and SARSA with eligibility traces, and policy evaluation (Sutton and Barto, 2018, 5 to 12)."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from math import prod
from typing import ClassVar, Literal

import numpy as np

from pipeline.common.arrays import Array
from pipeline.common.errors import InputError
from pipeline.common.settings import Share
from pipeline.data.spaces import Spaces
from pipeline.learners.base import LearnerSettings
from pipeline.learners.classic.exploration import DiscreteExploration
from pipeline.learners.returns import discounted_scan, td_target
from pipeline.nets.models import PolicyNet
from pipeline.nets.state import Stateful
from pipeline.nets.table import MOST_STATES, Bins, Table, digits

_FAINTEST_TRACE = 1e-3


@dataclass(frozen=True)
class TabularSettings(DiscreteExploration, LearnerSettings):
    """conf/learner/q_learning.yaml explains each."""

    names = "q_learning", "sarsa", "bandit", "mc_evaluation", "td_evaluation"
    stages = ("rl",)
    policy_kinds = ("table",)
    rule: Literal["q_learning", "sarsa", "mc_evaluation", "td_evaluation"]
    trace: Share
    rate_decay: Share
    least_rate: Share
    bins: Bins

    @property
    def title(self) -> str:
        return {"q_learning": "Q-learning", "sarsa": "SARSA"}.get(self.rule, "Policy evaluation")

    @classmethod
    def fits(cls, spaces: Spaces, raw_images: bool) -> bool:
        return bool(spaces.choices) and not spaces.images and prod(digits(spaces, 2)) <= MOST_STATES

    def require_usable(self, spaces: Spaces, given: PolicyNet | None, device: str) -> None:
        super().require_usable(spaces, given, device)
        if prod(digits(spaces, self.bins)) > MOST_STATES:
            raise InputError(f"learner.bins={self.bins} gives this task more than {MOST_STATES} states")

    def build(self, table: Table, discount: float, seed: int) -> "Tabular":
        kind = PolicyEvaluation if self.rule.endswith("evaluation") else Control
        return kind(table, self, discount, np.random.default_rng(seed))


class Tabular(Stateful, ABC):
    checkpointed: ClassVar[tuple[str, ...]] = ("table", "_rng")
    improves_policy = True

    def __init__(
        self, table: Table, settings: TabularSettings, discount: float, rng: np.random.Generator
    ) -> None:
        self.table, self._settings, self._discount, self._rng = table, settings, discount, rng
        self._q: Array = table.values.numpy()

    def act(self, state: int, progress: float) -> int:
        return int(self._settings.choose(self._q[state : state + 1], progress, self._rng)[0])

    @property
    def state_values(self) -> Array:
        return np.asarray(self._q.max(1))

    @abstractmethod
    def learn(self, state: int, action: int, reward: float, after: tuple[int, int] | None) -> None:
        """`after` is the next state and the action chosen there, unless this step terminated."""

    @abstractmethod
    def end_episode(self) -> None: ...

    def _rate(self, visits: Array) -> Array:
        """At a decay of 1, each value is the mean of its targets."""
        return np.maximum(visits**-self._settings.rate_decay, self._settings.least_rate)


class Control(Tabular):
    """With replacing traces. Q-learning's are Watkins's: an action that is not greedy cuts them."""

    checkpointed = "_visits", "_traces"

    def __init__(
        self, table: Table, settings: TabularSettings, discount: float, rng: np.random.Generator
    ) -> None:
        super().__init__(table, settings, discount, rng)
        self._visits = np.zeros(self._q.size)
        self._traces: dict[int, float] = {}

    def learn(self, state: int, action: int, reward: float, after: tuple[int, int] | None) -> None:
        q, entry = self._q, state * self._q.shape[1] + action
        followed = q[after] if after else 0.0
        onward = q[after[0]].max() if after and self._settings.rule == "q_learning" else followed
        error = td_target(reward, self._discount, onward) - q[state, action]
        self._visits[entry] += 1
        self._traces[entry] = 1.0
        entries, traces = list(self._traces), np.array(list(self._traces.values()))
        q.flat[entries] += self._rate(self._visits[entries]) * traces * error
        fading = self._discount * self._settings.trace * (followed == onward)
        self._traces = {
            entry: fading * trace for entry, trace in self._traces.items() if fading * trace > _FAINTEST_TRACE
        }

    def end_episode(self) -> None:
        self._traces = {}


class PolicyEvaluation(Tabular):
    """The state values of acting on the table, which stays as it is. They change as each episode ends."""

    checkpointed = "_values", "_visits", "_steps", "_last"
    improves_policy = False

    def __init__(
        self, table: Table, settings: TabularSettings, discount: float, rng: np.random.Generator
    ) -> None:
        super().__init__(table, settings, discount, rng)
        self._values, self._visits = np.zeros((2, len(self._q)))
        self._steps: list[tuple[int, float]] = []
        self._last: int | None = None

    @property
    def state_values(self) -> Array:
        return self._values

    def learn(self, state: int, action: int, reward: float, after: tuple[int, int] | None) -> None:
        self._steps.append((state, reward))
        self._last = after[0] if after else None

    def end_episode(self) -> None:
        if not self._steps:
            return
        states, rewards = map(np.array, zip(*self._steps, strict=True))
        # A time-out is not an end, so the estimate there stands in for the rest.
        values = np.r_[self._values[states], 0 if self._last is None else self._values[self._last]]
        visited, place, visits = np.unique(states, return_inverse=True, return_counts=True)
        if self._settings.rule == "mc_evaluation":
            returns = discounted_scan(np.r_[rewards, values[-1]], np.full(len(values), self._discount))
            changes: Array = np.bincount(place, (returns - values)[:-1])
        else:
            changes, traces = np.zeros((2, len(visited)))
            for where, error in zip(
                place, td_target(rewards, self._discount, values[1:]) - values[:-1], strict=True
            ):
                traces *= self._discount * self._settings.trace
                traces[where] += 1
                changes += error * traces
        self._visits[visited] += visits
        self._values[visited] += np.minimum(self._rate(self._visits[visited]), 1 / visits) * changes
        self._steps = []
