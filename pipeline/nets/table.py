"""Action values in a table, over states that are discrete or are cut into bins."""

from dataclasses import dataclass
from math import prod
from typing import Annotated, Any, Literal, TypeAlias

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from pipeline.common.arrays import Array
from pipeline.data.spaces import Spaces
from pipeline.nets.encoder import Encoder
from pipeline.nets.models import PolicyNet

Bins: TypeAlias = Annotated[int, Field(gt=1, le=100)]
MOST_STATES = 1_000_000
_EDGE = 1.5  # The outer edges of the bins, in deviations of a random policy's observations.
_NEVER = 1e30


@dataclass(frozen=True)
class TableDesign:
    bins: Bins
    kind: Literal["table"] = "table"


def digits(spaces: Spaces, bins: int) -> list[int]:
    """How many values each discrete key, and each other observed number, can take."""
    discrete = spaces.one_hot[np.cumsum(spaces.widths, dtype=int) - 1]
    return [
        count
        for width, is_one in zip(spaces.widths, discrete, strict=True)
        for count in ([width] if is_one else [bins] * width)
    ]


class Table(PolicyNet):
    """A state's number is the sum, over observed numbers, of a stride times the edges that it lies above."""

    edges: Tensor
    strides: Tensor
    values: Tensor

    def __init__(self, spaces: Spaces, design: TableDesign, sample: Array | None = None) -> None:
        super().__init__(Encoder(spaces.obs_size), None)
        self.design = design
        one_hot, counts = spaces.one_hot, digits(spaces, design.bins)
        if prod(counts) > MOST_STATES:
            raise ValueError("too many states")
        strides: list[int] = []
        for count, stride in zip(counts, np.cumprod([1, *counts]).tolist(), strict=False):
            strides += range(0, count * stride, stride) if one_hot[len(strides)] else [stride]
        spread = np.ones(len(strides)) if sample is None else sample.std(0)
        centre = np.zeros(len(strides)) if sample is None else sample.mean(0)
        edges = centre[:, None] + spread[:, None] * np.linspace(-_EDGE, _EDGE, design.bins + 1)[1:-1]
        edges[one_hot] = [0.5] + [_NEVER] * (design.bins - 2)
        self.register_buffer("edges", torch.tensor(edges))
        self.register_buffer("strides", torch.tensor(strides))
        self.register_buffer("values", torch.zeros(prod(counts), spaces.choices, dtype=torch.float64))

    def forward(self, obs: Tensor) -> Tensor:
        return self.head(obs)

    def head(self, features: Tensor) -> Tensor:
        """Takes the observed numbers as they are."""
        return self.values[_numbered(features, self.edges, self.strides)]

    def states(self, obs: Array) -> Array:
        return np.asarray(_numbered(obs, self.edges.numpy(), self.strides.numpy()))


def _numbered(obs: Any, edges: Any, strides: Any) -> Any:
    return ((obs[:, :, None] > edges).sum(2) * strides).sum(1)
