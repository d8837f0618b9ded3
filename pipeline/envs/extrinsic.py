"""The extrinsic reward, which adds to any learned one in training: the task's own, and shaping terms."""

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from gymnasium.vector import VectorEnv, VectorWrapper
from pydantic import BaseModel, ConfigDict, NonNegativeInt

from pipeline.common.arrays import Array
from pipeline.common.errors import InputError
from pipeline.data.spaces import named_parts

VERDICTS = "is_success", "success"


class Term(BaseModel):
    """docs/reinforcement.md explains each."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)
    of: str | list[str]
    weight: float
    pays: Literal["level", "change", "movement", "potential"] = "level"
    index: NonNegativeInt | None = None

    @property
    def names(self) -> list[str]:
        return [self.of] if isinstance(self.of, str) else self.of

    def read(self, readings: dict[str, Any]) -> Array:
        """(environments, numbers)."""
        known = [
            name
            for name, values in readings.items()
            if np.asarray(values).dtype.kind in "biuf" and name[0] != "_"
        ]
        if not self.names or (set(self.names) - set(known)):
            raise InputError(f"a shaping term is of={self.of}, but this task reports {', '.join(known)}")
        numbers = np.column_stack(
            [np.reshape(readings[name], (len(readings[name]), -1)) for name in self.names]
        )
        if self.index is not None and self.index >= numbers.shape[1]:
            raise InputError(
                f"a shaping term has index={self.index}, but {self.of} has {numbers.shape[1]} numbers"
            )
        return np.array(numbers if self.index is None else numbers[:, [self.index]], float)

    def reward(self, before: Array, after: Array, onward: Array) -> Array:
        """`onward` is the discount, or 0 at termination, where a potential must vanish to be harmless."""
        if self.pays == "movement":
            return np.asarray(self.weight * np.linalg.norm(after - before, axis=1))
        then, now = (
            rows[:, 0] if rows.shape[1] == 1 else np.linalg.norm(rows, axis=1) for rows in (before, after)
        )
        return np.asarray(
            self.weight * {"level": now, "change": now - then, "potential": onward * now - then}[self.pays]
        )


@dataclass(frozen=True)
class ExtrinsicReward:
    terms: dict[str, Term] = field(default_factory=dict)
    task_scale: float = 0.0
    task_clip: float | None = None

    def __bool__(self) -> bool:
        return bool(self.terms or self.task_scale)

    def from_task(self, rewards: Array) -> Array:
        if not self.task_scale:
            return np.zeros(len(rewards))
        extrinsic: Array = self.task_scale * (
            rewards.clip(-self.task_clip, self.task_clip) if self.task_clip else rewards
        )
        return extrinsic


class WithExtrinsicReward(VectorWrapper[Any, Any, Any]):
    """Adds `info["extrinsic"]`, and leaves the reward as it is for reports."""

    def __init__(self, envs: VectorEnv[Any, Any, Any], extrinsic: ExtrinsicReward, discount: float) -> None:
        super().__init__(envs)
        self._extrinsic, self._discount = extrinsic, discount
        self._before: dict[str, Array] = {}

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        fresh = (options or {}).get("reset_mask", np.ones(self.num_envs, bool))
        obs, info = self.env.reset(seed=seed, options=options)
        readings = info | named_parts(obs)
        for name, term in self._extrinsic.terms.items():
            # Many environments report some things only after a step.
            now = term.read(readings) if term.pays != "level" else np.zeros((self.num_envs, 1))
            self._before[name] = np.where(fresh[:, None], now, self._before.get(name, now))
        return obs, info

    def step(self, actions: Any) -> tuple[Any, Array, Array, Array, dict[str, Any]]:
        obs, rewards, terminated, truncated, info = self.env.step(actions)
        extrinsic = self._extrinsic.from_task(rewards)
        for name, term in self._extrinsic.terms.items():
            after = term.read(info | named_parts(obs))
            extrinsic = extrinsic + term.reward(self._before[name], after, self._discount * ~terminated)
            self._before[name] = after
        return obs, rewards, terminated, truncated, info | {"extrinsic": extrinsic}
