"""One attempt at a task."""

from dataclasses import dataclass, field, replace

import numpy as np

from pipeline.common.arrays import Array, Obs
from pipeline.data.frames import first_rows
from pipeline.data.spaces import Spaces

BLEW_UP = "simulation blew up"


@dataclass(frozen=True)
class Episode:
    """T actions, and the T + 1 observations around them. Some tools do not store the last one."""

    obs: Obs
    """Images from a file are `Frames`."""
    actions: Array
    """As passed to the environment's `step`."""
    rewards: Array
    """The environment's own. Neither cloning nor IRL learns from them."""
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
    extrinsic: Array | None = None
    """In training, each step's reward beside any learned one. No file holds it."""

    def __len__(self) -> int:
        return len(self.actions)

    @property
    def blew_up(self) -> bool:
        """MuJoCo starts again by itself when that happens, so the last step is not a real one."""
        return self.outcome == BLEW_UP

    @property
    def final_seen(self) -> bool:
        """Whether the observation after the last action is known."""
        return all(len(values) != len(self) for values in self.obs.values())

    def transitions(self) -> "Episode":
        """Without a last action whose result is not known."""
        if self.final_seen:
            return self
        columns = {
            name: getattr(self, name) for name in ("actions", "rewards", "states", "driven", "extrinsic")
        }
        shorter = {
            name: first_rows(rows, len(self) - 1) for name, rows in columns.items() if rows is not None
        }
        return replace(self, terminated=False, **shorter)

    @property
    def verdict(self) -> str:
        """How it went, in a word or two."""
        if self.success is None:
            return f"return {self.rewards.sum():.1f}"
        return "success" if self.success else self.outcome or "unfinished"

    @property
    def kept_despite(self) -> str | None:
        """The task's cause of failure, if the episode was labelled a success all the same."""
        return self.outcome if self.success and self.outcome != "success" else None

    @property
    def label(self) -> str:
        """How a demo file files it: "kept", "kept, but cracked" or "failed: cracked"."""
        if self.success is False:
            return f"failed: {self.outcome}" if self.outcome else "failed"
        return f"kept, but {self.kept_despite}" if self.kept_despite else "kept"

    def fault(self, spaces: Spaces) -> str | None:
        """In words, why nothing could learn from this episode in these spaces."""
        steps = len(self)
        if steps == 0:
            return "has no steps"
        if self.rewards.shape != (steps,):
            return f"has rewards of shape {self.rewards.shape}, where {(steps,)} is expected"
        if self.rewards.dtype.kind not in "biuf" or not np.isfinite(self.rewards).all():
            return "has rewards that are not numbers"
        if self.driven is not None and (self.driven.shape != (steps,) or self.driven.dtype != bool):
            return f"has a `driven` mask that is not {steps} booleans"
        if self.states is not None and (self.states.shape[:-1] != (steps,) or self.states.dtype.kind != "f"):
            return f"has states that are not {steps} rows of numbers"
        expected = {
            f"observation {key!r}": (self.obs[key], (steps + self.final_seen, *shape))
            for key, shape in spaces.obs_shapes.items()
        }
        for name, (values, shape) in (
            expected | {"actions": (self.actions, (steps, spaces.action_size))}
        ).items():
            if values.shape != shape:
                return f"has {name} of shape {values.shape}, where {shape} is expected"
            if values.dtype.kind not in "biuf" or (
                values.dtype.kind == "f" and not np.isfinite(values).all()
            ):
                return f"has values in {name} that are not finite numbers"
        if images := [key for key in spaces.images if self.obs[key].dtype != np.uint8]:
            return f"has images in {images[0]!r} that are not bytes"
        if spaces.choices and not spaces.to_unit(self.actions).any(1).all():
            return f"has actions that are not among the task's {spaces.choices} choices"
        return None
