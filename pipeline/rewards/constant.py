"""The control experiment: a reward that says nothing."""

from dataclasses import dataclass

from torch import Tensor

from pipeline.nets.steps import Steps
from pipeline.rewards.base import Reward, RewardContext, RewardSettings


@dataclass(frozen=True)
class ConstantReward(Reward, RewardSettings):
    value: float

    def build(self, context: RewardContext) -> Reward:
        return self

    def score(self, steps: Steps) -> Tensor:
        return steps.action.new_full((len(steps.action),), self.value)
