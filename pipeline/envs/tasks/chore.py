"""What the long tasks share: a hand that starts open and empty, and the observations of any scene."""

from collections.abc import Sequence

import mujoco
import numpy as np

from pipeline.common.arrays import Array, Obs
from pipeline.envs.robots.panda import FINGER_TRAVEL, HandSpheres
from pipeline.envs.robots.robot import Robot
from pipeline.envs.table import TableSimulation, empty_table, stop_creep
from pipeline.envs.tasks.scene.observations import ThingSensors
from pipeline.envs.tasks.scene.parts import Parts


def chore_table(camera: Sequence[float], looks_at: Sequence[float]) -> mujoco.MjSpec:
    """The empty table, with the videos' camera moved."""
    spec = empty_table()
    front, back = spec.camera("front"), np.subtract(camera, looks_at)
    right = np.cross((0, 0, 1), back)
    front.pos, front.alt.xyaxes = camera, np.r_[right, np.cross(back, right)]
    stop_creep(spec)
    # Long episodes need speed. The discrete integrator keeps contacts stiff at twice the time step.
    spec.option.timestep, spec.option.integrator = 0.01, mujoco.mjtIntegrator.mjINT_DISCRETE
    spec.option.ccd_tolerance = 1e-4  # m
    return spec


class ChoreSimulation(TableSimulation):
    """`unobserved` are patterns of the names of movable bodies that no sensor follows."""

    starts_open = True

    def __init__(
        self, model: mujoco.MjModel, robot: Robot, count: int, threads: int, unobserved: Sequence[str] = ()
    ) -> None:
        super().__init__(model, robot, count, threads)
        self.fingers = self.qpos[:, len(robot.joints) : len(robot.joints) + 2]
        self._hand = HandSpheres(self.batch)
        self._sensors = ThingSensors(self.batch, Parts(model, robot), unobserved, self.start_rotation)
        self.things = self._sensors.bodies

    def _place_arm(self, rows: Array, generators: Sequence[np.random.Generator]) -> None:
        super()._place_arm(rows, generators)
        self.fingers[rows] = FINGER_TRAVEL

    def _sense(self) -> Obs:
        opening = self.fingers.sum(1, keepdims=True) / (2 * FINGER_TRAVEL)
        return {"gripper_opening": opening} | self._sensors.read(self.hand_pos, self.hand_rot)
