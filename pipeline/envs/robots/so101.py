"""The SO-101 of TheRobotStudio and Hugging Face: five joints, and one moving jaw."""

from itertools import pairwise

import mujoco
import numpy as np

from pipeline.envs.robots.robot import (
    MARKER_GROUP,
    TOOL,
    Gripper,
    Robot,
    add_collider,
    add_servo,
    from_menagerie,
    harden,
    mount,
)

_JOINTS = "shoulder_pan", "shoulder_lift", "elbow_flex", "wrist_flex", "wrist_roll"
_LINKS = "upper_arm", "lower_arm", "wrist", "gripper"
_HOME = np.array([0, -0.15, 0.1, np.pi / 2 + 0.05, 0.049])  # Pointing down, with the jaws along x.
_STIFFNESS, _TORQUE_LIMIT, _SPEED_LIMIT = 80.0, 2.94, 2.5  # N m/rad, N m, rad/s
_GRIP_STIFFNESS, _GRIP_TORQUE = 20.0, 1.0
_CLOSED, _OPEN = -0.17, 0.6  # rad. Open, the tips are 6 cm apart.
_PAD_RADIUS = 0.003
_BOX, _CAPSULE = mujoco.mjtGeom.mjGEOM_BOX, mujoco.mjtGeom.mjGEOM_CAPSULE


def so101() -> tuple[mujoco.MjSpec, Robot]:
    spec = from_menagerie("robotstudio_so101")
    if camera_mount := spec.body("camera_mount"):
        spec.delete(camera_mount)
    for actuator in spec.actuators:
        spec.delete(actuator)
    _replace_colliders(spec)
    spec.body("gripper").add_site(name=TOOL, pos=(0.01, 0, -0.092), quat=(0, 1, 1, 0), group=MARKER_GROUP)
    mount(spec.body("base"))
    for name in _JOINTS:
        add_servo(spec, spec.joint(name), _STIFFNESS, _TORQUE_LIMIT)
    add_servo(spec, spec.joint("gripper"), _GRIP_STIFFNESS, _GRIP_TORQUE, lag=0)
    return spec, Robot(
        "base",
        _JOINTS,
        _HOME,
        np.full(len(_JOINTS), _SPEED_LIMIT),
        Gripper(("gripper",), _CLOSED, _OPEN),
        size=0.5,
        load_share=0.25,
        start_half_extent=(0.02, 0.05, 0.004),
    )


def _replace_colliders(spec: mujoco.MjSpec) -> None:
    """A mesh collides as its convex hull, which fills the jaws' gap. Each jaw gets a shaft and three pads."""
    for geom in spec.geoms:
        if geom.contype or geom.conaffinity:
            spec.delete(geom)
    for link, child in pairwise(map(spec.body, _LINKS)):
        ends = 0, 0, 0.018, *child.pos[:2], 0.018  # A link's origin lies on one of its sides.
        add_collider(spec, link, type=_CAPSULE, fromto=ends, size=(0.02, 0, 0))
    fixed, moving = spec.body("gripper"), spec.body("moving_jaw_so101_v1")
    add_collider(spec, fixed, type=_BOX, pos=(-0.002, 0, -0.02), size=(0.033, 0.024, 0.02))
    add_collider(
        spec, fixed, type=_CAPSULE, fromto=(-0.024, 0, -0.045, -0.015, 0, -0.094), size=(0.005, 0, 0)
    )
    add_collider(
        spec, moving, type=_CAPSULE, fromto=(0, -0.02, 0.019, -0.005, -0.072, 0.019), size=(0.005, 0, 0)
    )
    for across, back in ((0, 0), (0.004, 0.011), (-0.004, 0.011)):
        on_fixed = -0.0079 - _PAD_RADIUS, across, back - 0.101
        on_moving = -0.0123 + _PAD_RADIUS - 0.1 * back, back - 0.079, 0.019 + across
        for jaw, place in ((fixed, on_fixed), (moving, on_moving)):
            harden(add_collider(spec, jaw, pos=place, size=(_PAD_RADIUS, 0, 0)))
