"""Trained networks as functions of NumPy observations."""

import copy
from typing import Any, Generic, TypeVar

import numpy as np
import torch

from pipeline.common.arrays import Array, Obs
from pipeline.data.spaces import Spaces, named_parts
from pipeline.nets.convolution import ConvNet
from pipeline.nets.frame_stack import FrameStack, stacked_episode
from pipeline.nets.models import PolicyNet, RewardNet
from pipeline.nets.vision import VisionEncoder, numbers_of

Net = TypeVar("Net", PolicyNet, RewardNet)


class _Frozen(Generic[Net]):
    def __init__(self, net: Net, spaces: Spaces) -> None:
        # In double precision, an episode does not depend on how many others run beside it.
        self._net: Net = copy.deepcopy(net).to("cpu", torch.float64).eval()
        for module in self._net.modules():
            if isinstance(module, VisionEncoder | ConvNet):  # There it would be several times slower.
                module.float()
        self.spaces, self.vision = spaces, self._net.encoder.vision

    def _rows(self, observation: Any) -> tuple[tuple[int, ...], Obs, Array]:
        """The observation's leading axes, it with those as one, and the numbers that an encoder takes."""
        obs: Obs = {
            key: part if hasattr(part, "shape") else np.asarray(part)
            for key, part in named_parts(observation).items()
        }
        leading = self.spaces.leading_axes(obs)
        if len(leading) != 1:
            obs = {key: obs[key].reshape(-1, *shape) for key, shape in self.spaces.obs_shapes.items()}
        return leading, obs, numbers_of(obs, self.spaces, self.vision)


class FrozenPolicy(_Frozen[PolicyNet]):
    """From an environment's observation, or a batch of them, to its action."""

    def __init__(self, actor: PolicyNet, spaces: Spaces) -> None:
        super().__init__(actor, spaces)
        self._frames = FrameStack(actor.encoder.history)
        self._plans, self._taken = np.empty(0), np.empty(0, int)

    def __call__(self, observation: Any) -> Array:
        leading, obs, numbers = self._rows(observation)
        images = [torch.tensor(np.array(obs[key])) for key in self.spaces.images if self._net.reads_images]
        with torch.no_grad():
            plans = self._net.plan(torch.from_numpy(self._frames(numbers)).double(), images).numpy()
        unit = plans[:, 0] if plans.shape[1] == 1 else self._follow(plans)
        action: Array = self.spaces.from_unit(unit, numbers).reshape((*leading, *self.spaces.action_shape))[
            ()
        ]
        return action

    def along(self, obs: Obs) -> Array:
        """The flat action that it would take next at each of an episode's observations."""
        numbers = self._rows(obs)[2]
        stacked = stacked_episode(numbers, self._net.encoder.history)
        with torch.no_grad():
            unit = self._net.forward(torch.from_numpy(stacked).double()).numpy()
        return self.spaces.from_unit(unit, numbers)

    def reset(self, row: int | None = None) -> None:
        """Call between episodes, or for the one row of a batch whose episode has ended."""
        self._frames.reset(row)
        self._net.reset(row)
        self._taken[slice(None) if row is None else slice(row, row + 1)] = 0

    def _follow(self, plans: Array) -> Array:
        """A row takes up a new plan only when it has finished the last."""
        if len(plans) != len(self._taken):
            self._plans, self._taken = plans, np.zeros(len(plans), int)
        self._plans[self._taken == 0] = plans[self._taken == 0]
        unit: Array = self._plans[np.arange(len(plans)), self._taken]
        self._taken = (self._taken + 1) % plans.shape[1]
        return unit


class FrozenReward(_Frozen[RewardNet]):
    """From an environment's observation, or a batch of them, to a score between 0 and 1."""

    def __call__(self, observation: Any) -> Array:
        leading, _, numbers = self._rows(observation)
        with torch.no_grad():
            score: Array = self._net.forward(torch.from_numpy(numbers).double()).numpy().reshape(leading)[()]
        return score
