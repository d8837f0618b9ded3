"""Steps as networks take them: encoded, and on their device."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from pipeline.common.arrays import Array
from pipeline.data.trajectory import Trajectory
from pipeline.nets.encoder import Encoder


class Steps(NamedTuple):
    """What a reward scores."""

    features: Tensor
    action: Tensor
    next_features: Tensor
    obs: Tensor
    next_obs: Tensor
    extrinsic: Tensor
    """What the environment's reward and the user's shaping terms add. In IRL, the terms alone."""

    @classmethod
    def of(cls, trajectory: Trajectory, encoder: Encoder) -> "Steps":
        obs, features = encoder.tensor(trajectory.obs), encoder.along(trajectory.obs)
        extrinsic = np.zeros(len(trajectory)) if trajectory.extrinsic is None else trajectory.extrinsic
        action = encoder.tensor(trajectory.actions)
        return cls(features[:-1], action, features[1:], obs[:-1], obs[1:], encoder.tensor(extrinsic))

    def present(self, encoder: Encoder) -> "Steps":
        """Without the features of earlier observations, which only a policy reads."""
        width = encoder.frame_size
        return self._replace(features=self.features[:, :width], next_features=self.next_features[:, :width])

    def standing_still(self) -> "Steps":
        return self._replace(next_features=self.features, next_obs=self.obs)


class Batch(NamedTuple):
    """What an off-policy learner updates from: windows of steps, each folded into one."""

    features: Tensor
    action: Tensor
    reward: Tensor
    """The discounted sum over the window."""
    discount: Tensor
    """gamma^n for a window of n steps, or 0 if the episode terminated in it."""
    next_features: Tensor
    images: tuple[Tensor, ...] = ()
    next_images: tuple[Tensor, ...] = ()
    weights: Tensor | None = None
    """Under prioritised replay, what makes up for how often each was drawn."""
    rows: Array | None = None
    """And where each lies in the replay buffer."""

    def target(self, next_value: Tensor) -> Tensor:
        """The TD target, reward + discount * next_value. The last axis is the batch's."""
        return torch.addcmul(self.reward, self.discount, next_value)

    def mean(self, losses: Tensor) -> Tensor:
        return (losses if self.weights is None else losses * self.weights).mean()


class Fragment(NamedTuple):
    """What an on-policy learner updates from. Arrays are (time, environments), and tensors are flat."""

    steps: Steps
    drawn: Tensor
    """The actions before they were clipped to their bounds."""
    terminated: Array
    ended: Array
    usable: Array
