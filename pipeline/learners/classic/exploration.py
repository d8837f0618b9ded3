"""Exploration among discrete actions."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from pydantic import NonNegativeFloat, PositiveFloat

from pipeline.common.arrays import Array
from pipeline.common.settings import Share


@dataclass(frozen=True)
class DiscreteExploration:
    """conf/learner/dqn.yaml explains each."""

    exploration: Literal["epsilon_greedy", "softmax"]
    first_epsilon: Share
    last_epsilon: Share
    first_temperature: PositiveFloat
    last_temperature: PositiveFloat
    decay_share: NonNegativeFloat

    def choose(self, values: Array, progress: float, rng: np.random.Generator) -> Array:
        """An action for each row of action values."""
        share = min(progress / self.decay_share, 1) if self.decay_share else 1
        if self.exploration == "softmax":
            temperature = self.first_temperature * (self.last_temperature / self.first_temperature) ** share
            return np.asarray((values / temperature + rng.gumbel(size=values.shape)).argmax(1))
        epsilon = self.first_epsilon + share * (self.last_epsilon - self.first_epsilon)
        # Ties are broken at random too, or a new table would always go the same way.
        allowed = (values == values.max(1, keepdims=True)) | (rng.random((len(values), 1)) < epsilon)
        return np.asarray((allowed + rng.random(values.shape)).argmax(1))
