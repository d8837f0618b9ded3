"""The parts of a scene that are not the robot's, by name."""

from collections.abc import Iterable

import mujoco
import numpy as np

from pipeline.common.errors import InputError
from pipeline.envs.robots.robot import Robot

FREE, BALL, SLIDE, HINGE = range(4)  # MuJoCo's joint types.


class Parts:
    def __init__(self, model: mujoco.MjModel, robot: Robot) -> None:
        self.model = model
        self.is_robot = model.body_rootid == model.body(robot.base).id
        """For each body."""
        ours = np.flatnonzero(~self.is_robot)[1:].tolist()
        self.bodies = {model.body(body).name or f"body{body}": body for body in ours}
        self.joints = {
            model.joint(joint).name: joint
            for joint in range(model.njnt)
            if model.jnt_bodyid[joint] in ours and model.jnt_type[joint] >= SLIDE and model.joint(joint).name
        }
        """The named hinges and slides."""
        self.sites = {
            model.site(site).name: site
            for site in range(model.nsite)
            if not self.is_robot[model.site_bodyid[site]] and model.site(site).name
        }

    def joints_of(self, body: int) -> range:
        return range(
            self.model.body_jntadr[body], self.model.body_jntadr[body] + self.model.body_jntnum[body]
        )

    def is_free(self, body: int) -> bool:
        return any(self.model.jnt_type[joint] == FREE for joint in self.joints_of(body))

    def is_placeable(self, body: int) -> bool:
        return self.is_free(body) or bool(self.model.body_mocapid[body] >= 0)

    def joint_range(self, key: str, name: str, span: tuple[float, float]) -> tuple[int, float, float]:
        """The address in `qpos`, and the range in MuJoCo's units. People write a hinge's in degrees."""
        joint = self.model.joint(self.joints[require(key, name, "hinge or slide joint", self.joints)])
        low, high = np.radians(span) if joint.type[0] == HINGE else span
        return int(joint.qposadr[0]), float(low), float(high)


def require(key: str, name: str, kind: str, choices: Iterable[str]) -> str:
    if name not in (listed := list(choices)):
        raise InputError(
            f"{key}: there is no {kind} {name!r}. The choices are: {', '.join(listed) or 'none'}"
        )
    return name
