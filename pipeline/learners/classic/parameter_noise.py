"""Exploration by parameter noise (Plappert et al., 2018), here on a linear term beside the actor."""

import torch
from torch import Tensor

from pipeline.common.arrays import Array
from pipeline.nets.models import Actor
from pipeline.nets.state import Stateful

_NOISY_EPISODES = 120


class ParameterNoise(Stateful):
    """logits = actor(x) + scale * x W / sqrt(features), with a standard normal W for each environment.

    Choices that are drawn afresh at every step cancel out, so they never find a goal that takes a sustained
    effort, such as swinging up. W stays for a whole episode, which so tries one consistent strategy.
    The scale falls to zero over the first episodes, and by the middle of the training at the latest.
    """

    checkpointed = "_weights", "_scale", "_episodes"

    def __init__(self, actor: Actor, scale: float) -> None:
        self._first_scale = self._scale = scale / actor.encoder.feature_size**0.5
        self._episodes = 0
        self._weights = torch.empty(0, actor.encoder.feature_size, actor.output_size, device=actor.device)

    def __call__(self, features: Tensor) -> Tensor:
        """From (time, environments, features) to (time, environments, outputs)."""
        if not self._scale:
            return features.new_zeros(*features.shape[:2], self._weights.shape[2])
        if not len(self._weights):
            self._weights = torch.randn(features.shape[1], *self._weights.shape[1:], device=features.device)
        noise: Tensor = self._scale * features.transpose(0, 1) @ self._weights
        return noise.transpose(0, 1)

    def advance(self, ended: Array, progress: float) -> None:
        """Between fragments. `ended` is (time, environments), and marks where episodes ended."""
        if self._scale:
            fresh = torch.as_tensor(ended, device=self._weights.device).any(0)[:, None, None]
            self._weights = torch.where(fresh, torch.randn_like(self._weights), self._weights)
            self._episodes += int(fresh.sum())
            self._scale = self._first_scale * max(1 - max(self._episodes / _NOISY_EPISODES, 2 * progress), 0)
