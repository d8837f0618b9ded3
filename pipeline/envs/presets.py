"""What some tasks add to a Gymnasium environment."""

from collections.abc import Callable
from typing import Any, SupportsFloat, TypeAlias

import gymnasium
import mujoco
from gymnasium.spaces import Discrete, Tuple
from gymnasium.wrappers import TimeLimit

from pipeline.data.task import Task
from pipeline.envs import games

Env: TypeAlias = gymnasium.Env[Any, Any]
ENDLESS = "PlatePlace", "Pour", "Fetch", "AdroitHand"
"""Ids that start so are ended only by time, whatever a file's flags say."""
_TOY_STEPS = 200  # For the toy-text tasks that have no time limit.
_UNSTABLE = slice(int(mujoco.mjtWarning.mjWARN_BADQPOS), int(mujoco.mjtWarning.mjWARN_BADQACC) + 1)


class SuccessAtAnyStep(gymnasium.Wrapper[Any, Any, Any, Any]):
    _succeeded = False

    def reset(self, **options: Any) -> tuple[Any, dict[str, Any]]:
        self._succeeded = False
        return self.env.reset(**options)

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        obs, reward, terminated, truncated, info = self.env.step(action)
        self._succeeded |= bool(info["success"])
        return obs, reward, terminated, truncated, info | {"is_success": self._succeeded}


class BlowUpWatch(gymnasium.Wrapper[Any, Any, Any, Any]):
    """When a simulation turns unstable, MuJoCo counts a warning and starts it again without a word."""

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        counts = self.unwrapped.data.warning.number  # type: ignore[attr-defined]
        counts[_UNSTABLE] = 0
        obs, reward, terminated, truncated, info = self.env.step(action)
        return (
            obs,
            reward,
            terminated,
            truncated,
            info | {"blew_up": True} if counts[_UNSTABLE].any() else info,
        )


def plain(task: Task) -> Env:
    env = gymnasium.make(task.id, max_episode_steps=task.horizon, disable_env_checker=True, **task.kwargs)
    if not env.spec.max_episode_steps and isinstance(env.observation_space, Discrete | Tuple):  # type: ignore[union-attr]
        env = TimeLimit(env, _TOY_STEPS)
    return BlowUpWatch(env) if isinstance(getattr(env.unwrapped, "data", None), mujoco.MjData) else env


GAMES: dict[str, Callable[[Task], Env]] = {"atari": games.atari, "doom": games.doom}
MAKERS = GAMES | {"door": lambda task: SuccessAtAnyStep(plain(task))}
"""By the task's name."""
