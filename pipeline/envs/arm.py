"""A batch of Pandas under end-effector control: what every task here is built on."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar

import mujoco
import numpy as np
from mujoco.batch import Batch

from pipeline.common.arrays import Array, Obs
from pipeline.envs import scene
from pipeline.envs.actions import MAX_SHIFT, MAX_TURN
from pipeline.envs.cameras import Camera

CONTROL_PERIOD = 0.1  # s
START_HALF_EXTENT = np.array([0.075, 0.15, 0.04])  # m
START_MAX_TURN = np.radians(15)
SUCCESS = "success"
UNFINISHED = "unfinished"

_ARM = slice(0, scene.ARM_JOINTS)
_POSITIONS = mujoco.mjtStage.mjSTAGE_POS.value
_MAX_TWIST = np.repeat([MAX_SHIFT, MAX_TURN], 3)
_MAX_JOINT_MOTION = scene.JOINT_SPEED_LIMIT * CONTROL_PERIOD
_LEVI_CIVITA = np.cross(np.eye(3)[:, None], np.eye(3))
_IK_DAMPING = 1e-4 * np.eye(6)
_SLACK = 0.08 * np.divide(scene.TORQUE_LIMIT, scene.SERVO_STIFFNESS)  # rad; bounds wind-up when blocked


class ArmSimulation(ABC):
    """Independent copies of one task. Every array has one row per copy.

    An action is a displacement of the hand along and about the world's axes, and then the gripper
    if the task has one. All that decides the future is in `batch.state`.
    """

    physics_version: ClassVar[int]
    """Raised whenever the same actions would lead to other states."""
    action_size: ClassVar[int]
    home_joints: ClassVar[Array]
    start_centre: ClassVar[Array]
    start_rotation: ClassVar[Array]
    cameras: ClassVar[dict[str, Camera]]
    substep_records: ClassVar[tuple[str, ...]] = ()

    def __init__(self, spec: mujoco.MjSpec, count: int, threads: int) -> None:
        self.model = spec.compile()
        self.batch = Batch(self.model, count, threads)
        self.qpos, self._time = self.batch.bind("qpos"), self.batch.bind("time")
        self.hand_pos, self.hand_rot = self.site_pose("hand")
        self._joint_targets = self.batch.bind("userdata")[:, _ARM]
        self._hand_body = self.model.body(scene.HAND_BODY).id
        substeps = round(CONTROL_PERIOD / self.model.opt.timestep)
        # The servos' target sweeps through the step, leading by their lag so that they keep up.
        self._sweep = (np.arange(1, substeps + 1) / substeps + scene.SERVO_LAG / CONTROL_PERIOD)[:, None]
        self._controls = np.zeros((count, substeps, self.model.nu))

    def reset(self, rows: Array, generators: Sequence[np.random.Generator]) -> None:
        """Draw a new start for the copies numbered `rows`, each from its own generator."""
        self.batch.reset(rows, stage=mujoco.mjtStage.mjSTAGE_NONE.value)
        positions = np.array([rng.uniform(-START_HALF_EXTENT, START_HALF_EXTENT) for rng in generators])
        rotations = np.array([_random_turn(rng) for rng in generators])
        self.qpos[rows, _ARM] = self.home_joints
        self.pose_hand(rows, self.start_centre + positions, rotations @ self.start_rotation)
        for row, rng in zip(rows, generators, strict=True):
            self._place_objects(row, rng)
        self.refresh(rows)

    def step(self, actions: Array) -> Array:
        """Advance every copy by one control period. Returns the copies that blew up, which MuJoCo resets."""
        due = self._time + CONTROL_PERIOD
        actions = _clip(actions, -1, 1)
        # Setting out from the last target stops a load from sagging further at every step.
        joints = _clip(self._joint_targets, self.qpos[:, _ARM] - _SLACK, self.qpos[:, _ARM] + _SLACK)
        motion = self._joint_motion(None, actions[:, :6] * _MAX_TWIST)
        overspeed = np.abs(motion / _MAX_JOINT_MOTION).max(1, keepdims=True)
        motion /= np.maximum(overspeed, 1)
        motion = _clip(motion, scene.JOINT_LOW - joints, scene.JOINT_HIGH - joints)
        self._joint_targets[:] = joints + motion
        self._controls[..., _ARM] = joints[:, None] + self._sweep * motion[:, None]
        self._controls[..., _ARM.stop :] = scene.FINGER_TRAVEL * actions[:, None, 6:]
        self._judge_substeps(
            self.batch.rollout(len(self._sweep), self._controls, record=self.substep_records)
        )
        self.refresh()
        blew_up: Array = np.abs(self._time - due).ravel() > 1e-4
        return blew_up

    def refresh(self, rows: Array | None = None) -> None:
        """Bring poses up to date with the state."""
        self.batch.forward(rows, _POSITIONS)

    def pose_hand(self, rows: Array, position: Array, rotation: Array) -> None:
        """Set the joints so that the hand has this pose. For resets only: it teleports."""
        for _ in range(6):
            self.refresh(rows)
            turn = 0.5 * np.cross(self.hand_rot[rows], rotation, axis=1).sum(2)
            twist = np.concatenate([position - self.hand_pos[rows], turn], 1)
            self.qpos[rows, _ARM] += self._joint_motion(rows, twist)
        self._joint_targets[rows] = self.qpos[rows, _ARM]
        self.refresh(rows)

    def carry_to(self, positions: Array) -> None:
        """Put each copy's hand, with what it holds, somewhere else. For pictures only: it teleports."""
        before, held = self.hand_pos.copy(), self._held()
        self.pose_hand(np.arange(len(positions)), positions, self.hand_rot.copy())
        for coordinates, is_held in held:
            coordinates += is_held[:, None] * (self.hand_pos - before)
        self.refresh()

    def site_pose(self, name: str) -> tuple[Array, Array]:
        """Live views of a site's position (n, 3) and rotation (n, 3, 3)."""
        site = self.batch.site(name)
        return site.xpos, site.xmat.reshape(-1, 3, 3)

    def observe(self) -> Obs:
        """Fresh float32 arrays of what sensors could report."""
        readings = {
            "hand_position": self.hand_pos,
            "hand_axes": np.concatenate([self.hand_rot[..., 1], self.hand_rot[..., 2]], 1),
            **self._sense(),
        }
        return {key: value.astype(np.float32) for key, value in readings.items()}

    @abstractmethod
    def outcomes(self) -> Array:
        """How each episode would be judged if it ended now: `SUCCESS` or the cause of failure."""

    def measures(self) -> dict[str, Array]:
        """Further figures for evaluation to average over last steps."""
        return {}

    @abstractmethod
    def _place_objects(self, row: int, rng: np.random.Generator) -> None:
        """Write one copy's objects into its state. The hand is already in place."""

    @abstractmethod
    def _sense(self) -> Obs:
        """The task's own observations."""

    def _held(self) -> list[tuple[Array, Array]]:
        """For each free object, a live view of its position, and whether it goes where the hand goes."""
        return []

    def _judge_substeps(self, records: dict[str, Array]) -> None:  # noqa: B027 (optional hook)
        """Look at `substep_records` for events too brief to see once per step."""

    def _joint_motion(self, rows: Array | None, twist: Array) -> Array:
        """Damped least squares, using the spare joint to drift back towards the home posture."""
        chosen = slice(None) if rows is None else rows
        jacobian = np.concatenate(self.batch.jac(self._hand_body, self.hand_pos[chosen], rows), 1)[..., _ARM]
        homeward = 0.05 * (self.home_joints - self.qpos[chosen, _ARM])[..., None]
        residual = twist[..., None] - jacobian @ homeward
        weights = np.linalg.solve(jacobian @ jacobian.swapaxes(1, 2) + _IK_DAMPING, residual)
        motion: Array = (homeward + jacobian.swapaxes(1, 2) @ weights)[..., 0]
        return motion


def first_that_holds(cases: dict[str, Array]) -> Array:
    """For each copy, the name of the first condition that is true, or else `UNFINISHED`."""
    conditions = np.array(list(cases.values()))
    names: Array = np.array([*cases, UNFINISHED])[np.where(conditions.any(0), conditions.argmax(0), -1)]
    return names


def cross(left: Array, right: Array) -> Array:
    """The cross product along axis 1, several times faster than `np.cross` on small arrays."""
    product: Array = np.einsum("ijk,nj...,nk...->ni...", _LEVI_CIVITA, left, right)
    return product


def quaternion(rotation: Array) -> Array:
    """MuJoCo's (w, x, y, z) for a rotation matrix."""
    result = np.zeros(4)
    mujoco.mju_mat2Quat(result, rotation.ravel())
    return result


def draw_spot(rng: np.random.Generator, centre: Array, half_extent: Array, variant: bool) -> Array:
    """Where an object stands on the table. A variant's area is 5 cm wider on every side."""
    reach = half_extent + 0.05 * variant
    return centre + rng.uniform(-reach, reach)


def _clip(values: Array, low: Array | float, high: Array | float) -> Array:
    """Several times faster than `np.clip` on small arrays."""
    return np.minimum(np.maximum(values, low), high)


def _random_turn(rng: np.random.Generator) -> Array:
    axis = rng.normal(size=3)
    quat, matrix = np.zeros(4), np.zeros(9)
    mujoco.mju_axisAngle2Quat(quat, axis / np.linalg.norm(axis), rng.uniform(0, START_MAX_TURN))
    mujoco.mju_quat2Mat(matrix, quat)
    return matrix.reshape(3, 3)
