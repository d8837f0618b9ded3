"""Trained networks as functions of NumPy observations."""

import copy
from typing import Any

import numpy as np
import torch

from pipeline.arrays import Array, Obs
from pipeline.data.spaces import Spaces, named_parts
from pipeline.nets.mlp import Actor, ObsNet, RewardNet


class _Frozen:
    def __init__(self, net: ObsNet, spaces: Spaces) -> None:
        # In double precision, an episode does not depend on how many others run beside it.
        self._net = copy.deepcopy(net).to("cpu", torch.float64)
        self.spaces = spaces

    def _run(self, observation: Any) -> torch.Tensor:
        """Keeps whatever leading axes the observation has."""
        obs: Obs = {key: np.asarray(part) for key, part in named_parts(observation).items()}
        leading = self.spaces.leading_axes(obs)
        with torch.no_grad():
            output = self._net.forward(torch.from_numpy(self.spaces.flatten(obs)).double())
        return output.reshape((*leading, *output.shape[1:]))


class FrozenPolicy(_Frozen):
    """From an environment's observation, or a batch of them, to its action."""

    def __init__(self, actor: Actor, spaces: Spaces) -> None:
        super().__init__(actor, spaces)

    def __call__(self, observation: Any) -> Array:
        actions = self.spaces.from_unit(self._run(observation).numpy())
        return actions.reshape(*actions.shape[:-1], *self.spaces.action_shape)

    def reset(self) -> None:
        """Call between episodes. This policy has no memory, so there is nothing to clear."""


class FrozenReward(_Frozen):
    """From an environment's observation, or a batch of them, to a score between 0 and 1."""

    def __init__(self, net: RewardNet, spaces: Spaces) -> None:
        super().__init__(net, spaces)

    def __call__(self, observation: Any) -> Array:
        score: Array = self._run(observation).numpy()[()]
        return score
