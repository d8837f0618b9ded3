"""Make the environments of a task, ours or any of Gymnasium's."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pkgutil import resolve_name
from typing import Any

import gymnasium
import mujoco
import numpy as np
from gymnasium.envs.registration import EnvSpec
from gymnasium.vector import AutoresetMode, VectorEnv

from pipeline.common.arrays import Obs
from pipeline.common.errors import InputError
from pipeline.data.spaces import Spaces, named_parts
from pipeline.data.task import NO_TASK, Task, TaskRecord
from pipeline.envs.arm import ArmSimulation
from pipeline.envs.faulty_arm import FaultyArm
from pipeline.envs.gym_envs import make_vector, time_limit
from pipeline.envs.interface import ArmVectorEnv
from pipeline.envs.registry import TaskEntry, load_entry
from pipeline.envs.spaces import describe

_log = logging.getLogger("mujoco")


@dataclass(frozen=True)
class TaskEnvs:
    """Environments that reset only when told to, and what is known about them."""

    vector: VectorEnv[Any, Any, Any]
    record: TaskRecord
    horizon: int
    simulation: ArmSimulation | None
    """The physics of one of our own tasks."""
    entry: TaskEntry

    @property
    def unwrapped(self) -> Any:
        """The first environment, if it is one of Gymnasium's."""
        return None if self.simulation else self.vector.unwrapped.envs[0].unwrapped  # type: ignore[attr-defined]

    @property
    def arm(self) -> FaultyArm:
        """Of one of our own tasks: its readings, whether or not it gives images, and its delays."""
        assert isinstance(self.vector, ArmVectorEnv)
        return self.vector.arm

    def starts(self, seeds: Iterable[int]) -> Obs:
        """First observations, which cost no steps."""
        rows = [named_parts(self.vector.reset(seed=seed)[0]) for seed in seeds]
        return {key: np.concatenate([row[key] for row in rows]) for key in rows[0]}


def make(task: Task, count: int, threads: int = 0) -> TaskEnvs:
    """`count` copies of the task. They step on up to `threads` cores (0: all)."""
    mujoco.set_mju_user_warning(_log.warning)  # Or it leaves MUJOCO_LOG.TXT in the working folder.
    if task.id == NO_TASK.id:
        raise InputError(
            "task=none has no simulator, so it can only be inspected, cloned (stage=bc) and exported. "
            "To name one, use task=gym task.id="
        )
    entry = load_entry(task)
    if entry.simulation:
        if unknown := [name for name in task.kwargs if name not in entry.kwargs]:
            raise InputError(f"{task.id} takes no task.kwargs.{unknown[0]}")
        if not task.cameras and (idle := task.options.keys() & {"renderer", "image_size"}):
            raise InputError(f"task.{min(idle)} needs task.cameras=true")
        judge = {"success": _success_function(task.success)} if task.success else {}
        ours = ArmVectorEnv(
            str(entry.id),
            count,
            task.variant,
            task.horizon or entry.horizon,
            threads,
            AutoresetMode.DISABLED,
            task.cameras,
            task.renderer,
            task.image_size,
            task.faults,
            **task.kwargs | judge,
        )
        record = TaskRecord(
            task,
            _spaces(task, ours),
            ours.simulation.physics_version,
            ours.metadata["render_fps"],
            ours.simulation.fingerprints(),
        )
        return TaskEnvs(ours, record, ours.horizon, ours.simulation, entry)
    for option in task.options:
        setting = "randomize" if option == "faults" else f"task.{option}"
        raise InputError(f"{task.id} has no {option}: {setting} is for the arm's tasks and for scenes")
    theirs = make_vector(task, entry, count, threads)
    horizon = time_limit(theirs.envs[0])
    record = TaskRecord(task, _spaces(task, theirs), None, theirs.metadata.get("render_fps"))
    if not horizon:
        raise InputError(f"{task.id} has no time limit: give one with task.horizon=<steps>")
    return TaskEnvs(theirs, record, horizon, None, entry)


def without_cameras(task: Task) -> Task:
    """The same task with readings of the objects."""
    return replace(task, cameras=False, renderer=Task.renderer, image_size=Task.image_size)


def registered_spec(task: Task) -> EnvSpec:
    """From which Gymnasium makes the task's environment, without what a preset wraps around it."""
    horizon = make(task, 1).horizon
    registered = gymnasium.spec(task.id)
    spec = replace(
        registered, max_episode_steps=horizon, kwargs=registered.kwargs | task.kwargs | task.options
    )
    if str(spec.entry_point).startswith("gymnasium_robotics."):
        kwargs = spec.kwargs | {"task": task.id}
        return replace(spec, entry_point="pipeline.envs.robotics:make_patched", kwargs=kwargs)
    return spec


def _success_function(name: str) -> Any:
    try:
        return resolve_name(name)
    except Exception as error:  # The module is the user's.
        raise InputError(f"task.success={name} cannot be loaded as module:function: {error}") from error


def _spaces(task: Task, envs: VectorEnv[Any, Any, Any]) -> Spaces:
    return describe(task.id, envs.single_observation_space, envs.single_action_space)
