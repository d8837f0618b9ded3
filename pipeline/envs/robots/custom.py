"""Any arm, from an MJCF model that names its tool site."""

from collections.abc import Sequence
from dataclasses import replace

import mujoco
import numpy as np

from pipeline.common.arrays import Array
from pipeline.common.errors import InputError
from pipeline.envs.arm import quaternion
from pipeline.envs.robots.gripping import GripperBench
from pipeline.envs.robots.robot import MARKER_GROUP, Gripper, Robot, add_servo, harden, joint_limits, mount

_FREQUENCY = 40.0  # rad/s, at which the servos' lag damps a joint critically.
_SATURATING_ERROR = 0.04  # rad. A servo is at least so stiff that this error asks for all its torque.
_SPEED_LIMIT = 2.5  # rad/s
_PANDA_REACH = 0.9  # m
_PROBE, _PROBE_SIDE = "grip probe", 0.02  # m
_ONE_AXIS = int(mujoco.mjtJoint.mjJNT_HINGE), int(mujoco.mjtJoint.mjJNT_SLIDE)
_JOINT_TRANSMISSION = int(mujoco.mjtTrn.mjTRN_JOINT)


def fit_arm(
    spec: mujoco.MjSpec, tool: str, gripper: str | None, home: Sequence[float] | None, hand: str
) -> tuple[Robot, str | None]:
    """Give the joints that lead to `tool` our servos, and add the site `hand` there. `home` is in degrees.

    Also returns a warning, if the jaws cannot grip.
    """
    model = spec.compile()
    sites = [site.name for site in spec.sites if site.name]
    if tool not in sites:
        raise InputError(
            f"robot.tool: there is no site {tool!r}. The sites are: {', '.join(sites) or 'none'}"
        )
    joints = _chain(model, tool)
    names = tuple(model.joint(joint).name or f"joint{joint}" for joint in joints)
    for element, name in [(spec.joints[joint], name) for joint, name in zip(joints, names, strict=True)]:
        element.name = name
    data = mujoco.MjData(model)
    data.qpos[model.jnt_qposadr[joints]] = posture = _home(spec.compile(), joints, names, home)
    mujoco.mj_forward(model, data)

    driven = (model.actuator_trntype == _JOINT_TRANSMISSION)[:, None] & (
        model.actuator_trnid[:, :1] == joints
    )
    others = [model.actuator(index).name for index in np.flatnonzero(~driven.any(1))]
    if gripper is not None and gripper not in others:
        raise InputError(
            f"robot.gripper: there is no actuator {gripper!r} beside the arm's. "
            f"The choices are: {', '.join(others) or 'none'}"
        )
    for actuator in [spec.actuators[index] for index in np.flatnonzero(driven.any(1))]:
        spec.delete(actuator)
    for joint, name, actuators in zip(joints, names, driven.T, strict=True):
        stiffness = _FREQUENCY**2 * _inertia(model, data, joint)
        limit = _torque_limit(model, joint, np.flatnonzero(actuators)) or stiffness * _SATURATING_ERROR
        add_servo(spec, spec.joint(name), max(stiffness, limit / _SATURATING_ERROR), limit)

    site, carrier = model.site(tool), spec.site(tool).parent
    carrier.add_site(name=hand, pos=site.pos, quat=site.quat, group=MARKER_GROUP)
    base = spec.bodies[model.body_rootid[site.bodyid[0]]]
    base.name = base.name or "robot base"
    mount(base)
    reach = np.linalg.norm(np.diff([*data.xanchor[joints], data.site(tool).xpos], axis=0), axis=1).sum()
    low, high = joint_limits(spec.compile(), names)
    reach += (high - low)[model.jnt_type[joints] != _ONE_AXIS[0]].sum() / 2
    size = float(min(reach / _PANDA_REACH, 1))
    x, y, z = (size * each for each in Robot.start_half_extent)
    robot = Robot(base.name, names, posture, np.full(len(names), _SPEED_LIMIT), None, size, 0.25, (x, y, z))
    return (robot, None) if gripper is None else _fit_gripper(spec, robot, gripper, tool)


def _chain(model: mujoco.MjModel, tool: str) -> list[int]:
    joints: list[int] = []
    body = model.body(model.site(tool).bodyid[0])
    while body.id:
        joints[:0] = range(body.jntadr[0], body.jntadr[0] + body.jntnum[0])
        body = model.body(body.parentid[0])
    if not joints or not np.isin(model.jnt_type[joints], _ONE_AXIS).all():
        raise InputError(f"robot.tool: site {tool!r} must hang from the world by hinge or slide joints alone")
    return joints


def _home(
    model: mujoco.MjModel, joints: list[int], names: Sequence[str], given: Sequence[float] | None
) -> Array:
    low, high = joint_limits(model, names)
    if given is None:
        posture = model.key_qpos[0] if model.nkey else model.qpos0
        return np.asarray(np.clip(posture[model.jnt_qposadr[joints]], low, high))
    if len(given) != len(joints):
        raise InputError(f"robot.home has {len(given)} numbers, but the joints are: {', '.join(names)}")
    home = np.where(model.jnt_type[joints] == _ONE_AXIS[0], np.radians(given), given)
    if outside := [name for name, bad in zip(names, (home < low) | (home > high), strict=True) if bad]:
        raise InputError(f"robot.home puts {', '.join(outside)} out of range")
    return home


def _inertia(model: mujoco.MjModel, data: mujoco.MjData, joint: int) -> float:
    unit, column = np.eye(model.nv)[model.jnt_dofadr[joint]], np.zeros(model.nv)
    mujoco.mj_mulM(model, data, column, unit)
    return float(column @ unit)


def _torque_limit(model: mujoco.MjModel, joint: int, actuators: Array) -> float | None:
    """The least that the joint or its actuator states. A motor states it as the range of its control."""
    limits = [model.jnt_actfrcrange[joint, 1]] if model.jnt_actfrclimited[joint] else []
    for index in actuators:
        gear = abs(model.actuator_gear[index, 0])
        if model.actuator_forcelimited[index]:
            limits.append(gear * model.actuator_forcerange[index, 1])
        elif model.actuator_ctrllimited[index] and not model.actuator_biastype[index]:
            limits.append(gear * model.actuator_gainprm[index, 0] * model.actuator_ctrlrange[index, 1])
    return min(limits, default=None)


def _fit_gripper(spec: mujoco.MjSpec, robot: Robot, actuator: str, tool: str) -> tuple[Robot, str | None]:
    """Find which end of the control's range opens the jaws, and try them on a small cube."""
    model = spec.compile()
    if not model.actuator(actuator).ctrllimited[0]:
        raise InputError(f"robot.gripper: actuator {actuator!r} needs a ctrlrange, from closed to open")
    palm = model.body_weldid[model.site(tool).bodyid[0]]
    carried = {palm}
    for body in range(palm + 1, model.nbody):
        carried |= {body} if model.body_parentid[body] in carried else set()
    jaws = [geom for geom in spec.geoms if geom.conaffinity and model.geom_bodyid[geom.id] in carried]
    moving = [geom.id for geom in jaws if model.body_weldid[model.geom_bodyid[geom.id]] != palm]
    for geom in jaws:
        harden(geom)

    trial = spec.copy()
    trial.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    trial.option.cone, trial.option.impratio = mujoco.mjtCone.mjCONE_ELLIPTIC, 10
    probe = trial.worldbody.add_body(name=_PROBE, pos=(0, 0, 100))
    probe.add_freejoint()
    probe.add_geom(
        name=_PROBE, type=mujoco.mjtGeom.mjGEOM_BOX, size=[_PROBE_SIDE / 2] * 3, contype=1, mass=0.02
    )
    low, high = model.actuator(actuator).ctrlrange.tolist()
    bench = GripperBench(trial.compile(), replace(robot, gripper=Gripper((actuator,), low, high)))

    def spread(control: float) -> float:
        bench.move_freely(control)
        offsets = bench.data.geom_xpos[moving] - bench.data.site(tool).xpos
        return float(np.linalg.norm(offsets, axis=1).sum())

    gripper = Gripper((actuator,), *sorted((low, high), key=spread))
    bench.robot = robot = replace(robot, gripper=gripper)
    bench.move_freely(gripper.open)
    bench.data.joint(bench.model.body(_PROBE).jntadr[0]).qpos[3:] = quaternion(bench.data.site(tool).xmat)
    point = bench.data.site(tool).xpos.copy()
    if (
        bench.close_on(_PROBE, point)
        and np.linalg.norm(bench.data.body(_PROBE).xpos - point) < _PROBE_SIDE / 2
    ):
        return robot, None
    return robot, (
        f"the jaws cannot hold a {100 * _PROBE_SIDE:g} cm cube at site {tool!r}. Put the site between them. "
        "MuJoCo collides a mesh as its convex hull, so jaws may need small boxes or spheres as pads instead"
    )
