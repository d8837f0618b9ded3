"""The actor, the critics and the reward network."""

from abc import ABC, abstractmethod

import torch
from torch import Tensor, nn

from pipeline.nets.encoder import Encoder
from pipeline.nets.perceptron import Perceptron


class ObsNet(nn.Module, ABC):
    """Two hidden layers over an encoder. `head` takes features, so callers can encode once."""

    def __init__(self, encoder: Encoder, hidden: int, outputs: int) -> None:
        super().__init__()
        self.encoder, self.output_size = encoder, outputs
        self.body = Perceptron([encoder.feature_size, hidden, hidden, outputs])

    @property
    def device(self) -> torch.device:
        return self.encoder.mean.device

    def forward(self, obs: Tensor) -> Tensor:
        return self.head(self.encoder(obs))

    @abstractmethod
    def head(self, features: Tensor) -> Tensor: ...


class Actor(ObsNet):
    """Observations to actions in [-1, 1]."""

    def head(self, features: Tensor) -> Tensor:
        return self.body.forward(features).squeeze(0).tanh()


class RewardNet(ObsNet):
    """Observations to rewards between 0 and 1."""

    def __init__(self, encoder: Encoder, hidden: int) -> None:
        super().__init__(encoder, hidden, 1)

    def head(self, features: Tensor) -> Tensor:
        return self.logits(features).sigmoid()

    def logits(self, features: Tensor) -> Tensor:
        return self.body.forward(features).flatten()


class Critics(nn.Module):
    """Several Q networks with layer normalisation."""

    def __init__(self, feature_size: int, action_size: int, hidden: int, count: int) -> None:
        super().__init__()
        self.body = Perceptron([feature_size + action_size, hidden, hidden, 1], count, layer_norm=True)

    def forward(self, features: Tensor, action: Tensor, only_first: bool = False) -> Tensor:
        """Values of shape (critics, batch)."""
        return self.body.forward(torch.cat([features, action], 1), only_first).squeeze(2)
