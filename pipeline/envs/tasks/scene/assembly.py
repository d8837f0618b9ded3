"""Put a user's scene and its robot together as one model."""

from dataclasses import dataclass
from pathlib import Path

import mujoco
import numpy as np

from pipeline.common.errors import InputError
from pipeline.envs.actions import CONTROL_PERIOD
from pipeline.envs.robots.custom import fit_arm
from pipeline.envs.robots.panda import panda
from pipeline.envs.robots.robot import COLLISION_GROUP, HAND, TOOL, Robot, drop_keyframes, install
from pipeline.envs.robots.so101 import so101
from pipeline.envs.robots.ur5e import ur5e
from pipeline.envs.tasks.scene.config import CustomRobot, SceneConfig, Start

_ROBOTS = {"panda": panda, "so101": so101, "ur5e": ur5e}
# What holds where the scene does not say. Stiff servos need the integrator, and a firm grip the cone.
_OPTIONS = {"timestep": "0.005", "integrator": "implicitfast", "cone": "elliptic", "impratio": "10"}
_MOST_SUBSTEPS = 1000
_UNSEEN_BY_CAMERAS = 2  # A geom group.


@dataclass(frozen=True)
class Assembly:
    spec: mujoco.MjSpec
    robot: Robot
    warning: str | None


def assemble(config: SceneConfig, folder: Path) -> Assembly:
    spec = _load(folder / config.scene)
    _set_options(spec)
    warning = None
    if not isinstance(config.robot, CustomRobot):
        robot = install(spec, *_ROBOTS[config.robot](), config.base)
    elif config.robot.file:
        own = _load(folder / config.robot.file)
        robot, warning = fit_arm(own, config.robot.tool, config.robot.gripper, config.robot.home, TOOL)
        robot = install(spec, own, robot, config.base)
    elif any(config.base):
        raise InputError("base cannot move an arm that is part of the scene: move it in the MJCF")
    else:
        robot, warning = fit_arm(spec, config.robot.tool, config.robot.gripper, config.robot.home, HAND)
    drop_keyframes(spec)
    spec.nuserdata += len(robot.joints) + 1  # The servos' targets, and one number for a subclass.
    _free_fixtures(spec, config, robot)
    _group_geoms(spec, robot)
    _furnish(spec)
    return Assembly(spec, robot, warning)


def one_line(error: Exception) -> str:
    return " ".join(str(error).replace("XML Error:", "").replace("Error:", "").split())


def _load(path: Path) -> mujoco.MjSpec:
    if not path.is_file():
        nearby = ", ".join(sorted(file.name for file in path.parent.glob("*.xml"))) or "none"
        raise InputError(f"there is no file {path}. The MJCF files in that folder are: {nearby}")
    try:
        spec = mujoco.MjSpec.from_file(str(path.resolve()))
        spec.compiler.fusestatic = False  # It would drop bodies that the YAML names.
        spec.copy().compile()
    except (ValueError, mujoco.FatalError) as error:
        raise InputError(f"{path.name}: {one_line(error)}") from error
    return spec


def _set_options(spec: mujoco.MjSpec) -> None:
    for name, value in _OPTIONS.items():
        ours = mujoco.MjSpec.from_string(f'<mujoco><option {name}="{value}"/></mujoco>')
        if name == "integrator" or not spec.authored.option & ours.authored.option:
            setattr(spec.option, name, getattr(ours.option, name))
    if not CONTROL_PERIOD / _MOST_SUBSTEPS <= spec.option.timestep <= CONTROL_PERIOD / 10:
        raise InputError(
            f"the timestep must be from {CONTROL_PERIOD / _MOST_SUBSTEPS:g} to {CONTROL_PERIOD / 10:g} s"
        )
    spec.option.timestep = CONTROL_PERIOD / round(CONTROL_PERIOD / spec.option.timestep)
    spec.option.enableflags &= ~mujoco.mjtEnableBit.mjENBL_SLEEP.value  # A state would not decide the future.


def _free_fixtures(spec: mujoco.MjSpec, config: SceneConfig, robot: Robot) -> None:
    """A body without joints can start in different places only as a mocap body."""
    for body in spec.worldbody.bodies:
        if isinstance(config.start.get(body.name), Start) and not body.joints and body.name != robot.base:
            body.mocap = True


def _group_geoms(spec: mujoco.MjSpec, robot: Robot) -> None:
    """Camera observations show the scene as it looks, and the robot's far simpler collision shapes."""
    for geom in spec.geoms:
        if geom.group < COLLISION_GROUP:
            geom.group = 0
    for geom in spec.body(robot.base).find_all("geom"):
        if geom.group < COLLISION_GROUP and not geom.conaffinity:
            geom.group = _UNSEEN_BY_CAMERAS


def _furnish(spec: mujoco.MjSpec) -> None:
    """Light and a sky, for a scene that has none."""
    if not spec.lights:
        spec.worldbody.add_light(
            pos=(0.9, 0.5, 2), dir=(-0.25, -0.25, -1), diffuse=(0.5, 0.49, 0.46), cutoff=50
        )
        spec.visual.headlight.ambient, spec.visual.headlight.diffuse = np.full(3, 0.42), np.full(3, 0.3)
    sky = mujoco.mjtTexture.mjTEXTURE_SKYBOX
    if not any(texture.type == sky for texture in spec.textures):
        spec.add_texture(
            name="default sky",
            type=sky,
            builtin=mujoco.mjtBuiltin.mjBUILTIN_GRADIENT,
            rgb1=(0.93, 0.95, 0.98),
            rgb2=(0.62, 0.69, 0.78),
            width=32,
            height=192,
        )
    spec.visual.global_.offwidth = max(spec.visual.global_.offwidth, 1280)
    spec.visual.global_.offheight = max(spec.visual.global_.offheight, 960)
