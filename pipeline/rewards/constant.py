"""The control experiment: a reward that says nothing."""

from dataclasses import dataclass

import numpy as np

from pipeline.arrays import Array
from pipeline.data.trajectory import Trajectory
from pipeline.nets.encoder import Encoder
from pipeline.rewards.base import Reward


@dataclass(frozen=True)
class ConstantReward(Reward):
    value: float

    def build(self, encoder: Encoder, demos: list[Trajectory], capacity: int) -> Reward:
        return self

    def score(self, obs: Array) -> Array:
        return np.full(len(obs), self.value)
