"""DQN's network, with the dueling, noisy and distributional variations of its last layer."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Literal, TypeAlias

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from pipeline.data.spaces import Spaces
from pipeline.nets.convolution import ConvNet
from pipeline.nets.encoder import Encoder
from pipeline.nets.mlp import Architecture, activation_layer, mlp
from pipeline.nets.models import PolicyNet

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
        architecture: Architecture,
        choices: int,
        design: QDesign,
        images: Sequence[tuple[int, ...]] = (),
    ) -> None:
        super().__init__(encoder, architecture)
        self.design: QDesign = design
        self.output_size, self.reads_images = choices, bool(images)
        self.cameras = [ConvNet(shape, keypoints=False) for shape in images]
        self.convolutions = nn.ModuleList(self.cameras)
        inputs = encoder.feature_size + sum(camera.output_size for camera in self.cameras)
        hidden = architecture.hidden
        self.net = (
            architecture.module(inputs, hidden)
            if architecture.network
            else mlp([inputs, *[hidden] * architecture.depth], architecture.activation, layer_norm=True)
        )
        self.activation = activation_layer(architecture.activation)
        outputs = (choices + design.dueling) * design.quantiles
        self.last = (NoisyLinear if design.noisy else nn.Linear)(hidden, outputs)

    def head(self, features: Tensor) -> Tensor:
        return self.quantiles(features, ()).mean(2)

    def plan(self, obs: Tensor, images: Sequence[Tensor]) -> Tensor:
        return self.quantiles(self.encoder(obs), images).mean(2)[:, None]

    def quantiles(self, features: Tensor, images: Sequence[Tensor]) -> Tensor:
        """Of each action's return: (batch, actions, quantiles). A single one is the mean."""
        if self.cameras:
            seen = (camera(camera.shrink(each)) for camera, each in zip(self.cameras, images, strict=True))
            features = torch.cat([features, *seen], 1)
        hidden = self.net(features)
        # Without normalisation, values run away on some seeds (Gallici et al., 2025).
        outputs: Tensor = self.last(self.activation(functional.layer_norm(hidden, hidden.shape[1:])))
        outputs = outputs.view(-1, self.output_size + self.design.dueling, self.design.quantiles)
        if not self.design.dueling:
            return outputs
        value, advantages = outputs[:, :1], outputs[:, 1:]
        return value + advantages - advantages.mean(1, keepdim=True)


def raw_image_shapes(spaces: Spaces, encoder: Encoder) -> list[tuple[int, ...]]:
    """Of the images that a Q network reads by itself: all, unless the encoder does."""
    return [] if encoder.vision else [spaces.obs_shapes[key] for key in spaces.images]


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
