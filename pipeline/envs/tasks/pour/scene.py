"""The cup, the mug and the particles, as bodies to add to a model."""

from dataclasses import dataclass, replace

import mujoco
import numpy as np

from pipeline.envs.arm import quaternion
from pipeline.envs.robots.panda import HAND_BODY
from pipeline.envs.robots.robot import HAND, PREFIX
from pipeline.envs.table import add_turned_shape


@dataclass(frozen=True)
class Vessel:
    """An open vessel in metres and kilograms. Its origin is the middle of its inner floor."""

    radius: float  # To the inner corners of the wall.
    depth: float
    mass: float


CUP = Vessel(radius=0.033, depth=0.075, mass=0.08)
MUG = Vessel(radius=0.04, depth=0.085, mass=0.25)
VARIANT_MUG = replace(MUG, depth=MUG.depth + 0.03)
WALL, FLOOR = 0.005, 0.01  # Thicknesses.
MUG_CENTRE, MUG_HALF_AREA = np.array([0.46, 0.0]), np.array([0.075, 0.2])

PARTICLE_COUNT, VARIANT_PARTICLE_COUNT = 16, 24
PARTICLE_RADIUS, PARTICLE_MASS = 0.008, 0.003

# From the mug's mouth to the upright cup's lip. Tipping lowers the lip, and the particles fly on.
POUR_FROM = (0.031, 0, 0.118)
_WALL_PANELS = 8
_CUP_GRASP_HEIGHT = 0.035
HAND_FROM_CUP = np.array([[0, 0, -1.0], [-1, 0, 0], [0, 1, 0]])


def add_cup(spec: mujoco.MjSpec) -> None:
    hand = spec.site(HAND)
    mount = spec.body(PREFIX + HAND_BODY).add_frame(pos=hand.pos, quat=hand.quat)
    cup = mount.add_body(
        name="cup", pos=(_CUP_GRASP_HEIGHT, 0, 0), quat=quaternion(HAND_FROM_CUP), gravcomp=1
    )
    shape_vessel(spec, cup, CUP, "glass")
    cup.add_site(name="lip", pos=(-CUP.radius, 0, CUP.depth), group=4)


def add_mug(spec: mujoco.MjSpec, vessel: Vessel) -> mujoco.MjsBody:
    mug = spec.worldbody.add_body(name="mug", pos=(*MUG_CENTRE, FLOOR))
    mug.add_freejoint(name="mug")
    shape_vessel(spec, mug, vessel, "blue glaze")
    angle = np.linspace(-np.pi / 2, np.pi / 2, 7)
    handle = np.c_[
        np.zeros(7), vessel.radius + WALL + 0.028 * np.cos(angle), vessel.depth / 2 + 0.028 * np.sin(angle)
    ]
    for ends in np.c_[handle[:-1], handle[1:]]:
        mug.add_geom(
            type=mujoco.mjtGeom.mjGEOM_CAPSULE,
            fromto=ends,
            size=(0.005, 0, 0),
            mass=0.002,
            material="blue glaze",
        )
    return mug


def add_particles(spec: mujoco.MjSpec, count: int) -> None:
    """Slippery spheres. Spin cannot matter to them, so each is free along three axes only."""
    for number in range(count):
        particle = spec.worldbody.add_body(name=f"particle_{number}")
        for axis in np.eye(3):
            particle.add_joint(type=mujoco.mjtJoint.mjJNT_SLIDE, axis=axis, damping=PARTICLE_MASS)
        particle.add_geom(
            size=(PARTICLE_RADIUS, 0, 0), mass=PARTICLE_MASS, condim=1, priority=1, material="sweets"
        )


def shape_vessel(spec: mujoco.MjSpec, body: mujoco.MjsBody, vessel: Vessel, material: str) -> None:
    body.add_site(name=body.name, group=4)
    outer = vessel.radius + WALL
    body.add_geom(
        group=3,
        type=mujoco.mjtGeom.mjGEOM_CYLINDER,
        size=(outer - 0.002, FLOOR / 2, 0),
        pos=(0, 0, -FLOOR / 2),
        mass=0.3 * vessel.mass,
    )
    half_angle = np.pi / _WALL_PANELS
    middle = vessel.radius * np.cos(half_angle) + WALL / 2
    for angle in 2 * half_angle * np.arange(_WALL_PANELS):
        body.add_geom(
            group=3,
            type=mujoco.mjtGeom.mjGEOM_BOX,
            size=(WALL / 2, outer * np.sin(half_angle), vessel.depth / 2),
            pos=(middle * np.cos(angle), middle * np.sin(angle), vessel.depth / 2),
            quat=(np.cos(angle / 2), 0, 0, np.sin(angle / 2)),
            mass=0.7 * vessel.mass / _WALL_PANELS,
        )
    inner, rim = vessel.radius - 0.001, vessel.depth
    profile = [
        (0, -FLOOR),
        (outer - 0.004, -FLOOR),
        (outer - 0.001, -0.006),
        (outer - 0.001, rim - 0.001),
        (inner + 0.002, rim),
        (inner, rim - 0.001),
        (inner, 0),
        (0, 0),
    ]
    add_turned_shape(spec, body, profile, material)
