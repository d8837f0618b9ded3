"""A user's scene on the batched physics."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import reduce
from pathlib import Path

import mujoco
import numpy as np

from pipeline.common.arrays import Array, Obs
from pipeline.common.console import console
from pipeline.common.errors import InputError
from pipeline.envs.arm import SUCCESS, UNFINISHED, ArmSimulation, quaternion
from pipeline.envs.robots.gripping import GripperBench
from pipeline.envs.robots.robot import HAND, TOOL
from pipeline.envs.tasks.scene import views
from pipeline.envs.tasks.scene.assembly import assemble, one_line
from pipeline.envs.tasks.scene.conditions import success_tests
from pipeline.envs.tasks.scene.config import Start, read_config
from pipeline.envs.tasks.scene.fingerprints import fingerprints
from pipeline.envs.tasks.scene.observations import ThingSensors
from pipeline.envs.tasks.scene.parts import Parts
from pipeline.envs.tasks.scene.reach import Reach
from pipeline.envs.tasks.scene.starts import Region, Starts, turned

_POSING_ROUNDS = 6
_TRIED_STARTS = 10
_warned: set[str] = set()


class SceneSimulation(ArmSimulation):
    """`file` is the scene's YAML. `success` judges one copy's observations, in place of its conditions.

    A task with rules of its own subclasses this, and extends `_extend`, `_sense` and `outcomes`.
    """

    physics_version = 1

    def __init__(
        self,
        count: int,
        threads: int = 1,
        variant: bool = False,
        file: str | os.PathLike[str] | None = None,
        success: Callable[[Obs], bool] | None = None,
    ) -> None:
        if not isinstance(file, str | os.PathLike):
            raise InputError("task=scene needs task.file=<the scene's YAML file>")
        if variant:
            raise InputError("a scene has no variant: copy its YAML file, and give that as task.file=")
        if success is not None and not callable(success):
            raise InputError("success must be a function of an observation")
        path = Path(file).expanduser()
        self.config, self._success = read_config(path), success
        try:
            self._build(path.parent, count, threads)
        except InputError as error:
            raise InputError(f"{path}: {error}") from error

    def outcomes(self) -> Array | None:
        if self._success:
            obs = self.observe()
            rows = ({key: values[row] for key, values in obs.items()} for row in range(len(self.qpos)))
            return np.where([_judge(self._success, row) for row in rows], SUCCESS, UNFINISHED)
        if not self._tests:
            return None
        return np.where(reduce(np.logical_and, [test() for test in self._tests]), SUCCESS, UNFINISHED)

    def fingerprints(self) -> dict[str, str]:
        return fingerprints(self.config, self._parts)

    def _extend(self, spec: mujoco.MjSpec) -> None:
        """Add to the model, which holds the scene and the robot."""

    def _build(self, folder: Path, count: int, threads: int) -> None:
        config, assembly = self.config, assemble(self.config, folder)
        if assembly.warning and assembly.warning not in _warned:
            _warned.add(assembly.warning)
            console.print(f"Note: {assembly.warning}")
        self._extend(assembly.spec)
        added_camera = views.add_video_camera(assembly.spec)
        try:
            model = assembly.spec.compile()
        except ValueError as error:
            raise InputError(one_line(error)) from error
        self._parts = Parts(model, assembly.robot)
        self._starts = Starts(config, self._parts)

        hand = config.start.get(TOOL, Start())
        if not isinstance(hand, Start) or hand.held:
            raise InputError("start.hand takes x, y, z and yaw")
        reach = Reach(model, assembly.robot)
        self._hand_region = Region.of(hand, reach.home_position, np.array(assembly.robot.start_half_extent))
        self._home_rotation = reach.home_rotation
        usual_rotation = turned(self._hand_region.middle[3]) @ reach.home_rotation
        if hand.ranges:
            reach.require(TOOL, self._hand_region, 0.005)
        for name, body in self._parts.bodies.items():
            if body in self._starts.regions:
                reach.require(name, self._starts.regions[body], reach.radius(body))
        robot = replace(assembly.robot, home=reach.posture(self._hand_region.middle[:3], usual_rotation))

        corners = [region.corners() for region in (self._hand_region, *self._starts.regions.values())]
        views.frame_workspace(model, np.concatenate(corners), 0.12 * robot.size, added_camera)
        self.cameras = views.observed_cameras(model, added_camera, usual_rotation, robot.size)
        super().__init__(model, robot, count, threads, config.actions == "joints")
        self._sensors = ThingSensors(self.batch, self._parts, config.unobserved, usual_rotation)
        self.things = self._sensors.bodies
        self._tests = success_tests(config, self._parts, self.batch)
        self._prepare_gripper()
        for seed in range(_TRIED_STARTS):  # So that a mistake shows now, and not hours into a run.
            self.reset(np.arange(1), [np.random.default_rng(seed)])

    def _prepare_gripper(self) -> None:
        """Find the joint positions with which the gripper starts, and the ends of its travel."""
        model, gripper, held = self.model, self.robot.gripper, self._starts.held
        self._start_qpos = model.qpos0.copy()
        self._start_qpos[self.controller.addresses] = self.robot.home
        self._grasp: tuple[Array, Array] | None = None
        self.starts_open = not held
        if not gripper:
            if held:
                raise InputError(f"start.{held[0]}: the robot has no gripper to hold it with")
            return
        bench, output = (
            GripperBench(model, self.robot),
            model.actuator_outadr[model.actuator(gripper.actuators[0]).id],
        )
        lengths = []
        for control in (gripper.closed, gripper.open):
            bench.move_freely(control)
            lengths.append(float(bench.data.actuator_length[output]))
        self._closed_length, self._travel = lengths[0], lengths[1] - lengths[0] or 1.0
        self._gripper_length = self.batch.bind("actuator_length")[:, output, None]
        if held:
            name, offset = held
            hand, body = bench.data.site(HAND), bench.data.body(name)
            if not bench.close_on(name, hand.xpos + offset):
                raise InputError(
                    f"start.{name}: it falls out of the gripper. Say where it is held with x, y and z"
                )
            into_hand = hand.xmat.reshape(3, 3).T
            self._grasp = into_hand @ (body.xpos - hand.xpos), into_hand @ body.xmat.reshape(3, 3)
            self._held_qpos = self.batch.joint(int(model.body(name).jntadr[0])).qpos
        robots = model.jnt_qposadr[self._parts.is_robot[model.jnt_bodyid]]
        self._start_qpos[robots] = bench.data.qpos[robots]

    def _place_arm(self, rows: Array, generators: Sequence[np.random.Generator]) -> None:
        drawn = np.array([self._hand_region.draw(rng) for rng in generators])
        self.qpos[rows] = self._start_qpos
        self.controller.reach_for(
            rows, drawn[:, :3], turned(drawn[:, 3]) @ self._home_rotation, _POSING_ROUNDS
        )

    def _place_objects(self, row: int, rng: np.random.Generator) -> None:
        if self._grasp:
            (offset, rotation), hand = self._grasp, self.hand_rot[row]
            self._held_qpos[row] = *self.hand_pos[row] + hand @ offset, *quaternion(hand @ rotation)
        self._starts.place(self.batch.state[row], rng)

    def _sense(self) -> Obs:
        own = {"joint_positions": self.qpos[:, self.controller.addresses]} if self.joint_actions else {}
        if self.robot.gripper:
            own["gripper_opening"] = (self._gripper_length - self._closed_length) / self._travel
        return own | self._sensors.read(self.hand_pos, self.hand_rot)


def _judge(success: Callable[[Obs], bool], obs: Obs) -> bool:
    try:
        return bool(success(obs))
    except Exception as error:  # The function is the user's.
        raise InputError(f"the success function raised {error!r}. It is given: {', '.join(obs)}") from error
