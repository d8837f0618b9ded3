"""What some tasks add to a Gymnasium environment."""

from collections.abc import Callable
from typing import Any, SupportsFloat, TypeAlias

import gymnasium

from pipeline.data.task import Task

Env: TypeAlias = gymnasium.Env[Any, Any]
ENDLESS = (
    "PlatePlace",
    "Pour",
    "Fetch",
    "AdroitHand",
    "Pendulum",
    "HalfCheetah",
    "Swimmer",
    "Reacher",
    "Pusher",
)
"""Ids that start so are ended only by time, whatever a file's flags say."""


class SuccessAtAnyStep(gymnasium.Wrapper[Any, Any, Any, Any]):
    _succeeded = False

    def reset(self, **options: Any) -> tuple[Any, dict[str, Any]]:
        self._succeeded = False
        return self.env.reset(**options)

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        obs, reward, terminated, truncated, info = self.env.step(action)
        self._succeeded |= bool(info["success"])
        return obs, reward, terminated, truncated, info | {"is_success": self._succeeded}


def plain(task: Task) -> Env:
    return gymnasium.make(task.id, max_episode_steps=task.horizon, disable_env_checker=True, **task.kwargs)


MAKERS: dict[str, Callable[[Task], Env]] = {"door": lambda task: SuccessAtAnyStep(plain(task))}
"""By the task's name."""
