"""`state_dict()` and `load_state_dict()` for objects that are not modules, such as learners and rewards."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor

from pipeline.common.errors import InputError


class Stateful:
    """A class names in `checkpointed` the attributes that change in training. A subclass adds its own.

    Each is a tensor, an array, a NumPy generator, a plain value, a list or dict of tensors, arrays and plain
    values, or anything with `state_dict()`: a module, an optimiser, a scheduler or another `Stateful`.
    """

    checkpointed: ClassVar[tuple[str, ...]] = ()

    def state_dict(self) -> dict[str, Any]:
        """Like a module's, it shares its tensors with this object."""
        state = {name: _state_of(getattr(self, name)) for name in self._checkpointed_names()}
        for name, value in vars(self).items():
            if isinstance(value, torch.optim.Optimizer) and name not in state:
                raise InputError(
                    f"{type(self).__name__} could not be resumed: "
                    f"name {name!r}, and the networks that it trains, in the class's `checkpointed`"
                )
        return state

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        for name in self._checkpointed_names():
            current, saved = getattr(self, name), state[name]
            if hasattr(current, "load_state_dict"):
                current.load_state_dict(saved)
            elif isinstance(current, np.random.Generator):
                current.bit_generator.state = saved
            elif isinstance(current, Tensor) and current.shape == saved.shape:
                current.detach().copy_(saved)  # In place, as an optimiser may hold it.
            else:
                setattr(self, name, saved)

    def _checkpointed_names(self) -> list[str]:
        return [name for cls in reversed(type(self).__mro__) for name in vars(cls).get("checkpointed", ())]


def _state_of(value: Any) -> Any:
    if hasattr(value, "state_dict"):
        return value.state_dict()
    return value.bit_generator.state if isinstance(value, np.random.Generator) else value
