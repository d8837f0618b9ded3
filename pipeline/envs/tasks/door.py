"""Unlatch and open a door with gymnasium-robotics' Adroit hand."""

from typing import Any, SupportsFloat

import gymnasium

from pipeline.data.task import Task
from pipeline.envs.registry import Env, TaskEntry, register_task


class SuccessAtAnyStep(gymnasium.Wrapper[Any, Any, Any, Any]):
    _succeeded = False

    def reset(self, **options: Any) -> tuple[Any, dict[str, Any]]:
        self._succeeded = False
        return self.env.reset(**options)

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        obs, reward, terminated, truncated, info = self.env.step(action)
        self._succeeded |= bool(info["success"])
        return obs, reward, terminated, truncated, info | {"is_success": self._succeeded}


def _make(task: Task) -> Env:
    from pipeline.envs.gym_envs import registered_env

    return SuccessAtAnyStep(registered_env(task))


register_task(TaskEntry(id="AdroitHand*", fixed_length=True))
register_task(
    TaskEntry(
        name="door",
        goal="Unlatch the door and swing it open with the five-fingered hand.",
        success="The door is wide open at any step of the episode.",
        fixed_length=True,
        make=_make,
    )
)
