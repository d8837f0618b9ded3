"""A camera's images that stay on disk until they are asked for."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from math import prod
from typing import Any, ClassVar

import numpy as np

from pipeline.common.arrays import Array

_BLOCK_BYTES = 2**25
_LEAST_SIDE = 16  # Pixels.


@dataclass(frozen=True)
class Frames:
    """Stands in for an array of bytes with one image in each row."""

    shape: tuple[int, ...]
    read: Callable[[int, int], Array]
    """The rows from a start up to a stop."""
    dtype: ClassVar = np.dtype(np.uint8)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: int | slice) -> Array:
        chosen = range(len(self))[rows]
        if isinstance(chosen, int):
            image: Array = self.read(chosen, chosen + 1)[0]
            return image
        return self.read(chosen.start, chosen.stop) if chosen else np.empty((0, *self.shape[1:]), np.uint8)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.asarray(self[:], dtype)


def first_rows(values: Any, count: int) -> Any:
    """Of an array, or of frames without reading them."""
    return replace(values, shape=(count, *values.shape[1:])) if isinstance(values, Frames) else values[:count]


def joined(first: Any, second: Any) -> Any:
    """The rows of one and then of the other, as frames if the first is."""
    if not isinstance(first, Frames):
        return np.concatenate([first, second])

    def read(start: int, stop: int) -> Array:
        return np.concatenate(
            [first[start:stop], second[max(start - len(first), 0) : max(stop - len(first), 0)]]
        )

    return Frames((len(first) + len(second), *first.shape[1:]), read)


def blocks(images: Any, most_rows: int = 4096) -> Iterator[slice]:
    """Ranges of rows that are small enough to hold."""
    size = min(max(_BLOCK_BYTES // prod(images.shape[1:]), 1), most_rows)
    return (slice(start, min(start + size, len(images))) for start in range(0, len(images), size))


def is_image(shape: tuple[int, ...], dtype: Any) -> bool:
    """Whether one observation is an image or a stack of them, in any order of axes."""
    return bool(dtype == np.uint8) and len(shape) > 1 and min(shape[height_axis(shape) :][:2]) >= _LEAST_SIDE


def height_axis(shape: tuple[int, ...]) -> int:
    """The axis of the height. That of the width follows, and the others are channels."""
    return max(range(len(shape) - 1), key=lambda axis: min(shape[axis : axis + 2]))
