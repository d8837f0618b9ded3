"""One attempt at a task."""

from dataclasses import dataclass, field

import numpy as np

from pipeline.arrays import Array, Obs
from pipeline.data.spaces import Spaces


@dataclass(frozen=True)
class Episode:
    """T actions, and the T + 1 observations around them."""

    obs: Obs
    actions: Array
    """As passed to the environment's `step`."""
    rewards: Array
    """The environment's own. For reports only: nothing learns from them."""
    terminated: bool = False
    """Whether the environment ended the episode, as opposed to time running out."""
    success: bool | None = None
    """None where the task has no such notion. In a demo file, False means: do not train on it."""
    seed: int | None = None
    source: str = "policy"
    states: Array | None = None
    """The simulator's whole state before each action."""
    driven: Array | None = None
    """In a correction, the steps at which the person had taken over from the policy."""
    outcome: str | None = None
    """"success" or the cause of failure, where the task names it."""
    measures: dict[str, float] = field(default_factory=dict)
    """The task's further figures at the last step."""

    def __len__(self) -> int:
        return len(self.actions)

    @property
    def verdict(self) -> str:
        """How it went, in a word or two."""
        if self.success is None:
            return f"return {self.rewards.sum():.1f}"
        return "success" if self.success else self.outcome or "unfinished"

    def fault(self, spaces: Spaces) -> str | None:
        """In words, why nothing could learn from this episode in these spaces."""
        steps = len(self)
        if steps == 0:
            return "has no steps"
        if self.rewards.shape != (steps,):
            return f"has rewards of shape {self.rewards.shape}, where {(steps,)} is expected"
        if not np.issubdtype(self.rewards.dtype, np.number):
            return "has rewards that are not numbers"
        if self.driven is not None and (self.driven.shape != (steps,) or self.driven.dtype != bool):
            return f"has a `driven` mask that is not {steps} booleans"
        if self.states is not None and (self.states.shape[:-1] != (steps,) or self.states.dtype.kind != "f"):
            return f"has states that are not {steps} rows of numbers"
        expected = {
            f"observation {key!r}": (self.obs[key], (steps + 1, *shape))
            for key, shape in spaces.obs_shapes.items()
        }
        for name, (values, shape) in (
            expected | {"actions": (self.actions, (steps, spaces.action_size))}
        ).items():
            if values.shape != shape:
                return f"has {name} of shape {values.shape}, where {shape} is expected"
            if values.dtype.kind not in "biuf" or not np.isfinite(values).all():
                return f"has values in {name} that are not finite numbers"
        return None
