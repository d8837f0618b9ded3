"""reward=frozen: a reward that an earlier run learned, and that learns no more."""

from dataclasses import dataclass

from torch import Tensor

from pipeline.common.settings import UserPath
from pipeline.nets.mlp import RewardNet
from pipeline.nets.steps import Steps
from pipeline.rewards.base import Reward


@dataclass(frozen=True)
class SavedRewardChoice:
    path: UserPath


class SavedReward(Reward):
    def __init__(self, net: RewardNet) -> None:
        self._net = net

    def score(self, steps: Steps) -> Tensor:
        return self._net.forward(steps.next_obs)  # Not the features: a given policy has its own encoder.
