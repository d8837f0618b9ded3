"""The pour task's starts, observations and outcomes."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from pipeline.common.arrays import Array, Obs
from pipeline.envs.arm import SUCCESS, first_that_holds
from pipeline.envs.cameras import Camera
from pipeline.envs.robots.panda import panda
from pipeline.envs.robots.robot import HAND, install
from pipeline.envs.table import TableSimulation, draw_spot, empty_table
from pipeline.envs.tasks.pour.particles import REQUIRED_SHARE, UPRIGHT, heap, inside, shares, solve_sparsely
from pipeline.envs.tasks.pour.scene import (
    CUP,
    HAND_FROM_CUP,
    MUG,
    MUG_CENTRE,
    MUG_HALF_AREA,
    PARTICLE_COUNT,
    POUR_FROM,
    VARIANT_MUG,
    VARIANT_PARTICLE_COUNT,
    WALL,
    add_cup,
    add_mug,
    add_particles,
)

_HOME = np.array([-0.23, 0.53, -0.29, -2.0, 1.22, -0.37, 0.5])


class PourSimulation(TableSimulation):
    """The cup is fixed in a level hand that points along +y, which keeps joint 6 off its limit."""

    physics_version = 1
    start_centre = np.array([0.55, 0, 0.26])
    start_rotation = HAND_FROM_CUP.T
    cameras = {  # noqa: RUF012
        "front_image": Camera((0.46, 0.6, 0.6), (0.46, 0, 0.1), (0, 0, 1), 45),
        "wrist_image": Camera((-0.16, 0, -0.05), (0.1, 0.03, 0), (0, 0, 1), 70, frame=("site", HAND)),
    }

    def __init__(self, count: int, threads: int = 1, variant: bool = False) -> None:
        self.variant = variant
        self.mug = VARIANT_MUG if variant else MUG
        self.particle_count = VARIANT_PARTICLE_COUNT if variant else PARTICLE_COUNT
        spec = empty_table()
        solve_sparsely(spec)
        robot = install(spec, *panda(CUP.radius + WALL, hard_pads=False))
        add_cup(spec)
        add_mug(spec, self.mug).add_site(
            name="pour from", pos=np.add(POUR_FROM, (0, 0, self.mug.depth)), group=4
        )
        add_particles(spec, self.particle_count)
        super().__init__(spec.compile(), replace(robot, home=_HOME), count, threads)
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
        local = heap(rng, self.particle_count, ring=7, radius=0.02, centred=True)
        self.particles[row] = self.cup_pos[row] + local @ self.cup_rot[row].T

    def _held(self) -> list[tuple[Array, Array]]:
        in_cup = inside(self.particles, CUP, self.cup_pos, self.cup_rot)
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
        return shares(
            self.particles, (CUP, self.cup_pos, self.cup_rot), (self.mug, self.mug_pos, self.mug_rot)
        )
