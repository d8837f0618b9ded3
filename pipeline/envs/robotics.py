"""Make gymnasium-robotics' environments available, and working under MuJoCo 4."""

import contextlib
import functools
import io
from types import SimpleNamespace
from typing import Any

import gymnasium
import mujoco


@functools.cache
def register_robotics() -> None:
    with contextlib.redirect_stderr(io.StringIO()):  # It prints a notice about old versions.
        from gymnasium_robotics.utils import mujoco_utils

    # It tests `joint_type in (enum, enum)`, and a MuJoCo enum no longer equals a NumPy integer.
    joint_types = {name: int(value) for name, value in mujoco.mjtJoint.__members__.items()}
    mujoco_utils.mujoco = SimpleNamespace(**vars(mujoco) | {"mjtJoint": SimpleNamespace(**joint_types)})


def make_patched(task: str, **kwargs: Any) -> gymnasium.Env[Any, Any]:
    """The entry point in a Minari export, since gymnasium-robotics' own would skip the patch above."""
    register_robotics()
    return gymnasium.make(task, **kwargs).unwrapped
