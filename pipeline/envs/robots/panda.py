"""The Franka Panda, from the model that gymnasium-robotics ships."""

from html import escape
from importlib.metadata import distribution
from pathlib import Path

import mujoco
import numpy as np
from mujoco.batch import Batch

from pipeline.common.arrays import Array
from pipeline.envs.robots.robot import (
    COLLISION_GROUP,
    HAND,
    MARKER_GROUP,
    PREFIX,
    TOOL,
    Gripper,
    Robot,
    add_collider,
    add_servo,
    harden,
    mount,
)

HAND_BODY = "panda0_link7"
FINGER_BODIES = ("panda0_leftfinger", "panda0_rightfinger")
FINGER_TRAVEL = 0.04  # m, each finger

# The maker's limits. The model's joint 6 is offset by a quarter turn from the maker's convention.
JOINT_LOW = np.array([-2.8973, -1.7628, -2.8973, -3.0718, -2.8973, -0.0175 - np.pi / 2, -2.8973])
JOINT_HIGH = np.array([2.8973, 1.7628, 2.8973, -0.0698, 2.8973, 3.7525 - np.pi / 2, 2.8973])
_SPEED_LIMIT = np.array([2.175] * 4 + [2.61] * 3)  # rad/s
_TORQUE_LIMIT = (87, 87, 87, 87, 12, 12, 12)  # N m
_GRIP_FORCE_LIMIT = 70  # N

_STIFFNESS = (2400, 2400, 1800, 1800, 600, 600, 300)  # N m/rad
_HOME = np.array([0, -0.1, 0, -2.3, 0, 2.2 - np.pi / 2, 0])  # Pointing down.
_HAND_QUAT = (0.92388, 0, 0, -0.382683)
# In the hand's frame, these cover the palm, and the space between the fingertips.
_HAND_SPHERES = np.r_[np.linspace([0, -0.075, -0.1], [0, 0.075, -0.1], 5), [[0, 0, 0.01], [0, 0, -0.03]]]
_HAND_SPHERE_RADII = [0.05] * 5 + [0.007] * 2
_MJCF = """
<mujoco>
  <include file="{folder}/assets.xml"/>
  <compiler meshdir="{folder}/meshes"/>
  <default><geom solref="0.01 1"/></default>
  <worldbody><include file="{folder}/chain.xml"/></worldbody>
</mujoco>
"""


class HandSpheres:
    """Spheres that cover an installed Panda's hand, its fingers and the space between their tips."""

    def __init__(self, batch: Batch) -> None:
        model, hand = batch.model, batch.site(HAND)
        self._hand_pos, self._hand_rot = hand.xpos, hand.xmat.reshape(-1, 3, 3)
        self._geom_pos = batch.bind("geom_xpos")
        fingers = [model.body(PREFIX + name).id for name in FINGER_BODIES]
        solid = model.geom_group == COLLISION_GROUP
        self._geoms = np.flatnonzero(np.isin(model.geom_bodyid, fingers) & solid)
        self._radii = np.r_[_HAND_SPHERE_RADII, model.geom_rbound[self._geoms]]

    def gaps(self, centres: Array, rotations: Array, radius: float, half_height: float) -> Array:
        """A lower bound on the distance to each of (copies, n) cylinders about their z axes."""
        on_hand = self._hand_pos[:, None] + _HAND_SPHERES @ self._hand_rot.swapaxes(1, 2)
        spheres = np.concatenate([on_hand, self._geom_pos[:, self._geoms]], 1)
        local = (spheres[:, None] - centres[:, :, None]) @ rotations
        past_rim = np.maximum(np.hypot(local[..., 0], local[..., 1]) - radius, 0)
        past_face = np.maximum(np.abs(local[..., 2]) - half_height, 0)
        gaps: Array = (np.hypot(past_rim, past_face) - self._radii).min(2)
        return gaps


def panda(fixed_half_opening: float | None = None, hard_pads: bool = True) -> tuple[mujoco.MjSpec, Robot]:
    """With `fixed_half_opening` the fingers are locked, for a tool that is fixed in the hand."""
    # Located without importing gymnasium_robotics, which prints notices.
    folder = distribution("gymnasium-robotics").locate_file(
        "gymnasium_robotics/envs/assets/kitchen_franka/franka_assets"
    )
    spec = mujoco.MjSpec.from_string(_MJCF.format(folder=escape(Path(str(folder)).as_posix())))
    spec.delete(spec.site("end_effector"))
    spec.body(HAND_BODY).add_site(name=TOOL, pos=(0, 0, 0.243), quat=_HAND_QUAT, group=MARKER_GROUP)
    base = spec.body("panda0_link0")
    for geom in base.find_all("geom"):
        if geom.classname.name == "panda_viz":
            geom.rgba = (0.22, 0.23, 0.25, 1) if geom.parent.name in FINGER_BODIES else (0.93, 0.93, 0.95, 1)
    for name, side in zip(FINGER_BODIES, (1, -1), strict=True):
        _simplify_finger(spec, spec.body(name), side, hard_pads)
    mount(base)
    joints = tuple(f"robot:panda0_joint{number}" for number in range(1, 8))
    for index, name in enumerate(joints):
        joint = spec.joint(name)
        joint.range = JOINT_LOW[index], JOINT_HIGH[index]
        joint.damping[0], joint.armature = 1, 0.15
        add_servo(spec, joint, _STIFFNESS[index], _TORQUE_LIMIT[index])
    if fixed_half_opening is None:
        return spec, Robot(base.name, joints, _HOME, _SPEED_LIMIT, _drive_fingers(spec))
    _fix_fingers(spec, fixed_half_opening)
    return spec, Robot(base.name, joints, _HOME, _SPEED_LIMIT, None)


def _drive_fingers(spec: mujoco.MjSpec) -> Gripper:
    """Both are driven, and geared together as on the real hand."""
    left, right = (spec.body(name).joints[0] for name in FINGER_BODIES)
    for joint in (left, right):
        add_servo(spec, joint, stiffness=5000, limit=_GRIP_FORCE_LIMIT, lag=0)
        joint.armature = 5
        joint.damping[0] = _GRIP_FORCE_LIMIT / 0.2  # At most 0.2 m/s.
    gear = spec.add_equality(type=mujoco.mjtEq.mjEQ_JOINT, name1=left.name, name2=right.name)
    gear.data[:5] = 0, 1, 0, 0, 0
    gear.solref = 0.01, 1
    return Gripper((left.name, right.name), -FINGER_TRAVEL, FINGER_TRAVEL)


def _fix_fingers(spec: mujoco.MjSpec, half_opening: float) -> None:
    for name, side in zip(FINGER_BODIES, (1, -1), strict=True):
        finger = spec.body(name)
        spec.delete(finger.joints[0])
        shift = np.zeros(3)
        mujoco.mju_rotVecQuat(shift, np.array([0, side * half_opening, 0]), finger.quat)
        finger.pos += shift


def _simplify_finger(spec: mujoco.MjSpec, finger: mujoco.MjsBody, side: int, hard_pads: bool) -> None:
    """Swap 13 collision geoms for a shaft and a pad of three spheres, which collide far faster."""
    for geom in finger.geoms:
        if geom.contype:
            spec.delete(geom)
    box = mujoco.mjtGeom.mjGEOM_BOX
    add_collider(spec, finger, type=box, pos=(0, side * 0.014, 0.04), size=(0.016, 0.01, 0.04))
    for x, z in ((-0.009, 0.087), (0.009, 0.087), (0, 0.066)):
        pad = add_collider(spec, finger, pos=(x, side * 0.007, z), size=(0.007, 0, 0))
        if hard_pads:
            harden(pad)
