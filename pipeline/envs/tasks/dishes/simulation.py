"""The dishes task's scene, starts, observations and outcomes."""

from dataclasses import replace

import mujoco
import numpy as np

from pipeline.common.arrays import Array, Obs
from pipeline.common.errors import InputError
from pipeline.envs.arm import SUCCESS, first_that_holds, quaternion
from pipeline.envs.cameras import Camera
from pipeline.envs.robots.panda import panda
from pipeline.envs.robots.robot import HAND, MARKER_GROUP, install
from pipeline.envs.table import at_rest, draw_spot, draw_turn
from pipeline.envs.tasks.chore import ChoreSimulation, chore_table
from pipeline.envs.tasks.dishes.layout import (
    DEFAULT_PLATES,
    GLAZES,
    HOLDER_HALF_AREA,
    HOLDER_MAX_TURN,
    HOLDER_PEG_SPACING,
    HOLDER_PITCH,
    MOST_PLATES,
    RACK_HALF_AREA,
    TARGET_PITCH,
    USUAL_AXES,
    centres,
    row,
)
from pipeline.envs.tasks.plate.dimensions import (
    HAND_CLEARANCE,
    PLATE_MASS,
    PLATE_RADIUS,
    RACK_MAX_TURN,
    SEAT_HEIGHT,
    SLOT_COUNT,
    VARIANT_RACK_LIFT,
)
from pipeline.envs.tasks.plate.judging import CrackSensors, hand_gaps, seating
from pipeline.envs.tasks.plate.scene import UPRIGHT, RackDesign, add_plate, add_rack, pegs_for

# Its plates stand on the table, with a little play between the rails.
_HOLDER = RackDesign("steel", rail_offset=0.063, rail_height=0.008, peg_height=0.08)
_HOME = np.array([0, -0.13, 0, -2.05, 0, 0.35, np.pi / 2])


class DishesSimulation(ChoreSimulation):
    """Plate i starts in the holder's slot i, and belongs at the rack's site `slot_i`."""

    physics_version = 1
    start_centre = np.array([0.475, 0, 0.35])
    start_rotation = USUAL_AXES @ np.diag([1.0, -1, -1])
    cameras = {  # noqa: RUF012
        "front_image": Camera((1.0, 0, 0.8), (0.46, 0, 0.1), (0, 0, 1), 52),
        "wrist_image": Camera((0.15, 0, 0), (0.02, 0, 0.2), (1, 0, 0), 70, frame=("site", HAND)),
    }
    substep_records = ("sensordata",)

    def __init__(
        self, count: int, threads: int = 1, variant: bool = False, plates: int = DEFAULT_PLATES
    ) -> None:
        if type(plates) is not int or not 1 <= plates <= MOST_PLATES:
            raise InputError(f"task.plates must be a whole number from 1 to {MOST_PLATES}, not {plates!r}")
        self.variant, names = variant, [f"plate_{number}" for number in range(plates)]
        self._homes, self._slots = row(plates, HOLDER_PITCH), row(plates, TARGET_PITCH)
        self._holder_centre, self._rack_centre = centres(plates)
        self._holder_pegs = np.add.outer(
            self._homes, [-HOLDER_PEG_SPACING / 2, HOLDER_PEG_SPACING / 2]
        ).ravel()
        self._rack_pegs = pegs_for(max(2 * plates - 1, SLOT_COUNT))
        spec = chore_table(camera=(1.3, 0.42, 0.68), looks_at=(0.44, 0, 0.21))
        robot = install(spec, *panda(hard_pads=False))
        spec.nuserdata = len(robot.joints) + plates
        self._furnish(spec, names)
        self._cracks = CrackSensors(spec, names, ["holder", "rack"])
        super().__init__(spec.compile(), replace(robot, home=_HOME), count, threads)
        bodies = slice(-plates, None)  # The plates come last, in all of these.
        self.plate_pos = self.batch.bind("xpos")[:, bodies]
        self.plate_rot = self.batch.bind("xmat")[:, bodies].reshape(count, plates, 3, 3)
        self.plate_qpos = self.qpos[:, -7 * plates :].reshape(count, plates, 7)
        self._plate_qvel = self.batch.bind("qvel")[:, -6 * plates :].reshape(count, plates, 6)
        self.cracked = self.batch.bind("userdata")[:, bodies]
        self._holder, self._rack = self.site_pose("holder"), self.site_pose("rack")

    def outcomes(self) -> Array:
        placed, misplaced, dropped = self._judge()
        return first_that_holds(
            {
                "dropped": np.any(dropped, 1),
                "cracked": self.cracked.any(1),
                "wrong slot": np.any(misplaced, 1),
                SUCCESS: np.all(placed, 1),
            }
        )

    def placed(self) -> Array:
        """For each copy and plate, whether it rests in its slot, uncracked and released."""
        return self._judge()[0]

    def measures(self) -> dict[str, Array]:
        return {"plates_placed": self.placed().sum(1, dtype=float)}

    def refresh(self, rows: Array | None = None) -> None:
        super().refresh(rows)
        self._verdicts: tuple[Array, Array, Array] | None = None

    def return_to_holder(self, copy: int, plate: int) -> None:
        """Stand a plate where it started, as a meddling person might. For benchmarks: it teleports."""
        self._stand_in_holder(copy, plate)
        self.refresh(np.array([copy]))

    def _furnish(self, spec: mujoco.MjSpec, names: list[str]) -> None:
        glazes = [f"{name} glaze" for name in names]
        for glaze, colour in zip(glazes, GLAZES, strict=False):
            spec.add_material(name=glaze, rgba=colour, specular=0.6, shininess=0.8)
        spec.add_material(name="steel", rgba=(0.72, 0.75, 0.79, 1), specular=0.8, shininess=0.8)
        holder = add_rack(spec, "holder", (*self._holder_centre, 0), self._holder_pegs, {}, _HOLDER)
        marks = dict(zip(self._slots.tolist(), glazes, strict=True))
        rack = add_rack(
            spec, "rack", (*self._rack_centre, VARIANT_RACK_LIFT * self.variant), self._rack_pegs, marks
        )
        for body, seat_height in ((holder, PLATE_RADIUS), (rack, SEAT_HEIGHT)):
            body.quat = quaternion(USUAL_AXES)
            body.add_site(name=body.name, pos=(0, 0, seat_height), group=MARKER_GROUP)
        for number, (name, glaze) in enumerate(zip(names, glazes, strict=True)):
            rack.add_site(
                name=f"slot_{number}", pos=(0, self._slots[number], SEAT_HEIGHT), group=MARKER_GROUP
            )
            plate = add_plate(spec, name, PLATE_MASS * (2 if self.variant else 1), glaze)
            plate.pos = (*self._holder_centre, 0) + USUAL_AXES @ (0, self._homes[number], PLATE_RADIUS)
            plate.quat = quaternion(USUAL_AXES @ UPRIGHT)

    def _judge(self) -> tuple[Array, Array, Array]:
        """Which plates are placed, which are in a wrong slot, and which are dropped."""
        if self._verdicts is None:
            plates = self.plate_pos, self.plate_rot
            in_rack, in_slot, misplaced = seating(*plates, *self._rack, self._rack_pegs[-1], self._slots)
            in_holder = seating(*plates, *self._holder, self._holder_pegs[-1], self._homes)[0]
            gaps = hand_gaps(self._hand, *plates)
            placed = in_slot & at_rest(self._plate_qvel) & (gaps >= HAND_CLEARANCE) & (self.cracked == 0)
            self._verdicts = placed, misplaced, (gaps > 0) & ~in_rack & ~in_holder
        return self._verdicts

    def _place_objects(self, row: int, rng: np.random.Generator) -> None:
        spots, turns = self.batch.mocap_pos[row, :, :2], self.batch.mocap_quat[row]
        spots[0] = draw_spot(rng, self._holder_centre, HOLDER_HALF_AREA, False)
        spots[1] = draw_spot(rng, self._rack_centre, RACK_HALF_AREA, self.variant)
        for turn, most in zip(turns, (HOLDER_MAX_TURN, RACK_MAX_TURN), strict=True):
            mujoco.mju_mulQuat(turn, draw_turn(rng, most), quaternion(USUAL_AXES))
        for plate in range(len(self._homes)):
            self._stand_in_holder(row, plate)

    def _stand_in_holder(self, copy: int, plate: int) -> None:
        pose, turn = self.plate_qpos[copy, plate], self.batch.mocap_quat[copy, 0]
        mujoco.mju_rotVecQuat(pose[:3], np.array([0, self._homes[plate], PLATE_RADIUS]), turn)
        pose[:3] += self.batch.mocap_pos[copy, 0]
        mujoco.mju_mulQuat(pose[3:], turn, quaternion(UPRIGHT))
        self._plate_qvel[copy, plate] = 0

    def _held(self) -> list[tuple[Array, Array]]:
        held = hand_gaps(self._hand, self.plate_pos, self.plate_rot) <= 0
        return list(zip(self.plate_qpos[..., :3].swapaxes(0, 1), held.T, strict=True))

    def _sense(self) -> Obs:
        return super()._sense() | {"cracked": self.cracked}

    def _judge_substeps(self, records: dict[str, Array]) -> None:
        self.cracked[self._cracks.broken(records["sensordata"])] = 1
