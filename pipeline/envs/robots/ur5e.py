"""Universal Robots' UR5e, with a Robotiq 2F-85 gripper."""

import mujoco
import numpy as np

from pipeline.envs.robots.robot import (
    MARKER_GROUP,
    TOOL,
    Gripper,
    Robot,
    add_collider,
    add_servo,
    attach,
    drop_keyframes,
    from_menagerie,
    harden,
    mount,
)

_JOINTS = tuple(
    f"{name}_joint" for name in ("shoulder_pan", "shoulder_lift", "elbow", "wrist_1", "wrist_2", "wrist_3")
)
_HOME = np.array([-0.28, -1.62, 1.85, -0.23 - np.pi / 2, -np.pi / 2, np.pi / 2 - 0.28])  # Pointing down.
_STIFFNESS = (5000, 5000, 3000, 700, 700, 700)  # N m/rad
_TORQUE_LIMIT = (150, 150, 150, 28, 28, 28)  # N m
_PAD_RADIUS = 0.004


def ur5e() -> tuple[mujoco.MjSpec, Robot]:
    spec, gripper = from_menagerie("universal_robots_ur5e"), _robotiq()
    drop_keyframes(spec)
    for actuator in spec.actuators:
        spec.delete(actuator)
    for name, stiffness, limit in zip(_JOINTS, _STIFFNESS, _TORQUE_LIMIT, strict=True):
        add_servo(spec, spec.joint(name), stiffness, limit)
    attach(spec, spec.site("attachment_site"), gripper, "base_mount", "2f85/")
    spec.body("2f85/base").add_site(name=TOOL, pos=(0, 0, 0.145), group=MARKER_GROUP)
    spec.body("base").quat = 1, 0, 0, 0  # Facing +x at home.
    mount(spec.body("base"))
    return spec, Robot("base", _JOINTS, _HOME, np.full(6, np.pi), Gripper(("2f85/fingers_actuator",), 255, 0))


def _robotiq() -> mujoco.MjSpec:
    """Its meshes and boxes give way to a few round shapes, which collide far faster."""
    spec = from_menagerie("robotiq_2f85")
    for geom in spec.geoms:
        if geom.contype:
            geom.contype = geom.conaffinity = 0  # Some bodies take their mass from these.
            geom.group = MARKER_GROUP
    capsule = mujoco.mjtGeom.mjGEOM_CAPSULE
    add_collider(
        spec, spec.body("base"), type=capsule, fromto=(0, -0.02, 0.04, 0, 0.02, 0.04), size=(0.036, 0, 0)
    )
    for side in ("left", "right"):
        link, pad = spec.body(f"{side}_spring_link"), spec.body(f"{side}_pad")
        add_collider(spec, link, type=capsule, fromto=(0, 0.02, 0.014, 0, 0.05, 0.04), size=(0.012, 0, 0))
        add_collider(
            spec, pad, type=mujoco.mjtGeom.mjGEOM_BOX, pos=(0, 0.001, 0.018), size=(0.011, 0.004, 0.018)
        )
        for x in (-0.005, 0.005):
            for z in (0.008, 0.033):
                harden(add_collider(spec, pad, pos=(x, _PAD_RADIUS - 0.0066, z), size=(_PAD_RADIUS, 0, 0)))
    return spec
