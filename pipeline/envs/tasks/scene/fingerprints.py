"""Digests of a scene's parts, by which a file notices that the scene has changed, and where."""

import hashlib

import numpy as np

from pipeline.envs.tasks.scene.config import CustomRobot, SceneConfig
from pipeline.envs.tasks.scene.parts import Parts

# Comments, layout, colours and the success conditions change nothing that a demo holds.
_FIELDS = {
    "body": ("pos", "quat", "mass"),
    "geom": (
        "type",
        "size",
        "pos",
        "quat",
        "friction",
        "solref",
        "solimp",
        "condim",
        "contype",
        "conaffinity",
    ),
    "jnt": ("type", "pos", "axis", "range", "stiffness"),
    "dof": ("damping", "frictionloss", "armature"),
    "site": ("pos",),
}


def fingerprints(config: SceneConfig, parts: Parts) -> dict[str, str]:
    model = parts.model
    solid = (model.geom_contype | model.geom_conaffinity) != 0

    def numbers(bodies: list[int]) -> list[object]:
        found = []
        for kind, fields in _FIELDS.items():
            owners = np.arange(model.nbody) if kind == "body" else getattr(model, f"{kind}_bodyid")
            chosen = np.isin(owners, bodies) & (solid if kind == "geom" else True)
            found += [
                (np.round(getattr(model, f"{kind}_{field}")[chosen], 5) + 0).tolist() for field in fields
            ]
        return found

    robot: object = config.robot
    if isinstance(config.robot, CustomRobot):
        robot = config.robot.home, numbers(np.flatnonzero(parts.is_robot).tolist())
    content = {
        "the robot": (robot, [float(each) for each in config.base]),
        "actions": config.actions,
        "start": sorted(
            (name, start if isinstance(start, tuple) else start.model_dump(exclude_defaults=True))
            for name, start in config.start.items()
        ),
        "the physics options": (
            model.opt.timestep,
            model.opt.gravity.tolist(),
            model.opt.impratio,
            int(model.opt.cone),
        ),
        "the world's geoms": numbers([0]),
        **{f"body {name}": numbers([body]) for name, body in parts.bodies.items()},
    }
    return {part: hashlib.sha256(repr(value).encode()).hexdigest()[:12] for part, value in content.items()}
