"""Short simulations that find where a gripper's joints come to rest: open, closed, or on an object."""

import copy
from dataclasses import dataclass

import mujoco
import numpy as np

from pipeline.common.arrays import Array
from pipeline.envs.robots.robot import Robot

_SECONDS = 0.8  # For each phase.
_MOST_SLIP = 0.01  # m


@dataclass
class GripperBench:
    """The arm holds its home posture, while the gripper moves."""

    model: mujoco.MjModel
    robot: Robot

    def __post_init__(self) -> None:
        self.model = copy.copy(self.model)
        self.data = mujoco.MjData(self.model)
        for name, position in zip(self.robot.joints, self.robot.home, strict=True):
            self.data.joint(name).qpos = self.data.actuator(name).ctrl = position

    def move_freely(self, control: float) -> None:
        """With nothing in the way."""
        self._run(
            control, mujoco.mjtDisableBit.mjDSBL_CONTACT.value | mujoco.mjtDisableBit.mjDSBL_GRAVITY.value
        )

    def close_on(self, body: str, position: Array) -> bool:
        """Put a free body between the open jaws, and close them. Says whether it then hangs there."""
        assert self.robot.gripper
        joint = self.data.joint(self.model.body(body).jntadr[0])
        joint.qpos[:3] = position
        self._run(self.robot.gripper.closed, mujoco.mjtDisableBit.mjDSBL_GRAVITY.value, still=joint.qvel)
        gripped = joint.qpos[:3].copy()
        self._run(self.robot.gripper.closed, 0)
        return bool(np.linalg.norm(joint.qpos[:3] - gripped) < _MOST_SLIP)

    def _run(self, control: float, disabled: int, still: Array | None = None) -> None:
        assert self.robot.gripper
        for name in self.robot.gripper.actuators:
            self.data.actuator(name).ctrl = control
        flags = self.model.opt.disableflags
        self.model.opt.disableflags = flags | disabled
        for _ in range(round(_SECONDS / self.model.opt.timestep)):
            mujoco.mj_step(self.model, self.data)
            if still is not None:
                still[:] = 0
        mujoco.mj_forward(self.model, self.data)
        self.model.opt.disableflags = flags
