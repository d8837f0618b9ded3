"""Where an arm can bring its hand."""

import mujoco
import numpy as np
from mujoco.batch import Batch

from pipeline.common.arrays import Array
from pipeline.common.errors import InputError
from pipeline.envs.controller import Controller
from pipeline.envs.robots.robot import HAND, Robot
from pipeline.envs.tasks.scene.starts import Region

_ROUNDS = 25
_ROWS = np.arange(8)  # One for each corner of a region.


class Reach:
    def __init__(self, model: mujoco.MjModel, robot: Robot) -> None:
        self._model, self._robot = model, robot
        self._batch = Batch(model, len(_ROWS), 1)
        self._controller, self._hand = Controller(self._batch, robot), self._batch.site(HAND).xpos
        self._data = data = mujoco.MjData(model)
        data.qpos[self._controller.addresses] = robot.home
        mujoco.mj_kinematics(model, data)
        self.home_position, self.home_rotation = data.site(HAND).xpos, data.site(HAND).xmat.reshape(3, 3)

    def radius(self, body: int) -> float:
        """How far from its origin a body can be touched, with all that it carries."""
        geoms = self._model.body_rootid[self._model.geom_bodyid] == body
        distances = np.linalg.norm(self._data.geom_xpos[geoms] - self._data.xpos[body], axis=1)
        return float(np.max(distances + self._model.geom_rbound[geoms], initial=0.01))

    def require(self, name: str, region: Region, tolerance: float) -> None:
        corners = region.corners()
        self._reach(_ROWS, corners, None)
        misses = np.linalg.norm(corners - self._hand, axis=1)
        if misses.max() > tolerance:
            wanted, nearest = (
                ", ".join(f"{x:.2f}" for x in each[misses.argmax()]) for each in (corners, self._hand)
            )
            raise InputError(
                f"start.{name}: ({wanted}) is out of reach. The hand gets as near as ({nearest})"
            )

    def posture(self, position: Array, rotation: Array) -> Array:
        """The joint positions that come nearest to a pose."""
        self._reach(_ROWS[:1], position[None], rotation[None])
        return np.array(self._batch.qpos[0, self._controller.addresses])

    def _reach(self, rows: Array, positions: Array, rotations: Array | None) -> None:
        self._batch.qpos[:, self._controller.addresses] = self._robot.home
        self._controller.reach_for(rows, positions, rotations, _ROUNDS)
        self._batch.forward(rows, mujoco.mjtStage.mjSTAGE_POS.value)
