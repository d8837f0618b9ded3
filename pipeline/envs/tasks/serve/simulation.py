"""The serve task's scene, starts, observations and outcomes."""

from dataclasses import replace
from functools import cached_property

import mujoco
import numpy as np

from pipeline.common.arrays import Array, Obs
from pipeline.envs.arm import SUCCESS, first_that_holds
from pipeline.envs.cameras import Camera
from pipeline.envs.robots.panda import panda
from pipeline.envs.robots.robot import HAND, MARKER_GROUP, install
from pipeline.envs.table import at_rest, draw_spot
from pipeline.envs.tasks.chore import ChoreSimulation, chore_table
from pipeline.envs.tasks.plate.dimensions import HAND_CLEARANCE
from pipeline.envs.tasks.pour.particles import REQUIRED_SHARE, UPRIGHT, heap, inside, shares, solve_sparsely
from pipeline.envs.tasks.pour.scene import (
    FLOOR,
    MUG,
    MUG_HALF_AREA,
    PARTICLE_COUNT,
    VARIANT_MUG,
    VARIANT_PARTICLE_COUNT,
    WALL,
    Vessel,
    add_mug,
    add_particles,
    shape_vessel,
)
from pipeline.envs.tasks.serve.layout import (
    COASTER_CENTRE,
    COASTER_HALF_AREA,
    COASTER_RADIUS,
    COASTER_THICKNESS,
    CUP_DEPTH,
    CUP_MASS,
    CUP_RADIUS,
    MOST_OFF_CENTRE,
    MUG_CENTRE,
    POINTING,
    SLIDING,
)

CUP = Vessel(CUP_RADIUS, CUP_DEPTH, CUP_MASS)
_STANDING_HEIGHT = COASTER_THICKNESS + FLOOR
_HOME = np.array([-0.23, 0.53, -0.29, -2.0, 1.22, -0.37, 0.5])


class ServeSimulation(ChoreSimulation):
    """The hand points along +y and a little down, as in the pour task, and grips the cup from the side."""

    physics_version = 1
    start_centre = np.array([0.46, -0.11, 0.24])
    start_rotation = np.column_stack([np.cross(SLIDING, POINTING), SLIDING, POINTING])
    cameras = {  # noqa: RUF012
        "front_image": Camera((0.95, 0.25, 0.6), (0.45, 0.05, 0.06), (0, 0, 1), 52),
        "wrist_image": Camera((-0.12, 0, -0.08), (0.02, 0, 0.06), (-1, 0, 0), 80, frame=("site", HAND)),
    }

    def __init__(self, count: int, threads: int = 1, variant: bool = False) -> None:
        self.variant = variant
        self.mug = VARIANT_MUG if variant else MUG
        self.particle_count = VARIANT_PARTICLE_COUNT if variant else PARTICLE_COUNT
        spec = chore_table(camera=(1.05, 0.6, 0.5), looks_at=(0.44, 0, 0.12))
        solve_sparsely(spec)
        robot = install(spec, *panda())
        _add_cup_on_coaster(spec)
        mug = add_mug(spec, self.mug)
        mug.add_site(name="mouth", pos=(0, 0, self.mug.depth), group=MARKER_GROUP)
        add_particles(spec, self.particle_count)
        _deepen_floor(spec, mug)
        super().__init__(spec.compile(), replace(robot, home=_HOME), count, threads, ["particle_*"])
        self.cup_pos, self.cup_rot = self.site_pose("cup")
        self.mug_pos, self.mug_rot = self.site_pose("mug")
        self.cup_joint, self.mug_joint = self.batch.joint("cup"), self.batch.joint("mug")
        self.coaster_pos = self.batch.mocap_pos[:, 0]
        self.particles = self.qpos[:, -3 * self.particle_count :].reshape(count, -1, 3)

    def outcomes(self) -> Array:
        in_cup, in_mug = self._shares
        gap, upright = self.hand_gap(), self.cup_rot[:, 2, 2] >= UPRIGHT
        centred = np.linalg.norm((self.cup_pos - self.coaster_pos)[:, :2], axis=1) <= MOST_OFF_CENTRE
        stands = upright & at_rest(self.cup_joint.qvel) & (self.cup_pos[:, 2] < _STANDING_HEIGHT + 0.01)
        return first_that_holds(
            {
                "mug knocked over": self.mug_rot[:, 2, 2] < UPRIGHT,
                "cup dropped": (gap > 0) & ~upright,
                "spilled": in_cup + in_mug < REQUIRED_SHARE,
                "cup off the coaster": (gap > 0) & ~centred,
                SUCCESS: (in_mug >= REQUIRED_SHARE) & stands & (gap >= HAND_CLEARANCE),
            }
        )

    def hand_gap(self) -> Array:
        """A lower bound on the distance from the cup to the hand or the space between its tips."""
        middle = self.cup_pos + (CUP.depth - FLOOR) / 2 * self.cup_rot[..., 2]
        size = CUP.radius + WALL, (CUP.depth + FLOOR) / 2
        return self._hand.gaps(middle[:, None], self.cup_rot[:, None], *size)[:, 0]

    def refresh(self, rows: Array | None = None) -> None:
        super().refresh(rows)
        vars(self).pop("_shares", None)

    def measures(self) -> dict[str, Array]:
        return {"share_in_mug": self._shares[1]}

    def _place_objects(self, row: int, rng: np.random.Generator) -> None:
        cup = self.cup_joint.qpos[row, :3]
        cup[:2] = self.coaster_pos[row, :2] = draw_spot(rng, COASTER_CENTRE, COASTER_HALF_AREA, False)
        self.mug_joint.qpos[row, :2] = draw_spot(rng, MUG_CENTRE, MUG_HALF_AREA, self.variant)
        self.particles[row] = cup + heap(rng, self.particle_count, ring=4, radius=0.013, centred=False)

    def _held(self) -> list[tuple[Array, Array]]:
        held = self.hand_gap() <= 0
        carried = inside(self.particles, CUP, self.cup_pos, self.cup_rot).T & held
        return [(self.cup_joint.qpos[:, :3], held), *zip(self.particles.swapaxes(0, 1), carried, strict=True)]

    def _sense(self) -> Obs:
        return super()._sense() | {"fill_levels": np.stack(self._shares, 1)}

    @cached_property
    def _shares(self) -> tuple[Array, Array]:
        return shares(
            self.particles, (CUP, self.cup_pos, self.cup_rot), (self.mug, self.mug_pos, self.mug_rot)
        )


def _deepen_floor(spec: mujoco.MjSpec, mug: mujoco.MjsBody) -> None:
    """A falling particle would pass the mug's floor in one time step, so particles meet a thicker one."""
    floor, particles = mug.geoms[0], 2  # A collision bit.
    for geom in spec.geoms:
        if geom.parent.name.startswith("particle"):
            geom.contype = geom.conaffinity = particles
        elif geom.conaffinity and geom is not floor:
            geom.conaffinity |= particles
    deep = {"size": (floor.size[0], 2 * FLOOR, 0), "pos": (0, 0, -2 * FLOOR), "group": MARKER_GROUP}
    mug.add_geom(type=floor.type, mass=0, contype=0, conaffinity=particles, **deep)


def _add_cup_on_coaster(spec: mujoco.MjSpec) -> None:
    spec.add_material(name="cork", rgba=(0.8, 0.55, 0.3, 1), specular=0)
    coaster = spec.worldbody.add_body(name="coaster", mocap=True, pos=(*COASTER_CENTRE, COASTER_THICKNESS))
    half_height = 0.02  # Most of it lies in the table, since nothing passes through a thick shape.
    coaster.add_geom(
        type=mujoco.mjtGeom.mjGEOM_CYLINDER,
        size=(COASTER_RADIUS, half_height, 0),
        pos=(0, 0, -half_height),
        friction=(0.4, 0, 0),
        priority=2,
        material="cork",
    )
    cup = spec.worldbody.add_body(name="cup", pos=(*COASTER_CENTRE, _STANDING_HEIGHT))
    cup.add_freejoint(name="cup")
    shape_vessel(spec, cup, CUP, "glass")
