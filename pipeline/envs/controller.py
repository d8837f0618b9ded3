"""From actions to the servos' controls, for a batch of copies of one arm."""

import mujoco
import numpy as np
from mujoco.batch import Batch

from pipeline.common.arrays import Array
from pipeline.envs.actions import CONTROL_PERIOD, MAX_SHIFT, MAX_TURN, limit
from pipeline.envs.robots.robot import HAND, SERVO_LAG, Robot, joint_limits

_POSITIONS = mujoco.mjtStage.mjSTAGE_POS.value
_HOMING = 0.05  # The share of the way to the home posture that a spare joint covers in a step.
_TURN_WEIGHT = 0.03  # m/rad. Where not every pose can be had, the position comes first.


class Controller:
    """Differential inverse kinematics by damped least squares, feeding position servos.

    With J the hand's Jacobian, a twist v asks for the joint motion h + J'(JJ' + d I)^-1 (v - Jh), where h
    leads back towards the home posture. The servos' targets lie at the start of `userdata`.
    """

    def __init__(self, batch: Batch, robot: Robot) -> None:
        model, count = batch.model, len(robot.joints)
        self._batch, self._robot = batch, robot
        joints = [model.joint(name) for name in robot.joints]
        self.addresses = _indices([joint.qposadr[0] for joint in joints])
        """Of the arm's joints in `qpos`."""
        self._dofs = _indices([joint.dofadr[0] for joint in joints])
        servos = [model.actuator(name).id for name in robot.joints]
        self._servos = _indices(model.actuator_ctrladr[servos].tolist())
        fingers = [model.actuator(name).id for name in robot.gripper.actuators] if robot.gripper else []
        self._fingers = _indices(model.actuator_ctrladr[fingers].tolist()) if fingers else slice(0)
        self.low, self.high = joint_limits(model, robot.joints)
        torque_limits = np.array([model.jnt_actfrcrange[joint.id, 1] for joint in joints])
        self._slack = robot.load_share * (torque_limits / model.actuator_gainprm[servos, 0])  # rad
        self._max_motion = robot.speed_limit * CONTROL_PERIOD
        self.max_twist = np.repeat([MAX_SHIFT * robot.size, MAX_TURN], 3)
        self._homing = _HOMING * (count > 6)
        self._damping = np.diag(
            np.full(6, 1e-4) if count >= 6 else np.repeat([1e-6, 1e-6 / _TURN_WEIGHT**2], 3)
        )

        self._qpos, self.targets = batch.bind("qpos"), batch.bind("userdata")[:, :count]
        hand = batch.site(HAND)
        self._hand_pos, self._hand_rot = hand.xpos, hand.xmat.reshape(-1, 3, 3)
        self._hand_body = model.site(HAND).bodyid[0]
        substeps = round(CONTROL_PERIOD / model.opt.timestep)
        # The servos' target sweeps through the step, leading by their lag so that they keep up.
        self._sweep = (np.arange(1, substeps + 1) / substeps + SERVO_LAG / CONTROL_PERIOD)[:, None]
        self._controls = np.zeros((batch.nsim, substeps, model.nu))

    def joint_targets(self, displacements: Array) -> Array:
        """The joint positions that displace the hand so, in [-1, 1] along and about the world's axes."""
        origin = self._origin()
        return origin + self._within_limits(origin, self._motion_for(origin, displacements))

    def displace_hand(self, displacements: Array, grip: Array) -> Array:
        """The controls of each substep. `grip` is one column from -1 (closed) to 1 (open), or none."""
        origin = self._origin()
        return self._controls_for(origin, self._motion_for(origin, displacements), grip)

    def move_joints(self, targets: Array, grip: Array) -> Array:
        """The same for joint targets, which are approached as fast as the joints may turn."""
        origin = self._origin()
        return self._controls_for(origin, clip(targets, self.low, self.high) - origin, grip)

    def pose_hand(self, rows: Array, position: Array, rotation: Array) -> None:
        """Set the joints so that the hand has a pose near its present one. For resets only: it teleports."""
        for _ in range(6):
            self._set_joints(rows, self._posing_step(rows, self._pose_error(rows, position, rotation)))

    def reach_for(self, rows: Array, position: Array, rotation: Array | None, rounds: int) -> None:
        """As `pose_hand`, for any pose or only a position: it comes as near as the joints' limits allow."""
        for _ in range(rounds):
            error = self._pose_error(rows, position, self._hand_rot[rows] if rotation is None else rotation)
            joints = self._qpos[rows][:, self.addresses]
            jacobian = self._jacobian(rows)
            if rotation is None:
                jacobian[:, 3:] = 0
            motion = limit(self._solve_within_range(jacobian, error, joints), 0.3)
            self._set_joints(rows, clip(joints + motion, self.low, self.high))

    def _posing_step(self, rows: Array, error: Array) -> Array:
        joints = self._qpos[rows][:, self.addresses]
        moved: Array = joints + self._solve(self._jacobian(rows), error, joints)
        return moved

    def _pose_error(self, rows: Array, position: Array, rotation: Array) -> Array:
        self._batch.forward(rows, _POSITIONS)
        turn = 0.5 * np.cross(self._hand_rot[rows], rotation, axis=1).sum(2)
        return np.concatenate([position - self._hand_pos[rows], turn], 1)

    def _set_joints(self, rows: Array, joints: Array) -> None:
        self._qpos[np.ix_(rows, np.r_[self.addresses])] = self.targets[rows] = joints

    def _origin(self) -> Array:
        """Setting out from the last target stops a load from sagging further at every step."""
        joints = self._qpos[:, self.addresses]
        return clip(self.targets, joints - self._slack, joints + self._slack)

    def _motion_for(self, origin: Array, displacements: Array) -> Array:
        jacobian, twist = self._jacobian(None), displacements * self.max_twist
        if len(self.low) < 6:
            return self._solve_within_range(jacobian, twist, origin)
        return self._solve(jacobian, twist, self._qpos[:, self.addresses])

    def _within_limits(self, origin: Array, motion: Array) -> Array:
        overspeed = np.abs(motion / self._max_motion).max(1, keepdims=True)
        return clip(motion / np.maximum(overspeed, 1), self.low - origin, self.high - origin)

    def _controls_for(self, origin: Array, motion: Array, grip: Array) -> Array:
        motion = self._within_limits(origin, motion)
        self.targets[:] = origin + motion
        self._controls[..., self._servos] = origin[:, None] + self._sweep * motion[:, None]
        if gripper := self._robot.gripper:
            middle, half = (gripper.open + gripper.closed) / 2, (gripper.open - gripper.closed) / 2
            self._controls[..., self._fingers] = middle + half * grip[:, None]
        return self._controls

    def _jacobian(self, rows: Array | None) -> Array:
        points = self._hand_pos if rows is None else self._hand_pos[rows]
        return np.concatenate(self._batch.jac(self._hand_body, points, rows), 1)[..., self._dofs]

    def _solve(self, jacobian: Array, twist: Array, joints: Array) -> Array:
        homeward = self._homing * (self._robot.home - joints)[..., None]
        residual = twist[..., None] - jacobian @ homeward
        weights = np.linalg.solve(jacobian @ jacobian.swapaxes(1, 2) + self._damping, residual)
        motion: Array = (homeward + jacobian.swapaxes(1, 2) @ weights)[..., 0]
        return motion

    def _solve_within_range(self, jacobian: Array, twist: Array, joints: Array) -> Array:
        """Joints that would pass a limit stop there, and the others make up for them."""
        motion = self._solve(jacobian, twist, joints)
        allowed = clip(motion, self.low - joints, self.high - joints)
        if not (stopped := allowed != motion).any():
            return motion
        rest = twist - (jacobian @ (allowed * stopped)[..., None])[..., 0]
        return np.where(stopped, allowed, self._solve(jacobian * ~stopped[:, None], rest, joints))


def clip(values: Array, low: Array | float, high: Array | float) -> Array:
    """Several times faster than `np.clip` on small arrays."""
    return np.minimum(np.maximum(values, low), high)


def _indices(numbers: list[int]) -> slice | Array:
    """A slice where one will do, since that is faster."""
    run = slice(numbers[0], numbers[0] + len(numbers))
    return run if np.array_equal(np.r_[run], numbers) else np.array(numbers)
