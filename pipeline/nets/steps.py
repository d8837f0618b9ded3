"""Steps as networks take them: encoded, and on their device."""

from typing import NamedTuple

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
    earned: Tensor

    @classmethod
    def of(cls, trajectory: Trajectory, encoder: Encoder) -> "Steps":
        obs = encoder.mean.new_tensor(trajectory.obs)
        features = encoder.along(obs)
        earned = (
            obs.new_zeros(len(trajectory)) if trajectory.earned is None else obs.new_tensor(trajectory.earned)
        )
        return cls(features[:-1], obs.new_tensor(trajectory.actions), features[1:], obs[:-1], obs[1:], earned)

    def present(self) -> "Steps":
        """Without the features of earlier observations, which only a policy reads."""
        width = 2 * self.obs.shape[1]
        return self._replace(features=self.features[:, :width], next_features=self.next_features[:, :width])

    def standing_still(self) -> "Steps":
        return self._replace(next_features=self.features, next_obs=self.obs)


class Batch(NamedTuple):
    """What an off-policy learner updates from: windows of steps, each folded into one."""

    features: Tensor
    action: Tensor
    reward: Tensor
    discount: Tensor
    next_features: Tensor
    pictures: tuple[Tensor, ...] = ()
    next_pictures: tuple[Tensor, ...] = ()
    weights: Tensor | None = None
    """Under prioritised replay, what makes up for how often each was drawn."""
    rows: Array | None = None
    """And where each lies in the replay buffer."""

    def target(self, next_value: Tensor) -> Tensor:
        """The last axis is the batch's."""
        return torch.addcmul(self.reward, self.discount, next_value)  # `td_target`, in one call.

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
