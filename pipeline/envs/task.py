"""Make the environments of a task, ours or any of Gymnasium's."""

from dataclasses import dataclass
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Dict, Space, Tuple
from gymnasium.vector import AutoresetMode, SyncVectorEnv, VectorEnv

from pipeline.data.spaces import Spaces, named_parts
from pipeline.data.task import Task, TaskRecord
from pipeline.envs import ARM_TASKS
from pipeline.envs.arm import ArmSimulation
from pipeline.envs.interface import ArmVectorEnv
from pipeline.envs.robotics import register_robotics
from pipeline.errors import InputError


@dataclass(frozen=True)
class TaskEnvs:
    """Environments that reset only when told to, and what is known about them."""

    vector: VectorEnv[Any, Any, Any]
    record: TaskRecord
    horizon: int
    simulation: ArmSimulation | None
    """The physics of one of our own tasks."""


def make(task: Task, count: int, threads: int = 0) -> TaskEnvs:
    """`count` copies of the task. Ours step on `threads` threads (0: one for each core)."""
    if task.id in ARM_TASKS:
        if task.kwargs:
            raise InputError(f"{task.id} takes no task.kwargs")
        ours = ArmVectorEnv(
            ARM_TASKS[task.id], count, task.variant, task.horizon, threads, AutoresetMode.DISABLED
        )
        record = TaskRecord(
            task, _spaces(task, ours), ours.simulation.physics_version, ours.metadata["render_fps"]
        )
        return TaskEnvs(ours, record, ours.horizon, ours.simulation)
    if task.variant:
        raise InputError(f"{task.id} has no variant: task.variant is for plate and pour")
    theirs = SyncVectorEnv([lambda: _make_one(task)] * count, autoreset_mode=AutoresetMode.DISABLED)
    spec = theirs.envs[0].spec
    record = TaskRecord(task, _spaces(task, theirs), None, theirs.metadata.get("render_fps"))
    if not spec or not spec.max_episode_steps:
        raise InputError(f"{task.id} has no time limit: give one with task.horizon=<steps>")
    return TaskEnvs(theirs, record, spec.max_episode_steps, None)


def _make_one(task: Task) -> gymnasium.Env[Any, Any]:
    if task.id not in gymnasium.registry:
        register_robotics()
    try:
        return gymnasium.make(
            task.id, max_episode_steps=task.horizon, disable_env_checker=True, **task.kwargs
        )
    except Exception as error:  # The id and the arguments are the user's, and so may the environment be.
        raise InputError(f"cannot make task.id={task.id}: {error}") from error


def _spaces(task: Task, envs: VectorEnv[Any, Any, Any]) -> Spaces:
    actions = envs.single_action_space
    if not (isinstance(actions, Box) and actions.is_bounded() and np.issubdtype(actions.dtype, np.floating)):
        raise InputError(f"{task.id} has actions {actions}, and only bounded continuous ones are supported")
    shapes = named_parts(_shapes(task, envs.single_observation_space))
    return Spaces(
        {key: tuple(shape) for key, shape in shapes.items()},
        tuple(actions.low.ravel().tolist()),
        tuple(actions.high.ravel().tolist()),
        actions.shape,
    )


def _shapes(task: Task, space: Space[Any]) -> Any:
    """The space's nesting, with each array's shape as a list."""
    if isinstance(space, Dict):
        return {name: _shapes(task, part) for name, part in space.items()}
    if isinstance(space, Tuple):
        return tuple(_shapes(task, part) for part in space)
    if space.shape is None:
        raise InputError(f"{task.id} observes {space}, which is not an array of fixed size")
    return list(space.shape)
