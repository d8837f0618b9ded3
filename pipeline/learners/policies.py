"""An actor as a policy: as it is, or exploring."""

import numpy as np
import torch

from pipeline.arrays import Array, Obs
from pipeline.data.spaces import Spaces
from pipeline.nets.frozen import FrozenPolicy
from pipeline.nets.mlp import Actor
from pipeline.rollout import Policy


class TrainedPolicy(Policy):
    """Acts exactly as the callable from `pipeline.load_policy` does."""

    def __init__(self, actor: Actor, spaces: Spaces) -> None:
        self._frozen = FrozenPolicy(actor, spaces)

    def act(self, obs: Obs) -> Array:
        return self._frozen(obs)


class ExploringPolicy(Policy):
    """The actor as it learns, plus time-correlated noise with its own level in each row."""

    def __init__(
        self, actor: Actor, spaces: Spaces, levels: Array, memory: float, rng: np.random.Generator
    ) -> None:
        self._actor, self._spaces, self._levels, self._memory, self._rng = (
            actor,
            spaces,
            levels[:, None],
            memory,
            rng,
        )
        self._noise = rng.normal(size=(len(levels), spaces.action_size))

    def act(self, obs: Obs) -> Array:
        fresh = self._rng.normal(size=self._noise.shape)
        self._noise = self._memory * self._noise + np.sqrt(1 - self._memory**2) * fresh
        with torch.no_grad():
            unit = (
                self._actor(torch.as_tensor(self._spaces.flatten(obs), device=self._actor.device))
                .cpu()
                .numpy()
            )
        return self._spaces.from_unit(np.clip(unit + self._levels * self._noise, -1, 1))
