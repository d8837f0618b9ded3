"""Pour a cup of particles into a mug, and bring the cup upright again."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import mujoco
import numpy as np

from pipeline.common.arrays import Array, Obs
from pipeline.envs import scene
from pipeline.envs.arm import SUCCESS, ArmSimulation, draw_spot, first_that_holds, quaternion
from pipeline.envs.cameras import Camera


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
REQUIRED_SHARE = 0.9
UPRIGHT = np.cos(np.radians(15))

_WALL_PANELS = 8
_CUP_GRASP_HEIGHT = 0.035
_HAND_FROM_CUP = np.array([[0, 0, -1.0], [-1, 0, 0], [0, 1, 0]])


class PourSimulation(ArmSimulation):
    """The cup is fixed in a level hand that points along +y, which keeps joint 6 off its limit."""

    physics_version = 1
    action_size = 6
    home_joints = np.array([-0.23, 0.53, -0.29, -2.0, 1.22, -0.37, 0.5])
    start_centre = np.array([0.55, 0, 0.26])
    start_rotation = _HAND_FROM_CUP.T
    cameras: ClassVar = {
        "front_image": Camera((0.46, 0.6, 0.6), (0.46, 0, 0.1), (0, 0, 1), 45),
        "wrist_image": Camera((-0.16, 0, -0.05), (0.1, 0.03, 0), (0, 0, 1), 70, on_hand=True),
    }

    def __init__(self, count: int, threads: int = 1, variant: bool = False) -> None:
        self.variant = variant
        self.mug = VARIANT_MUG if variant else MUG
        self.particle_count = VARIANT_PARTICLE_COUNT if variant else PARTICLE_COUNT
        spec = scene.panda_at_table()
        spec.option.jacobian = mujoco.mjtJacobian.mjJAC_SPARSE
        spec.option.disableflags |= mujoco.mjtDisableBit.mjDSBL_ISLAND.value  # Faster at this size.
        scene.fix_fingers(spec, CUP.radius + WALL)
        _add_cup(spec)
        _add_mug(spec, self.mug)
        _add_particles(spec, self.particle_count)
        super().__init__(spec, count, threads)
        self.cup_pos, self.cup_rot = self.site_pose("cup")
        self.mug_pos, self.mug_rot = self.site_pose("mug")
        self.mug_joint = self.batch.joint("mug")
        self.particles = self.qpos[:, -3 * self.particle_count :].reshape(count, -1, 3)

    def outcomes(self) -> Array:
        in_cup, in_mug = self._shares
        return first_that_holds(
            {
                "mug knocked over": self.mug_rot[:, 2, 2] < UPRIGHT,
                SUCCESS: (in_mug >= REQUIRED_SHARE) & (self.cup_rot[:, 2, 2] >= UPRIGHT),
                "spilled": in_cup + in_mug < REQUIRED_SHARE,
            }
        )

    def refresh(self, rows: Array | None = None) -> None:
        super().refresh(rows)
        vars(self).pop("_shares", None)

    def measures(self) -> dict[str, Array]:
        return {"share_in_mug": self._shares[1]}

    def _place_objects(self, row: int, rng: np.random.Generator) -> None:
        self.mug_joint.qpos[row, :2] = draw_spot(rng, MUG_CENTRE, MUG_HALF_AREA, self.variant)
        layer, place = np.divmod(np.arange(self.particle_count), 8)
        angle = 2 * np.pi * (place + layer / 2) / 7 + rng.uniform(0, 2 * np.pi)
        radius = np.where(place < 7, 0.02, 0) + rng.uniform(-1e-3, 1e-3, self.particle_count)
        heap = np.c_[radius * np.cos(angle), radius * np.sin(angle), PARTICLE_RADIUS * (1 + 2 * layer)]
        self.particles[row] = self.cup_pos[row] + heap @ self.cup_rot[row].T

    def _held(self) -> list[tuple[Array, Array]]:
        in_cup = self._inside(CUP, self.cup_pos, self.cup_rot)
        return list(zip(self.particles.swapaxes(0, 1), in_cup.T, strict=True))

    def _sense(self) -> Obs:
        cup_axis, mug_axis = self.cup_rot[..., 2], self.mug_rot[..., 2]
        cup_mouth = self.cup_pos + CUP.depth * cup_axis
        mug_mouth = self.mug_pos + self.mug.depth * mug_axis
        return {
            "cup_axis": cup_axis,
            "mug_position": self.mug_pos,
            "mug_axis": mug_axis,
            "hand_to_mug": mug_mouth - self.hand_pos,
            "cup_to_mug": mug_mouth - cup_mouth,
            "fill_levels": np.stack(self._shares, 1),
        }

    @cached_property
    def _shares(self) -> tuple[Array, Array]:
        """The share of the particles in the cup, and of those in the mug but not in the cup."""
        in_cup = self._inside(CUP, self.cup_pos, self.cup_rot)
        in_mug = self._inside(self.mug, self.mug_pos, self.mug_rot) & ~in_cup
        return in_cup.mean(1), in_mug.mean(1)

    def _inside(self, vessel: Vessel, position: Array, rotation: Array) -> Array:
        local = (self.particles - position[:, None]) @ rotation
        height = local[..., 2]
        inside: Array = (
            (np.hypot(local[..., 0], local[..., 1]) < vessel.radius)
            & (height > -FLOOR / 2)
            & (height < vessel.depth)
        )
        return inside


def _add_cup(spec: mujoco.MjSpec) -> None:
    hand = spec.site("hand")
    mount = spec.body(scene.HAND_BODY).add_frame(pos=hand.pos, quat=hand.quat)
    cup = mount.add_body(
        name="cup", pos=(_CUP_GRASP_HEIGHT, 0, 0), quat=quaternion(_HAND_FROM_CUP), gravcomp=1
    )
    _shape_vessel(spec, cup, CUP, "glass")


def _add_mug(spec: mujoco.MjSpec, vessel: Vessel) -> None:
    mug = spec.worldbody.add_body(name="mug", pos=(*MUG_CENTRE, FLOOR))
    mug.add_freejoint(name="mug")
    _shape_vessel(spec, mug, vessel, "blue glaze")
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


def _add_particles(spec: mujoco.MjSpec, count: int) -> None:
    """Slippery spheres. Spin cannot matter to them, so each is free along three axes only."""
    for _ in range(count):
        particle = spec.worldbody.add_body()
        for axis in np.eye(3):
            particle.add_joint(type=mujoco.mjtJoint.mjJNT_SLIDE, axis=axis, damping=PARTICLE_MASS)
        particle.add_geom(
            size=(PARTICLE_RADIUS, 0, 0), mass=PARTICLE_MASS, condim=1, priority=1, material="sweets"
        )


def _shape_vessel(spec: mujoco.MjSpec, body: mujoco.MjsBody, vessel: Vessel, material: str) -> None:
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
    scene.add_turned_shape(spec, body, profile, material)
