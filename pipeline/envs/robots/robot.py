"""What the controller needs to know of an arm, and the steps that ready an arm's model for it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import mujoco
import numpy as np

from pipeline.common.arrays import Array
from pipeline.common.errors import InputError
from pipeline.common.extras import import_extra

PREFIX = "robot/"
"""Before each of the robot's names in a scene, so that none clashes with the scene's."""
TOOL = "hand"
HAND = PREFIX + TOOL
"""The site between the fingertips. Its z axis points out of the palm, and the fingers close along its y."""
SERVO_LAG = 0.05  # s: damping over stiffness, the same for every joint
COLLISION_GROUP, MARKER_GROUP = 3, 4


@dataclass(frozen=True)
class Gripper:
    actuators: tuple[str, ...]
    closed: float
    """The control that grips."""
    open: float


@dataclass(frozen=True)
class Robot:
    """Its names are those in the model that holds it."""

    base: str
    """The body that is bolted down."""
    joints: tuple[str, ...]
    """From the base to the hand. Each has a position servo."""
    home: Array
    """The joint positions around which episodes start."""
    speed_limit: Array
    """For each joint, in rad/s."""
    gripper: Gripper | None
    size: float = 1.0
    """Relative to a Panda. It scales the hand's top speed."""
    load_share: float = 0.08
    """The share of its torque limit that a servo holds at rest. It bounds the push on what blocks the arm."""
    start_half_extent: tuple[float, float, float] = (0.04, 0.08, 0.02)
    """Of the box around the home position in which the hand starts, in metres."""


def install(
    scene: mujoco.MjSpec, spec: mujoco.MjSpec, robot: Robot, at: Sequence[float] = (0, 0, 0)
) -> Robot:
    """Stand the robot of `spec` in the scene, and return it under its names there."""
    attach(scene, scene.worldbody.add_frame(pos=at), spec, robot.base, PREFIX)
    gripper = robot.gripper and replace(robot.gripper, actuators=_prefixed(robot.gripper.actuators))
    return replace(robot, base=PREFIX + robot.base, joints=_prefixed(robot.joints), gripper=gripper)


def attach(
    parent: mujoco.MjSpec,
    place: mujoco.MjsFrame | mujoco.MjsSite,
    child: mujoco.MjSpec,
    body: str,
    prefix: str,
) -> None:
    """The parent's options hold. MuJoCo warns of each that the child has otherwise."""
    drop_keyframes(child)
    child.option, child.visual = parent.option, parent.visual
    for field in ("memory", "nuserdata", "nkey", *(name for name in dir(child) if name.startswith("nuser_"))):
        setattr(child, field, getattr(parent, field))
    place.attach_body(child.body(body), prefix, "")


def drop_keyframes(spec: mujoco.MjSpec) -> None:
    """They do not fit a model that has gained joints or actuators."""
    for key in spec.keys:
        spec.delete(key)


def mount(base: mujoco.MjsBody) -> None:
    """Compensate gravity, and let the arm collide with everything but itself and what it stands on."""
    for body in base.find_all("body"):
        body.gravcomp = 1
    for geom in base.find_all("geom"):
        if geom.contype or geom.conaffinity:
            bolted = base in (geom.parent, geom.parent.parent) and bool(geom.parent.bodies)
            geom.contype, geom.conaffinity = 0, int(not bolted)


def add_servo(
    spec: mujoco.MjSpec, joint: mujoco.MjsJoint, stiffness: float, limit: float, lag: float = SERVO_LAG
) -> None:
    """A position actuator with the joint's name."""
    joint.actgravcomp = True  # Holding the arm up against gravity counts towards the torque limit.
    joint.actfrcrange = -limit, limit
    servo = spec.add_actuator(name=joint.name, target=joint.name, trntype=mujoco.mjtTrn.mjTRN_JOINT)
    servo.set_to_position(kp=stiffness, kv=stiffness * lag)


def add_collider(spec: mujoco.MjSpec, body: mujoco.MjsBody, **shape: object) -> mujoco.MjsGeom:
    """A hidden geom, which takes none of the defaults of the body's class."""
    return body.add_geom(spec.default, group=COLLISION_GROUP, **shape)


def harden(pad: mujoco.MjsGeom) -> None:
    """MuJoCo's default contact is so soft that a gripper squeezes right through a light object."""
    pad.priority, pad.condim, pad.friction = 1, 3, (1, 0.005, 0.0001)
    pad.solref, pad.solimp = (0.01, 1), (0.99, 0.999, 0.001, 0.5, 2)


def from_menagerie(name: str) -> mujoco.MjSpec:
    """A model of DeepMind's MuJoCo Menagerie, which is downloaded on first use."""
    menagerie = import_extra("mujoco_menagerie", "robots", f"the robot {name}")
    try:
        model = menagerie.get(name)
        return model.spec(model.default_model)
    except menagerie.MenagerieError as error:
        raise InputError(
            f"cannot fetch {name} ({error}): set MENAGERIE_ROOT to a checkout of MuJoCo Menagerie"
        ) from error


def joint_limits(model: mujoco.MjModel, joints: Sequence[str]) -> tuple[Array, Array]:
    """A joint without limits gets a turn either way."""
    ids = [model.joint(name).id for name in joints]
    low, high = np.where(model.jnt_limited[ids, None], model.jnt_range[ids], (-2 * np.pi, 2 * np.pi)).T
    return low, high


def _prefixed(names: Sequence[str]) -> tuple[str, ...]:
    return tuple(PREFIX + name for name in names)
