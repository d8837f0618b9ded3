"""The actor, the critics and the reward network."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from pipeline.nets.encoder import Encoder


class ObsNet(nn.Module):
    """Two hidden layers over an encoder. `head` takes features, so callers can encode once."""

    def __init__(self, encoder: Encoder, hidden: int, outputs: int, squash: nn.Module) -> None:
        super().__init__()
        self.encoder = encoder
        self.head = nn.Sequential(
            nn.Linear(encoder.feature_size, hidden),
            nn.ReLU(inplace=True),
            nn.Linear(hidden, hidden),
            nn.ReLU(inplace=True),
            nn.Linear(hidden, outputs),
            squash,
        )

    @property
    def device(self) -> torch.device:
        return self.encoder.mean.device

    def forward(self, obs: Tensor) -> Tensor:
        output: Tensor = self.head(self.encoder(obs))
        return output

    def feature_use(self) -> Tensor:
        """The group lasso on the first layer. As a penalty, it makes the network ignore features.

        With 20 demos, a network that reads everything tells them apart by where the target stood.
        """
        use: Tensor = torch.linalg.vector_norm(self.head[0].weight, dim=0).sum()
        return use


class Actor(ObsNet):
    """Observations to actions in [-1, 1]."""

    def __init__(self, encoder: Encoder, hidden: int, action_size: int) -> None:
        super().__init__(encoder, hidden, action_size, nn.Tanh())


class RewardNet(ObsNet):
    """Observations to logits, whose sigmoid is the reward."""

    def __init__(self, encoder: Encoder, hidden: int) -> None:
        super().__init__(encoder, hidden, 1, nn.Flatten(-2))


class Critics(nn.Module):
    """Several Q networks with layer normalisation, computed as one batched product."""

    def __init__(self, feature_size: int, action_size: int, hidden: int, count: int) -> None:
        super().__init__()
        shapes = list(pairwise([feature_size + action_size, hidden, hidden, 1]))
        self.weights = nn.ParameterList(
            torch.empty(count, *shape).uniform_(-1, 1) / shape[0] ** 0.5 for shape in shapes
        )
        self.biases = nn.ParameterList(torch.zeros(count, 1, shape[1]) for shape in shapes)
        self._layers = list(zip(self.weights, self.biases, strict=True))  # Faster to walk.

    def forward(self, features: Tensor, action: Tensor, first_only: bool = False) -> Tensor:
        """Values of shape (critics, batch)."""
        layers = [(weight[:1], bias[:1]) for weight, bias in self._layers] if first_only else self._layers
        x = torch.cat([features, action], 1).expand(len(layers[0][0]), -1, -1)
        for weight, bias in layers[:-1]:
            x = functional.layer_norm(torch.baddbmm(bias, x, weight), weight.shape[-1:]).relu_()
        weight, bias = layers[-1]
        return torch.baddbmm(bias, x, weight)[..., 0]
