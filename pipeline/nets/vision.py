"""The vision encoder turns images into a few numbers, which other networks read as they do a sensor's."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from pipeline.common.arrays import Array, Obs
from pipeline.data.episode import Episode
from pipeline.data.frames import blocks
from pipeline.data.spaces import Spaces
from pipeline.data.trajectory import Trajectory
from pipeline.nets.convolution import ConvNet

_HIDDEN = 256
_IMAGES_AT_ONCE = 256


class VisionEncoder(nn.Module):
    """Its outputs are `scale` * sinh(what the layers give), which is most exact near zero."""

    mean: Tensor
    spread: Tensor
    scale: Tensor
    replaced: Tensor
    """The observed numbers for which it gives one relative to the scene."""

    def __init__(self, spaces: Spaces, outputs: int) -> None:
        super().__init__()
        self.cameras = [ConvNet(spaces.obs_shapes[key], keypoints=True) for key in spaces.images]
        self.convolutions = nn.ModuleList(self.cameras)
        inputs = spaces.obs_size + sum(camera.output_size for camera in self.cameras)
        self.hidden = nn.Sequential(
            nn.Linear(inputs, _HIDDEN), nn.SiLU(), nn.Linear(_HIDDEN, _HIDDEN), nn.SiLU()
        )
        self.last = nn.Linear(_HIDDEN, outputs)
        for name, size in (("mean", spaces.obs_size), ("spread", spaces.obs_size), ("scale", outputs)):
            self.register_buffer(name, torch.ones(size))
        self.register_buffer("replaced", torch.zeros(spaces.obs_size, dtype=torch.bool))
        self.eval()

    def compressed(self, state: Tensor, small: Sequence[Tensor]) -> Tensor:
        points = [3 * camera(images) for camera, images in zip(self.cameras, small, strict=True)]
        own = ((state - self.mean) / self.spread).clamp(-6, 6)
        outputs: Tensor = self.last(self.hidden(torch.cat([own, *points], 1)))
        return outputs

    def forward(self, state: Tensor, images: Sequence[Tensor]) -> Tensor:
        small = [camera.shrink(each) for camera, each in zip(self.cameras, images, strict=True)]
        return self.scale * self.compressed(state, small).clamp(-6, 6).sinh()

    @torch.no_grad()
    def encode(self, state: Array, obs: Obs, keys: Sequence[str]) -> Array:
        """For any number of rows, whose images may lie on disk."""

        def tensor(values: Any) -> Tensor:
            return torch.tensor(np.ascontiguousarray(values), device=self.mean.device)

        largest = max((obs[key] for key in keys), key=lambda images: np.prod(images.shape))
        parts = [
            self.forward(tensor(state[rows]), [tensor(obs[key][rows]) for key in keys]).cpu().numpy()
            for rows in blocks(largest, _IMAGES_AT_ONCE)
        ]
        return np.concatenate(parts)

    def keep_only(self, outputs: Tensor) -> None:
        self.last.weight = nn.Parameter(self.last.weight[outputs].detach())
        self.last.bias = nn.Parameter(self.last.bias[outputs].detach())
        self.scale = self.scale[outputs]


def numbers_of(obs: Obs, spaces: Spaces, vision: VisionEncoder | None) -> Array:
    """Rows of observations as the numbers that an encoder takes."""
    state = spaces.flatten(obs)
    return np.concatenate([state, vision.encode(state, obs, spaces.images)], 1) if vision else state


def trajectory_of(
    episode: Episode, spaces: Spaces, vision: VisionEncoder | None, with_images: bool = False
) -> Trajectory:
    """The episode in the numbers that an encoder takes."""
    return Trajectory.of(episode, spaces, numbers_of(episode.obs, spaces, vision), with_images)
