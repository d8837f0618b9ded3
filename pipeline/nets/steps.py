"""Steps as networks take them: encoded, and on their device."""

from typing import NamedTuple

from torch import Tensor

from pipeline.data.trajectory import Trajectory
from pipeline.nets.encoder import Encoder


class Steps(NamedTuple):
    """What a reward scores."""

    features: Tensor
    action: Tensor
    next_features: Tensor
    obs: Tensor
    next_obs: Tensor

    @classmethod
    def of(cls, trajectory: Trajectory, encoder: Encoder) -> "Steps":
        obs = encoder.mean.new_tensor(trajectory.obs)
        features = encoder.along(obs)
        return cls(features[:-1], features.new_tensor(trajectory.actions), features[1:], obs[:-1], obs[1:])

    def present(self) -> "Steps":
        """Without the features of earlier observations, which only a policy reads."""
        width = 2 * self.obs.shape[1]
        return self._replace(features=self.features[:, :width], next_features=self.next_features[:, :width])

    def standing_still(self) -> "Steps":
        return self._replace(next_features=self.features, next_obs=self.obs)


class Batch(NamedTuple):
    """What a learner updates from. The TD target is reward + discount * Q(next_features)."""

    features: Tensor
    action: Tensor
    reward: Tensor
    discount: Tensor
    next_features: Tensor
