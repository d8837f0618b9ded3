"""What a task's observations and actions look like, as plain values that a file can hold."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from math import isfinite, prod
from operator import le
from typing import Any, NamedTuple

import numpy as np

from pipeline.common.arrays import Array, Obs
from pipeline.common.errors import InputError
from pipeline.data.frames import is_image

PLAIN_KEY = "state"
"""The key given to an observation that is a single array."""
MOST_NUMBERS = 4096
"""In one observation that is not an image."""
GOAL_KEYS = "desired_goal", "achieved_goal"
"""Gymnasium's convention for tasks with a goal."""
_MOST_CHOICES, _MOST_IN_ALL = 256, 100_000
_MARGIN = 0.1  # Of the demos' range of an action, on either side.


class Target(NamedTuple):
    """A control that networks give as an offset: unit action = slope * x + intercept + reach * output."""

    control: int
    number: int
    """The place of x in a flattened observation."""
    slope: float
    intercept: float
    reach: float


@dataclass(frozen=True)
class Spaces:
    obs_shapes: dict[str, tuple[int, ...]]
    """In the order in which networks see them."""
    action_low: tuple[float, ...]
    action_high: tuple[float, ...]
    action_shape: tuple[int, ...] = (-1,)
    """As the environment takes an action. Everywhere else, actions are flat."""
    images: tuple[str, ...] = ()
    """The keys that are images."""
    choices: int = 0
    """If actions are discrete, how many there are. Networks take them one-hot."""
    categories: dict[str, int] = field(default_factory=dict)
    """The keys that are one of so many values, which networks take one-hot."""
    goal_gap: bool = False
    """Whether networks are also given the desired goal minus the achieved one."""
    origin: tuple[float, ...] = ()
    """If given, it is taken from each flattened observation, before that is rounded to single precision."""
    targets: tuple[Target, ...] = ()

    def __post_init__(self) -> None:
        """A file may claim anything."""
        shapes, low, high = self.obs_shapes, self.action_low, self.action_high
        sound = (
            shapes
            and all(min(shape, default=1) > 0 for shape in shapes.values())
            and 0 < len(low) == len(high)
            and all(map(le, low, high))
            and (
                self.action_shape == (-1,)
                or (prod(self.action_shape) == len(low) and -1 not in self.action_shape)
            )
            and all(key in shapes and is_image(shapes[key], np.uint8) for key in self.images)
            and all(shapes.get(key) == () and count > 0 for key, count in self.categories.items())
            and self.choices in (0, (len(low) == 1) * (high[0] - low[0] + 1))
            and not (self.goal_gap and shapes.get(GOAL_KEYS[0], 0) != shapes.get(GOAL_KEYS[1]))
            and len(self.origin) in (0, self.obs_size)
            and all(
                0 <= each.control < len(low) and 0 <= each.number < self.obs_size and each.reach > 0
                for each in self.targets
            )
        )
        if not sound:
            raise InputError("the observations or actions are empty, or are described wrongly")
        if (largest := max(self.obs_size, self.unit_size)) > _MOST_IN_ALL:
            raise InputError(f"{largest} numbers a step is past the limit of {_MOST_IN_ALL}, images aside")

    @property
    def widths(self) -> list[int]:
        """Of the parts of a flattened observation."""
        sizes = {key: prod(shape) for key, shape in self.obs_shapes.items() if key not in self.images}
        gap = [sizes[GOAL_KEYS[0]]] if self.goal_gap else []
        return [*(sizes | self.categories).values(), *gap]

    @property
    def one_hot(self) -> Array:
        """For each number of a flattened observation, whether it is part of a discrete key."""
        discrete = [key in self.categories for key in self.obs_shapes if key not in self.images]
        return np.repeat(np.array(discrete + [False] * self.goal_gap, bool), self.widths)

    @property
    def obs_size(self) -> int:
        return sum(self.widths)

    @property
    def action_size(self) -> int:
        return len(self.action_low)

    @property
    def unit_size(self) -> int:
        """Of an action as networks take it."""
        return self.choices or self.action_size

    @property
    def bounded(self) -> bool:
        return all(map(isfinite, self.action_low + self.action_high))

    def fitted_to(self, actions: Array) -> "Spaces":
        """With the bounds that are unknown or infinite set a little outside these actions."""
        if self.bounded:
            return self
        least, most = actions.min(0).astype(float), actions.max(0).astype(float)
        if actions.dtype.kind in "biu" and self.action_size == 1 and most[0] - least[0] < _MOST_CHOICES:
            return replace(
                self,
                action_low=(least.item(),),
                action_high=(most.item(),),
                action_shape=(),
                choices=int(most[0] - least[0]) + 1,
            )
        margin = np.maximum(_MARGIN * (most - least), 1e-3)
        low = np.where(np.isfinite(self.action_low), self.action_low, least - margin)
        high = np.where(np.isfinite(self.action_high), self.action_high, most + margin)
        return replace(self, action_low=tuple(low.tolist()), action_high=tuple(high.tolist()))

    def columns(self, obs: Mapping[str, Any], arange: Any = np.arange) -> list[Any]:
        """The parts of flattened rows of observations, as NumPy's arrays or as torch's."""
        parts = {
            key: obs[key].reshape(-1, prod(shape))
            for key, shape in self.obs_shapes.items()
            if key not in self.images
        }
        parts |= {key: parts[key] == arange(count) for key, count in self.categories.items()}
        return [*parts.values(), *([parts[GOAL_KEYS[0]] - parts[GOAL_KEYS[1]]] if self.goal_gap else [])]

    def flatten(self, obs: Obs, dtype: Any = np.float32) -> Array:
        """Rows of observations as one matrix, without the images."""
        if self.origin:
            return (np.concatenate(self.columns(obs), 1, dtype=float) - self.origin).astype(dtype)
        if columns := self.columns(obs):
            return np.concatenate(columns, 1, dtype=dtype)
        return np.empty((len(obs[self.images[0]]), 0), np.float32)

    def leading_axes(self, obs: Obs) -> tuple[int, ...]:
        """() for one observation, (n,) for n of them, and so on."""
        key, shape = next(iter(self.obs_shapes.items()))
        leading = obs[key].shape[: len(obs[key].shape) - len(shape)] if key in obs else ()
        for key, shape in self.obs_shapes.items():
            if key not in obs or obs[key].shape != (*leading, *shape):
                raise ValueError(f"the observation needs {key!r} of shape {shape}")
        return leading

    def to_unit(self, actions: Array, numbers: Array | None = None) -> Array:
        """From the environment's bounds to [-1, 1], where networks work, or to one-hot.

        Given the flattened observations, targets become offsets.
        """
        if self.choices:
            return np.float32(actions - self.action_low == np.arange(self.choices))  # type: ignore[return-value]
        width = np.maximum(np.subtract(self.action_high, self.action_low), 1e-30)
        unit: Array = 2 * (actions - self.action_low) / width - 1
        if numbers is not None:
            for control, number, slope, intercept, reach in self.targets:
                offset = (unit[:, control] - slope * numbers[:, number] - intercept) / reach
                unit[:, control] = offset.clip(-1, 1)
        return unit.astype(np.float32)

    def from_unit(self, unit: Array, numbers: Array | None = None) -> Array:
        if self.choices:
            chosen: Array = unit.argmax(-1, keepdims=True) + int(self.action_low[0])
            return chosen
        if self.targets and numbers is not None:
            unit = self.with_targets(unit.copy(), numbers)
        actions: Array = self.action_low + (unit + 1) / 2 * np.subtract(self.action_high, self.action_low)
        return actions.astype(np.float32)

    def with_targets(self, unit: Any, numbers: Any) -> Any:
        """Turns the offsets among rows of unit actions into targets, in place. For arrays or tensors."""
        for control, number, slope, intercept, reach in self.targets:
            unit[:, control] = (slope * numbers[:, number] + intercept + reach * unit[:, control]).clip(-1, 1)
        return unit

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
        bounds = zip(self.action_low + self.action_high, other.action_low + other.action_high, strict=True)
        if any(mine != theirs and isfinite(mine) and isfinite(theirs) for mine, theirs in bounds):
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
