"""The small convolutional network that reads one camera."""

from math import ceil, prod

import torch
from torch import Tensor, nn
from torch.nn import functional

from pipeline.data.frames import height_axis

_LONGEST_SIDE = 96  # Pixels. Larger images are shrunk by a whole factor.
_WIDTHS = 16, 32, 32
# Products in bfloat16 are three times as fast where the processor has them, and far slower elsewhere.
_HAS_BFLOAT16 = bool(torch.cpu.get_capabilities().get("avx512_bf16"))


class ConvNet(nn.Module):
    """With `keypoints`, a spatial softmax gives where each channel fires (Levine et al., 2016).

    That learns positions from few images. Without, it gives all of the last layer.
    A `coarse` one starts from patches that do not overlap, and trains over twice as fast. It takes
    each image's mean colour off, so that another table or lamp changes little.
    """

    def __init__(self, shape: tuple[int, ...], keypoints: bool, coarse: bool = False) -> None:
        super().__init__()
        self._axis, self._keypoints, self._coarse = height_axis(shape), keypoints, coarse
        self._sides = shape[self._axis : self._axis + 2]
        self._factor = min(ceil(max(self._sides) / _LONGEST_SIDE), *self._sides)
        channels = prod(shape) // prod(self._sides)
        self.small_shape = (channels, *(side // self._factor for side in self._sides))
        first, second, third = _WIDTHS
        self.layers = nn.Sequential(
            nn.Conv2d(channels, first, 4, 4) if coarse else nn.Conv2d(channels, first, 4, 2, 2),
            nn.ReLU(inplace=True),
            nn.Conv2d(first, second, 3, 2, 1),
            nn.ReLU(inplace=True),
            nn.Conv2d(second, third, 3, 1 if keypoints else 2, 1),
        )
        with torch.no_grad():
            self.output_size: int = self.forward(torch.zeros(1, *self.small_shape)).shape[1]

    def shrink(self, images: Tensor) -> Tensor:
        """From bytes in the environment's layout to bytes of `small_shape`."""
        sides = self._axis + 1, self._axis + 2
        order = [axis for axis in range(images.ndim) if axis not in sides]
        planes = images.permute(*order, *sides).reshape(-1, self.small_shape[0], *self._sides)
        if self._factor == 1:
            return planes
        return functional.avg_pool2d(planes.float(), self._factor).to(torch.uint8)

    def forward(self, small: Tensor) -> Tensor:
        with torch.autocast("cpu", enabled=self.training and _HAS_BFLOAT16):
            scaled = (
                small.contiguous(memory_format=torch.channels_last)
                .to(torch.float32, copy=True)
                .mul_(1 / 64)
                .sub_(2)
            )
            if self._coarse:
                scaled = scaled - scaled[:, :, ::4, ::4].mean((2, 3), keepdim=True)
            maps: Tensor = self.layers(scaled).float()
        if not self._keypoints:
            return maps.relu().flatten(1)
        rows, columns = (torch.linspace(-1, 1, side, device=maps.device) for side in maps.shape[2:])
        chances = maps.flatten(2).softmax(2).reshape(-1, *maps.shape[1:])
        return torch.cat([chances.sum(3) @ rows, chances.sum(2) @ columns], 1)


def randomly_shifted(small: Tensor, most: int) -> Tensor:
    """Each image moved by up to `most` pixels each way, with its edge repeated (Kostrikov et al., 2021)."""
    if not most:
        return small
    count, channels, height, width = small.shape
    rows, columns = (
        (torch.arange(side) + torch.randint(-most, most + 1, (count, 1))).clamp_(0, side - 1)
        for side in (height, width)
    )
    pixels = (torch.arange(count)[:, None, None] * height + rows[:, :, None]) * width + columns[:, None]
    moved = small.permute(0, 2, 3, 1).reshape(-1, channels).index_select(0, pixels.flatten().to(small.device))
    return moved.view(count, height, width, channels).permute(0, 3, 1, 2)
