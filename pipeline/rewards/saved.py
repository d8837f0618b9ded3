"""reward=frozen: a reward that an earlier run learned, and that learns no more."""

from torch import Tensor

from pipeline.nets.models import RewardNet
from pipeline.nets.steps import Steps
from pipeline.rewards.base import Reward


class SavedReward(Reward):
    def __init__(self, net: RewardNet) -> None:
        self._net = net.eval()

    def score(self, steps: Steps) -> Tensor:
        return self._net.forward(steps.next_obs)  # Not the features: a given policy has its own encoder.
