"""What a person holds to drive the hand."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from typing import Annotated, ClassVar, TypeAlias

import numpy as np
from pydantic import Field

from pipeline.common.arrays import Array

DeadZone: TypeAlias = Annotated[float, Field(ge=0, lt=1)]
Legend: TypeAlias = tuple[tuple[str, str], ...]
"""Controls, each with what it does."""


@dataclass(frozen=True)
class Posture:
    """Of a leader arm."""

    joints: Array
    in_radians: bool
    """Or else from -1 to 1 over each joint's range."""
    grip: float
    """From -1 (closed) to 1."""


@dataclass(frozen=True)
class Reading:
    twist: Array = field(default_factory=lambda: np.zeros(6))
    """Deflection in [-1, 1] along the world's x, y and z, then about them."""
    keys: frozenset[str] = frozenset()
    """The keys that the held buttons stand for."""
    fault: str | None = None
    """In words, why the device cannot be read."""
    posture: Posture | None = None


Reader: TypeAlias = Callable[[], Reading]


class Device(ABC):
    """The window's keys work beside any device."""

    source: ClassVar[str]
    legend: ClassVar[Legend] = ()
    moves_joints: ClassVar[bool] = False
    """Whether it gives a `posture` in place of a twist."""
    keys: Sequence[str | None] | None = None
    """The user's own keys for each action number."""

    @abstractmethod
    def connect(self) -> AbstractContextManager[Reader]:
        """Open the device, or raise InputError."""


@dataclass(frozen=True)
class Keyboard(Device):
    keys: list[str | None] | None = None

    source = "keyboard"

    def connect(self) -> AbstractContextManager[Reader]:
        return nullcontext(Reading)


def past_dead_zone(deflection: Array, dead_zone: float) -> Array:
    """Zero near rest, where no stick centres exactly, and rising from there to 1 without a jump."""
    beyond: Array = np.sign(deflection) * np.clip((np.abs(deflection) - dead_zone) / (1 - dead_zone), 0, 1)
    return beyond
