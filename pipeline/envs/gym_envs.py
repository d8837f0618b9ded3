"""Make one environment that is not ours."""

from typing import Any, SupportsFloat

import gymnasium
import mujoco
from gymnasium.spaces import Discrete, Tuple
from gymnasium.wrappers import TimeLimit

from pipeline.common.errors import InputError
from pipeline.data.task import Task
from pipeline.envs.registry import Env, TaskEntry
from pipeline.envs.robotics import register_robotics

_LIMIT = "_max_episode_steps"  # Where TimeLimit keeps it.
_TOY_STEPS = 200  # For the toy-text tasks that have no time limit.
_UNSTABLE = slice(int(mujoco.mjtWarning.mjWARN_BADQPOS), int(mujoco.mjtWarning.mjWARN_BADQACC) + 1)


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


def make_env(task: Task, entry: TaskEntry) -> Env:
    """With the task's time limit, and watched for unstable physics."""
    try:
        env = (entry.make or registered_env)(task)
    except InputError:
        raise
    except Exception as error:  # The id and the arguments are the user's, and so may the environment be.
        raise InputError(f"cannot make task.id={task.id}: {error}") from error
    if not isinstance(env, gymnasium.Env):
        raise InputError(f"{task.id} gave {type(env).__name__}, which is not a gymnasium.Env")
    toy_steps = _TOY_STEPS if isinstance(env.observation_space, Discrete | Tuple) else None
    if horizon := task.horizon or time_limit(env) or entry.horizon or toy_steps:
        env = env if time_limit(env) else TimeLimit(env, horizon)
        env.set_wrapper_attr(_LIMIT, horizon)
    return BlowUpWatch(env) if isinstance(getattr(env.unwrapped, "data", None), mujoco.MjData) else env


def registered_env(task: Task) -> Env:
    if task.id not in gymnasium.registry or task.id.startswith("Fetch"):
        register_robotics()
    return gymnasium.make(task.id, max_episode_steps=task.horizon, disable_env_checker=True, **task.kwargs)


def time_limit(env: Env) -> int | None:
    return env.get_wrapper_attr(_LIMIT) if env.has_wrapper_attr(_LIMIT) else None
