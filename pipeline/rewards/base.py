"""What the training loop asks of a reward."""

from abc import ABC, abstractmethod
from typing import Protocol

from pipeline.arrays import Array
from pipeline.data.trajectory import Trajectory
from pipeline.nets.encoder import Encoder
from pipeline.nets.mlp import RewardNet


class Reward(ABC):
    net: RewardNet | None = None
    """What reward.pt holds, for a reward that learns."""

    @property
    def never_arrived(self) -> bool:
        """Whether the demos end in a goal that no episode has reached, as when the task has changed."""
        return False

    @abstractmethod
    def score(self, obs: Array) -> Array:
        """The reward for arriving in each of these flattened observations."""

    def update(self, rollouts: list[Trajectory]) -> dict[str, float]:
        """Learn from the policy's newest episodes, and return figures to log."""
        return {}


class RewardSettings(Protocol):
    def build(self, encoder: Encoder, demos: list[Trajectory], capacity: int) -> Reward:
        """The reward, remembering at most `capacity` of the policy's steps of each kind."""
