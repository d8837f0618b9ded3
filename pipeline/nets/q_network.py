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
_BACKDROP_BATCHES = 50
_GREY, _UNIT, _LEAST_SPREAD = 128, 64, 16  # ConvNet reads the first as 0, and the second more as 1.


@dataclass(frozen=True)
class QDesign:
    dueling: bool
    noisy: bool
    quantiles: Quantiles
    centred: bool = False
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
        self.backdrops = nn.ModuleList(
            Backdrop(camera.small_shape) if design.centred else nn.Identity() for camera in self.cameras
        )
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
            views = zip(self.cameras, self.backdrops, images, strict=True)
            seen = (camera(backdrop(camera.shrink(each))) for camera, backdrop, each in views)
            features = torch.cat([features, *seen], 1)
        hidden = self.net(features)
        # Without normalisation, values run away on some seeds (Gallici et al., 2025).
        outputs: Tensor = self.last(self.activation(functional.layer_norm(hidden, hidden.shape[1:])))
        outputs = outputs.view(-1, self.output_size + self.design.dueling, self.design.quantiles)
        if not self.design.dueling:
            return outputs
        value, advantages = outputs[:, :1], outputs[:, 1:]
        return value + advantages - advantages.mean(1, keepdim=True)

    def note_backdrops(self, images: Sequence[Tensor]) -> None:
        for camera, backdrop, each in zip(self.cameras, self.backdrops, images, strict=True):
            if isinstance(backdrop, Backdrop) and backdrop.batches < _BACKDROP_BATCHES:
                backdrop.note(camera.shrink(each).float())


class Backdrop(nn.Module):
    """Takes away the mean image, and scales what is left to one size.

    In a game, a few moving pixels matter. The still ones would drown them in every layer's gradient.
    """

    mean: Tensor
    variance: Tensor
    batches: Tensor

    def __init__(self, shape: tuple[int, ...]) -> None:
        super().__init__()
        self.register_buffer("mean", torch.full(shape, float(_GREY)))
        self.register_buffer("variance", torch.tensor(float(_UNIT**2)))
        self.register_buffer("batches", torch.zeros(()))

    def note(self, small: Tensor) -> None:
        self.batches += 1
        self.mean.lerp_(small.mean(0), 1 / self.batches)
        self.variance.lerp_((small - self.mean).square().mean(), 1 / self.batches)

    def forward(self, small: Tensor) -> Tensor:
        gain = _UNIT / self.variance.sqrt().clamp(min=_LEAST_SPREAD)
        return torch.addcmul(_GREY - gain * self.mean, small.float(), gain)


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
