"""What a task's observations and actions look like, as plain values that a file can hold."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np

from pipeline.arrays import Array, Obs

PLAIN_KEY = "state"
"""The key given to an observation that is a single array."""


@dataclass(frozen=True)
class Spaces:
    obs_shapes: dict[str, tuple[int, ...]]
    """In the order in which networks see them."""
    action_low: tuple[float, ...]
    action_high: tuple[float, ...]
    action_shape: tuple[int, ...] = (-1,)
    """As the environment takes an action. Everywhere else, actions are flat."""

    @property
    def obs_size(self) -> int:
        return sum(prod(shape) for shape in self.obs_shapes.values())

    @property
    def action_size(self) -> int:
        return len(self.action_low)

    def flatten(self, obs: Obs) -> Array:
        """Rows of observations as one float32 matrix."""
        columns = [obs[key].reshape(-1, prod(shape)) for key, shape in self.obs_shapes.items()]
        return np.concatenate(columns, 1, dtype=np.float32)

    def leading_axes(self, obs: Obs) -> tuple[int, ...]:
        """() for one observation, (n,) for n of them, and so on."""
        key, shape = next(iter(self.obs_shapes.items()))
        leading = obs[key].shape[: obs[key].ndim - len(shape)] if key in obs else ()
        for key, shape in self.obs_shapes.items():
            if key not in obs or obs[key].shape != (*leading, *shape):
                raise ValueError(f"the observation needs {key!r} of shape {shape}")
        return leading

    def to_unit(self, actions: Array) -> Array:
        """From the environment's bounds to [-1, 1], where networks work."""
        unit: Array = 2 * (actions - self.action_low) / np.subtract(self.action_high, self.action_low) - 1
        return unit.astype(np.float32)

    def from_unit(self, unit: Array) -> Array:
        actions: Array = self.action_low + (unit + 1) / 2 * np.subtract(self.action_high, self.action_low)
        return actions.astype(np.float32)

    def count_out_of_bounds(self, actions: Array) -> int:
        return int(((actions < self.action_low) | (actions > self.action_high)).any(1).sum())

    def difference(self, other: "Spaces") -> str | None:
        """In words, the first way in which `other` differs."""
        for key in self.obs_shapes | other.obs_shapes:
            mine, theirs = self.obs_shapes.get(key), other.obs_shapes.get(key)
            if mine != theirs:
                return f"observation {key!r} is {_in_words(theirs)}, but in the task it is {_in_words(mine)}"
        if self.action_size != other.action_size:
            return f"actions have {other.action_size} numbers, but the task's have {self.action_size}"
        if (self.action_low, self.action_high) != (other.action_low, other.action_high):
            return "the action bounds are not the task's"
        return None


def named_parts(observation: Any, prefix: str = "") -> dict[str, Any]:
    """The leaves of an observation (or of its space), with nested names joined by dots."""
    if isinstance(observation, Mapping):
        parts = dict(observation)
    elif isinstance(observation, tuple):
        parts = dict(enumerate(observation))
    else:
        return {prefix or PLAIN_KEY: observation}
    return {
        key: leaf
        for name, part in parts.items()
        for key, leaf in named_parts(part, f"{prefix}.{name}" if prefix else str(name)).items()
    }


def _in_words(shape: tuple[int, ...] | None) -> str:
    return "absent" if shape is None else f"of shape {shape}"
