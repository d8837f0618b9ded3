"""Build the scene that both tasks share, and the round shapes that they add to it."""

from collections.abc import Sequence
from html import escape
from importlib.metadata import distribution
from pathlib import Path

import mujoco
import numpy as np

ARM_JOINTS = 7
HAND_BODY = "panda0_link7"
FINGER_BODIES = ("panda0_leftfinger", "panda0_rightfinger")
FINGER_TRAVEL = 0.04  # m, each finger

# The maker's limits. The model's joint 6 is offset by a quarter turn from the maker's convention.
JOINT_LOW = np.array([-2.8973, -1.7628, -2.8973, -3.0718, -2.8973, -0.0175 - np.pi / 2, -2.8973])
JOINT_HIGH = np.array([2.8973, 1.7628, 2.8973, -0.0698, 2.8973, 3.7525 - np.pi / 2, 2.8973])
JOINT_SPEED_LIMIT = np.array([2.175] * 4 + [2.61] * 3)  # rad/s
TORQUE_LIMIT = (87, 87, 87, 87, 12, 12, 12)  # N m
GRIP_FORCE_LIMIT = 70  # N

SERVO_STIFFNESS = (2400, 2400, 1800, 1800, 600, 600, 300)  # N m/rad
SERVO_LAG = 0.05  # s: damping over stiffness, the same for every joint

_ROBOT = 2  # A contact bit: the robot meets everything but itself.
_HAND_QUAT = (0.92388, 0, 0, -0.382683)


def panda_at_table() -> mujoco.MjSpec:
    """The table and a servo-driven Panda. Site `hand` lies between the fingertips.

    The site's z axis points out of the palm, and the fingers slide along its y axis.
    """
    # Located without importing gymnasium_robotics, which prints notices.
    franka = distribution("gymnasium-robotics").locate_file(
        "gymnasium_robotics/envs/assets/kitchen_franka/franka_assets"
    )
    template = Path(__file__).with_name("scene.xml").read_text(encoding="utf-8")
    spec = mujoco.MjSpec.from_string(template.format(franka=escape(Path(str(franka)).as_posix())))
    spec.delete(spec.site("end_effector"))
    spec.body(HAND_BODY).add_site(name="hand", pos=(0, 0, 0.243), quat=_HAND_QUAT, group=4)
    for name, side in zip(FINGER_BODIES, (1, -1), strict=True):
        _simplify_finger(spec, spec.body(name), side)
    base = spec.body("panda0_link0")
    for geom in base.find_all("geom"):
        if geom.classname.name == "panda_viz" and geom.parent.name not in FINGER_BODIES:
            geom.rgba = 0.93, 0.93, 0.95, 1
        if geom.contype:
            bolted = geom.parent.name in ("panda0_link0", "panda0_link1")
            geom.contype, geom.conaffinity = 0, 0 if bolted else _ROBOT
    spec.default.geom.contype = 1 | _ROBOT
    for name in ("floor", "table"):
        spec.geom(name).contype = 1 | _ROBOT
    for body in base.find_all("body"):
        body.gravcomp = 1
    for index in range(ARM_JOINTS):
        joint = spec.joint(f"robot:panda0_joint{index + 1}")
        joint.range = JOINT_LOW[index], JOINT_HIGH[index]
        stiffness = SERVO_STIFFNESS[index]
        _add_servo(spec, joint, stiffness, stiffness * SERVO_LAG, TORQUE_LIMIT[index])
    return spec


def add_gripper_servos(spec: mujoco.MjSpec) -> None:
    """Drive both fingers, geared together as on the real hand."""
    left, right = (spec.body(name).joints[0] for name in FINGER_BODIES)
    for joint in (left, right):
        _add_servo(spec, joint, stiffness=5000, damping=0, limit=GRIP_FORCE_LIMIT)
        joint.armature = 5
        joint.damping[0] = GRIP_FORCE_LIMIT / 0.2  # At most 0.2 m/s.
    gear = spec.add_equality(type=mujoco.mjtEq.mjEQ_JOINT, name1=left.name, name2=right.name)
    gear.data[:5] = 0, 1, 0, 0, 0
    gear.solref = 0.01, 1


def fix_fingers(spec: mujoco.MjSpec, half_opening: float) -> None:
    """Lock the fingers, for a task whose tool is fixed in the hand."""
    for name, side in zip(FINGER_BODIES, (1, -1), strict=True):
        finger = spec.body(name)
        spec.delete(finger.joints[0])
        shift = np.zeros(3)
        mujoco.mju_rotVecQuat(shift, np.array([0, side * half_opening, 0]), finger.quat)
        finger.pos += shift


def add_turned_shape(
    spec: mujoco.MjSpec, body: mujoco.MjsBody, profile: Sequence[tuple[float, float]], material: str
) -> mujoco.MjsGeom:
    """Add, for looks only, the surface swept by a (radius, height) profile about the body's z."""
    segments = 40
    angle = np.linspace(0, 2 * np.pi, segments, endpoint=False)
    rings = [
        np.stack([radius * np.cos(angle), radius * np.sin(angle), np.full(segments, height)], 1)
        for radius, height in np.maximum(profile, (1e-4, -np.inf))
    ]
    here = np.arange((len(rings) - 1) * segments)
    beside = here - here % segments + (here + 1) % segments
    faces = np.r_[np.c_[here, beside, beside + segments], np.c_[here, beside + segments, here + segments]]
    mesh = spec.add_mesh(
        name=f"{body.name} {len(body.geoms)}",
        uservert=np.ravel(rings),
        userface=faces.ravel(),
        inertia=mujoco.mjtMeshInertia.mjMESH_INERTIA_SHELL,
    )
    return body.add_geom(
        spec.find_default("looks"), type=mujoco.mjtGeom.mjGEOM_MESH, meshname=mesh.name, material=material
    )


def _add_servo(
    spec: mujoco.MjSpec, joint: mujoco.MjsJoint, stiffness: float, damping: float, limit: float
) -> None:
    joint.damping[0] = 1
    joint.armature = 0.15
    # Holding the arm up against gravity counts towards the torque limit.
    joint.actgravcomp = True
    joint.actfrcrange = -limit, limit
    servo = spec.add_actuator(name=joint.name, target=joint.name, trntype=mujoco.mjtTrn.mjTRN_JOINT)
    servo.set_to_position(kp=stiffness, kv=damping)


def _simplify_finger(spec: mujoco.MjSpec, finger: mujoco.MjsBody, side: int) -> None:
    """Swap 13 collision geoms for a shaft and a pad of three spheres, which collide far faster."""
    for geom in finger.geoms:
        if geom.contype:
            spec.delete(geom)
        else:
            geom.rgba = 0.22, 0.23, 0.25, 1
    main = spec.default
    finger.add_geom(
        main, type=mujoco.mjtGeom.mjGEOM_BOX, pos=(0, side * 0.014, 0.04), size=(0.016, 0.01, 0.04), group=3
    )
    for x, z in ((-0.009, 0.087), (0.009, 0.087), (0, 0.066)):
        finger.add_geom(main, pos=(x, side * 0.007, z), size=(0.007, 0, 0), group=3)
