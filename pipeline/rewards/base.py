"""What the training loop asks of a reward."""

from abc import ABC, abstractmethod
from typing import ClassVar, NamedTuple

from torch import Tensor

from pipeline.analysis.goal import Ending
from pipeline.data.trajectory import Trajectory
from pipeline.learners.base import Learner
from pipeline.nets.encoder import Encoder
from pipeline.nets.mlp import RewardNet
from pipeline.nets.steps import Steps


class Reward(ABC):
    learns = False
    """Whether `update` changes the scores."""

    @property
    def never_arrived(self) -> bool:
        """Whether the demos end in a goal that no episode has reached, as when the task has changed."""
        return False

    @abstractmethod
    def score(self, steps: Steps) -> Tensor:
        """The reward for each step. A state that terminates its episode goes on earning it."""

    def bonus(self, steps: Steps) -> Tensor:
        """What each step is paid besides, which ends with the episode."""
        return steps.earned

    def update(self, rollouts: list[Trajectory]) -> dict[str, float]:
        """Learn from the policy's newest episodes, and return figures to log."""
        return {}

    def reusable(self) -> RewardNet | None:
        """What reward.pt is to hold, for a reward that has learned a function of states."""
        return None


class Situation(NamedTuple):
    """What a reward is built for."""

    learner: Learner
    demos: list[Trajectory]
    ending: Ending
    horizon: int
    capacity: int
    """How many of the policy's steps it may remember."""

    @property
    def encoder(self) -> Encoder:
        return self.learner.actor.encoder.present()


class RewardSettings(ABC):
    needs_density: ClassVar[bool] = False
    """Whether the learner has to be one that gives the density of an action."""

    @abstractmethod
    def build(self, situation: Situation) -> Reward: ...
