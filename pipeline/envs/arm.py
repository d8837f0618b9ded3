"""A batch of copies of an arm in a scene: what plate, pour and users' scenes are built on."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar

import mujoco
import numpy as np
from mujoco.batch import Batch

from pipeline.common.arrays import Array, Obs
from pipeline.envs.actions import CONTROL_PERIOD
from pipeline.envs.cameras import Camera
from pipeline.envs.controller import Controller, clip
from pipeline.envs.robots.robot import HAND, Robot

SUCCESS = "success"
UNFINISHED = "unfinished"

_POSITIONS = mujoco.mjtStage.mjSTAGE_POS.value
_LEVI_CIVITA = np.cross(np.eye(3)[:, None], np.eye(3))


class ArmSimulation(ABC):
    """Independent copies of one task. Every array has one row per copy.

    An action is a displacement of the hand along and about the world's axes, or with `joint_actions` a
    target for each joint, and then the gripper if there is one. All that decides the future is in
    `batch.state`.
    """

    physics_version: ClassVar[int]
    """Raised whenever the same actions would lead to other states."""
    cameras: dict[str, Camera]
    substep_records: ClassVar[tuple[str, ...]] = ()
    starts_open = False
    """Whether the gripper is open when an episode starts."""
    things: Sequence[int] = ()
    """The bodies that a viewer should keep in sight, where the task's entry names no target."""

    def __init__(
        self, model: mujoco.MjModel, robot: Robot, count: int, threads: int, joint_actions: bool = False
    ) -> None:
        self.model, self.robot, self.joint_actions = model, robot, joint_actions
        self.batch = Batch(model, count, threads)
        self.controller = Controller(self.batch, robot)
        self.qpos, self._time = self.batch.bind("qpos"), self.batch.bind("time")
        self.hand_pos, self.hand_rot = self.site_pose(HAND)
        limits = np.array(
            [self.controller.low, self.controller.high] if joint_actions else [[-1.0] * 6, [1.0] * 6]
        )
        self._motions = limits.shape[1]
        bounds: Array = np.c_[limits, [-1, 1]] if robot.gripper else limits
        self.action_low, self.action_high = bounds

    def reset(self, rows: Array, generators: Sequence[np.random.Generator]) -> None:
        """Draw a new start for the copies numbered `rows`, each from its own generator."""
        self.batch.reset(rows, stage=mujoco.mjtStage.mjSTAGE_NONE.value)
        self._place_arm(rows, generators)
        self.refresh(rows)
        for row, rng in zip(rows, generators, strict=True):
            self._place_objects(row, rng)
        self.refresh(rows)

    def step(self, actions: Array) -> Array:
        """Advance every copy by one control period. Returns the copies that blew up, which MuJoCo resets."""
        due = self._time + CONTROL_PERIOD
        actions = clip(actions, self.action_low, self.action_high)
        drive = self.controller.move_joints if self.joint_actions else self.controller.displace_hand
        controls = drive(actions[:, : self._motions], actions[:, self._motions :])
        self._judge_substeps(self.batch.rollout(controls.shape[1], controls, record=self.substep_records))
        self.refresh()
        blew_up: Array = np.abs(self._time - due).ravel() > 1e-4
        return blew_up

    def actions_for(self, hand_actions: Array) -> Array:
        """The task's actions for hand displacements and the gripper, as a keyboard or gamepad gives them."""
        if not self.joint_actions:
            return hand_actions
        targets = self.controller.joint_targets(hand_actions[:, :6])
        return np.concatenate([targets, hand_actions[:, 6:]], 1, dtype=np.float32)

    def idle_actions(self) -> Array:
        """The actions that hold the arm where it was last sent, with the gripper as an episode starts."""
        motions = self.controller.targets if self.joint_actions else np.zeros((len(self.qpos), 6))
        grip = np.full(
            (len(motions), len(self.action_low) - self._motions), 1.0 if self.starts_open else -1.0
        )
        return np.concatenate([motions, grip], 1)

    def refresh(self, rows: Array | None = None) -> None:
        """Bring poses up to date with the state."""
        self.batch.forward(rows, _POSITIONS)

    def pose_hand(self, rows: Array, position: Array, rotation: Array) -> None:
        """Set the joints so that the hand has this pose. For resets only: it teleports."""
        self.controller.pose_hand(rows, position, rotation)
        self.refresh(rows)

    def carry_to(self, positions: Array) -> None:
        """Put each copy's hand, with what it holds, somewhere else. For plots only: it teleports."""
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
        return {key: value.astype(np.float32, copy=False) for key, value in readings.items()}

    @abstractmethod
    def outcomes(self) -> Array | None:
        """For each copy, `SUCCESS` or the cause of failure if it ended now. None if the task cannot judge."""

    def measures(self) -> dict[str, Array]:
        """Further figures for evaluation to average over last steps."""
        return {}

    def fingerprints(self) -> dict[str, str]:
        """A digest of each part of the task that a user can edit."""
        return {}

    @abstractmethod
    def _place_arm(self, rows: Array, generators: Sequence[np.random.Generator]) -> None:
        """Write the arm's start into these copies' states."""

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
