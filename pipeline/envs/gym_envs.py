"""Make environments that do not run on the batched physics."""

import time
from contextlib import closing
from functools import partial
from statistics import median
from typing import Any, SupportsFloat

import gymnasium
import mujoco
from gymnasium.envs.registration import EnvSpec
from gymnasium.spaces import Discrete, Tuple
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from gymnasium.wrappers import TimeLimit

from pipeline.common.console import console
from pipeline.common.cores import available_cores
from pipeline.common.errors import InputError
from pipeline.data.task import Task
from pipeline.envs.registry import Env, TaskEntry
from pipeline.envs.robotics import register_robotics
from pipeline.envs.workers import ParallelVectorEnv, WorkerError

_LIMIT = "_max_episode_steps"  # Where TimeLimit keeps it.
_TOY_STEPS = 200  # For the toy-text tasks that have no time limit.
_SLOW_STEP = 3e-4  # s. Below this, sending a step's results costs about as much as the step.
_LEAST_SHARE = 2e-3  # s of work for each process in a step.
_MOST_PROCESSES = 8
_TIMED_STEPS = 9
_UNSTABLE = slice(int(mujoco.mjtWarning.mjWARN_BADQPOS), int(mujoco.mjtWarning.mjWARN_BADQACC) + 1)


_step_seconds: dict[str, float] = {}
_announced: set[str] = set()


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


def make_vector(task: Task, entry: TaskEntry, count: int, cores: int) -> SyncVectorEnv[Any, Any]:
    """Copies that reset only when told to. Slow ones step in up to `cores` (0: all) processes."""
    processes = min(task.processes or _useful_processes(task, entry, count, cores), count)
    if processes > 1:
        specs = [spec for spec in gymnasium.registry.values() if spec.id == task.id]
        try:
            envs = ParallelVectorEnv(partial(_make_in_worker, task, entry, specs), count, processes)
        except WorkerError as error:
            if task.processes:
                raise
            _announce(task, f"{task.id} steps in one process, since {error}")
        else:
            if not task.processes:
                _announce(
                    task, f"{task.id} is slow, so {processes} processes step it (task.processes=1: one)"
                )
            return envs
    return SyncVectorEnv([partial(make_env, task, entry)] * count, autoreset_mode=AutoresetMode.DISABLED)


def _useful_processes(task: Task, entry: TaskEntry, count: int, cores: int) -> int:
    most = 1 if count < 4 else min(cores or available_cores(), count // 2, _MOST_PROCESSES)
    if most == 1:
        return 1
    key = repr((task.id, task.kwargs))
    if key not in _step_seconds:
        _step_seconds[key] = _time_a_step(task, entry)
    seconds = _step_seconds[key]
    return 1 if seconds < _SLOW_STEP else max(min(most, int(count * seconds / _LEAST_SHARE)), 1)


def _time_a_step(task: Task, entry: TaskEntry) -> float:
    """On a copy of its own, so that timing changes no result. CPU time would miss a remote simulator's."""
    times = []
    with closing(make_env(task, entry)) as env:
        env.reset(seed=0)
        env.action_space.seed(0)
        for _ in range(_TIMED_STEPS):
            action = env.action_space.sample()
            started = time.perf_counter()
            _, _, terminated, truncated, _ = env.step(action)
            times.append(time.perf_counter() - started)
            if terminated or truncated:
                break
    return median(times)


def _announce(task: Task, note: str) -> None:
    if task.id not in _announced:
        _announced.add(task.id)
        console.print(f"Note: {note}")


def _make_in_worker(task: Task, entry: TaskEntry, specs: list[EnvSpec]) -> Env:
    """The user's script may have registered the environment, and a worker does not run it."""
    for spec in specs:
        gymnasium.registry.setdefault(spec.id, spec)
    return make_env(task, entry)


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
