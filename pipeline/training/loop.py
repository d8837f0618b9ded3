"""What every loop that trains in environments is given, and what those loops share."""

import time
from dataclasses import dataclass, field, replace
from statistics import fmean
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from pipeline.analysis.task_spec import TaskSpec
from pipeline.common.errors import InputError
from pipeline.common.settings import Share, StepCount, Width
from pipeline.data.episode import Episode
from pipeline.data.trajectory import Trajectory
from pipeline.envs.extrinsic import ExtrinsicReward, WithExtrinsicReward
from pipeline.envs.task import TaskEnvs, make
from pipeline.learners.policies import Exploration
from pipeline.nets.models import PolicyNet
from pipeline.nets.vision import trajectory_of
from pipeline.rewards.base import Reward
from pipeline.training.goal_test import GoalTest
from pipeline.training.jobs import Job

_MOST_ENVS = 16
_DISCOUNT = 0.95  # Where neither a setting nor demos give one.
_FEWEST_ROUNDS, _MOST_ROWS = 4, 300


@dataclass(frozen=True)
class TrainingSettings(Exploration):
    """conf/training/default.yaml explains each."""

    envs: Annotated[int, Field(gt=0, le=1024)] | None
    round_steps: StepCount
    updates_per_step: Annotated[float, Field(gt=0, le=100)]
    batch_size: Width
    demo_share: Share
    absorbing_weight: Annotated[float, Field(gt=0, le=1)]
    discount: Annotated[float, Field(ge=0, lt=1)] | None
    shaping: Share
    most_reward_scale: Annotated[float, Field(ge=1, le=1e6)]
    n_step: Annotated[int, Field(gt=0, le=100)] | None
    priority: Share
    capacity: Annotated[int, Field(ge=1000, le=10_000_000)]
    goal_streak: Annotated[int, Field(ge=0, le=100_000)]
    keep_better: bool


@dataclass(frozen=True)
class TrainingConfig:
    probe: TaskEnvs
    settings: TrainingSettings
    steps: int
    """The budget of environment steps."""
    seed: int
    extrinsic: ExtrinsicReward = field(default_factory=ExtrinsicReward)
    demos: list[Trajectory] = field(default_factory=list)
    spec: TaskSpec | None = None
    spent: int = 0
    """Of the budget, before the loop begins."""
    goal_test: GoalTest | None = None
    """With one, an off-policy loop ends episodes at the goal, and stops once nothing is left to gain."""

    @property
    def discount(self) -> float:
        if self.settings.discount is not None:
            return self.settings.discount
        return self.spec.discount if self.spec else _DISCOUNT

    @property
    def n_step(self) -> int:
        return self.settings.n_step or (self.spec.n_step if self.spec else 1)

    @property
    def length(self) -> float:
        """Each stage's networks learn at once, from their own steps. So rounds are this many times longer."""
        return self.spec.length if self.spec else 1

    @property
    def round_steps(self) -> int:
        return int(self.settings.round_steps * self.length)

    @property
    def env_count(self) -> int:
        left = self.steps - self.spent
        if self.settings.envs:
            return min(self.settings.envs, left)
        in_a_round = min(self.round_steps, left // _FEWEST_ROUNDS)
        return int(np.clip(in_a_round // self.probe.horizon, 1, _MOST_ENVS))

    def make_envs(self, count: int) -> TaskEnvs:
        envs = replace(make(self.probe.record.task, count), record=self.probe.record)
        if not self.extrinsic:
            return envs
        return replace(envs, vector=WithExtrinsicReward(envs.vector, self.extrinsic, self.discount))


class Loop(Job):
    """Counts steps, and keeps the log."""

    checkpointed: ClassVar[tuple[str, ...]] = ("used", "blow_ups", "_seconds", "_logged", "_verdicts")
    solved = False
    """Whether it stopped because the policy passed the goal test."""

    def __init__(self, config: TrainingConfig) -> None:
        self._config, self.used = config, config.spent
        self.blow_ups = 0
        """Episodes in which the simulation failed. Nothing learns from them."""
        self._seconds, self._logged = 0.0, -config.steps
        self._verdicts: list[tuple[float, bool | None]] = []
        self._clock: float | None = None

    def _sound(self, episodes: list[Episode]) -> list[Episode]:
        """Note the environment's verdicts, which are written down and never acted on."""
        self._clock = self._clock or time.perf_counter()
        sound = [episode for episode in episodes if not episode.blew_up]
        self.blow_ups += len(episodes) - len(sound)
        self._verdicts += [(float(episode.rewards.sum()), episode.success) for episode in sound]
        return sound

    def _round_is_full(self, episodes: list[Episode], env_count: int) -> bool:
        wanted = min(env_count * self._config.probe.horizon, self._config.round_steps)
        return 2 * sum(map(len, episodes)) >= wanted

    def _update_reward(
        self, reward: Reward, actor: PolicyNet, episodes: list[Episode]
    ) -> tuple[list[Trajectory], dict[str, float]]:
        """Update the reward. Returns the episodes as learners see them, and figures to log."""
        spaces = self._config.probe.record.spaces
        rollouts = [
            trajectory_of(episode, spaces, actor.encoder.vision, actor.reads_images) for episode in episodes
        ]
        figures = reward.update(rollouts)
        if spec := self._config.spec:
            figures["ended_like_demos"] = fmean(map(spec.goal.passes, rollouts))
        return rollouts, figures

    def _row(self, figures: dict[str, float], last: bool) -> dict[str, float]:
        """Empty if the last row was only just logged."""
        if not np.isfinite(list(figures.values())).all():
            raise InputError(f"training diverged after {self.used} steps: try lower learning rates")
        if not last and self.used - self._logged < self._config.steps / _MOST_ROWS:
            return {}
        now = time.perf_counter()
        self._seconds, self._clock, self._logged = self._seconds + now - (self._clock or now), now, self.used
        row = {"env_steps": self.used, "wall_seconds": round(self._seconds, 2)}
        if self._verdicts:
            returns, flags = zip(*self._verdicts, strict=True)
            row["train_return"] = fmean(returns)
            if flags[0] is not None:
                row["train_success"] = fmean(map(bool, flags))
            self._verdicts = []
        return row | figures | ({"blow_ups": self.blow_ups} if self.blow_ups else {})
