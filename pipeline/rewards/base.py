"""What the training loops ask of a reward, and what a reward declares that it needs."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

import torch
from pydantic import ImportString, PositiveFloat
from torch import Tensor

from pipeline.analysis.task_spec import TaskSpec
from pipeline.common.errors import InputError
from pipeline.common.settings import UserPath
from pipeline.data.trajectory import Trajectory
from pipeline.learners.base import Learner, call_custom
from pipeline.nets.encoder import Encoder
from pipeline.nets.frozen import FrozenReward
from pipeline.nets.mlp import Network
from pipeline.nets.models import RewardNet
from pipeline.nets.state import Stateful
from pipeline.nets.steps import Steps


class Reward(Stateful, ABC):
    @abstractmethod
    def score(self, steps: Steps) -> Tensor:
        """The reward for each step. A step that terminates its episode goes on getting it for ever."""

    def update(self, rollouts: list[Trajectory]) -> dict[str, float]:
        """Learn from the policy's newest episodes, and return figures to log."""
        return {}

    def bonus(self, steps: Steps) -> Tensor:
        """What each step gets besides, which ends with the episode."""
        return steps.extrinsic

    def reusable(self) -> RewardNet | None:
        """What reward.pt is to hold, for a reward that has learned a function of states."""
        return None

    @property
    def learns(self) -> bool:
        """Whether `update` changes the scores."""
        return type(self).update is not Reward.update


class RewardContext(NamedTuple):
    """What a reward is built from."""

    learner: Learner
    demos: list[Trajectory]
    spec: TaskSpec
    horizon: int
    capacity: int
    """How many of the policy's steps it may remember."""
    discount: float

    @property
    def encoder(self) -> Encoder:
        """The policy's, without its history."""
        return self.learner.actor.encoder.present()

    def steps(self, trajectories: Sequence[Trajectory]) -> Steps:
        """All their steps, as `Reward.score` gets them."""
        encoder = self.encoder
        parts = (Steps.of(trajectory, encoder) for trajectory in trajectories)
        return Steps(*map(torch.cat, zip(*parts, strict=True)))


class RewardChoice:
    """The settings of any choice of `reward=`, and what that reward needs."""

    needs_density: ClassVar[bool] = False
    """Whether the learner has to give log pi(action | state)."""
    reads_actions: ClassVar[bool] = False
    """Whether it is more than a function of states."""

    @property
    def saved(self) -> "SavedRewardChoice | None":
        """Itself, if it stands for a reward that an earlier run learned."""
        return None


@dataclass(frozen=True)
class SavedRewardChoice(RewardChoice):
    """reward=frozen. conf/reward/frozen.yaml explains each."""

    path: UserPath | FrozenReward
    network: Network | None = None

    @property
    def saved(self) -> "SavedRewardChoice":
        return self


@dataclass(frozen=True)
class TaskRewardChoice(RewardChoice):
    """reward=task: the environment's own, as the extrinsic reward. conf/reward/task.yaml explains each."""

    scale: float
    clip: PositiveFloat | None


class RewardSettings(RewardChoice, ABC):
    """A reward that stage=irl builds from demos."""

    @abstractmethod
    def build(self, context: RewardContext) -> Reward: ...


@dataclass(frozen=True)
class CustomReward(RewardSettings):
    """reward=custom: the user's own class, called as `factory(context, **kwargs)`."""

    factory: ImportString[Callable[..., Reward]]
    kwargs: dict[str, Any] = field(default_factory=dict)

    def build(self, context: RewardContext) -> Reward:
        reward = call_custom(self.factory, context, self.kwargs)
        if not isinstance(reward, Reward):
            raise InputError("reward.factory must make a Reward")
        return reward
