"""DQN's network, with the dueling, noisy and distributional variations of its last layer."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Literal, TypeAlias

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from pipeline.nets.convolution import ConvNet
from pipeline.nets.encoder import Encoder
from pipeline.nets.mlp import PolicyNet
from pipeline.nets.perceptron import Perceptron

Quantiles: TypeAlias = Annotated[int, Field(gt=0, le=200)]
_FIRST_NOISE = 0.5


@dataclass(frozen=True)
class QDesign:
    dueling: bool
    noisy: bool
    quantiles: Quantiles
    kind: Literal["q"] = "q"


class QNet(PolicyNet):
    def __init__(
        self,
        encoder: Encoder,
        hidden: int,
        choices: int,
        design: QDesign,
        pictures: Sequence[tuple[int, ...]] = (),
    ) -> None:
        super().__init__(encoder)
        self.design: QDesign = design
        self.output_size, self.reads_pictures = choices, bool(pictures)
        self.cameras = [ConvNet(shape, keypoints=False) for shape in pictures]
        self.convolutions = nn.ModuleList(self.cameras)
        self.body = Perceptron(
            [encoder.feature_size + sum(each.output_size for each in self.cameras), hidden, hidden],
            layer_norm=True,
        )
        outputs = (choices + design.dueling) * design.quantiles
        self.last = (NoisyLinear if design.noisy else nn.Linear)(hidden, outputs)

    def head(self, features: Tensor) -> Tensor:
        return self.quantiles(features, ()).mean(2)

    def plan(self, obs: Tensor, pictures: Sequence[Tensor]) -> Tensor:
        return self.quantiles(self.encoder(obs), pictures).mean(2)[:, None]

    def quantiles(self, features: Tensor, pictures: Sequence[Tensor]) -> Tensor:
        """Of each action's return: (batch, actions, quantiles). A single one is the mean."""
        if self.cameras:
            seen = (camera(camera.shrink(each)) for camera, each in zip(self.cameras, pictures, strict=True))
            features = torch.cat([features, *seen], 1)
        hidden = self.body.forward(features).squeeze(0)
        # Without normalisation, values run away on some seeds (Gallici et al., 2025).
        outputs: Tensor = self.last(functional.layer_norm(hidden, hidden.shape[1:]).relu())
        outputs = outputs.view(-1, self.output_size + self.design.dueling, self.design.quantiles)
        if not self.design.dueling:
            return outputs
        value, advantages = outputs[:, :1], outputs[:, 1:]
        return value + advantages - advantages.mean(1, keepdim=True)


class NoisyLinear(nn.Linear):
    """Factorised noise on the weights (Fortunato et al., 2018), new for each row, and only in training."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs)
        self.weight_spread = nn.Parameter(torch.full_like(self.weight, _FIRST_NOISE / inputs**0.5))
        self.bias_spread = nn.Parameter(torch.full_like(self.bias, _FIRST_NOISE / inputs**0.5))

    def forward(self, input: Tensor) -> Tensor:
        mean = super().forward(input)
        if not self.training:
            return mean
        before, after = (noise.sign() * noise.abs().sqrt() for noise in map(torch.randn_like, (input, mean)))
        return mean + after * functional.linear(input * before, self.weight_spread, self.bias_spread)
