"""The plate task's starts, observations and outcomes."""

from dataclasses import replace

import numpy as np

from pipeline.common.arrays import Array, Obs
from pipeline.envs.arm import SUCCESS, cross, first_that_holds, quaternion
from pipeline.envs.cameras import Camera
from pipeline.envs.robots.panda import HandSpheres, panda
from pipeline.envs.robots.robot import HAND, install
from pipeline.envs.table import TableSimulation, at_rest, draw_spot, draw_turn, empty_table, stop_creep
from pipeline.envs.tasks.plate.dimensions import (
    GRASP_OFFSET,
    HAND_CLEARANCE,
    PLATE_MASS,
    PLATE_THICKNESS,
    RACK_CENTRE,
    RACK_HALF_AREA,
    RACK_MAX_TURN,
    SEAT_HEIGHT,
    SLOT_COUNT,
    VARIANT_RACK_LIFT,
)
from pipeline.envs.tasks.plate.judging import CrackSensors, hand_gaps, seating
from pipeline.envs.tasks.plate.scene import UPRIGHT, add_plate, add_rack, pegs_for

_HOME = np.array([0, -0.13, 0, -2.05, 0, 0.35, 0])


class PlateSimulation(TableSimulation):
    """The plate starts between the fingers, held by friction alone."""

    physics_version = 1
    start_centre = np.array([0.475, 0, 0.35])
    start_rotation = np.diag([1.0, -1, -1])
    cameras = {  # noqa: RUF012
        "front_image": Camera((0.95, 0, 0.55), (0.5, 0, 0.06), (0, 0, 1), 54),
        "wrist_image": Camera((0.15, 0, 0), (0.02, 0, 0.2), (1, 0, 0), 70, frame=("site", HAND)),
    }
    substep_records = ("sensordata",)

    def __init__(self, count: int, threads: int = 1, variant: bool = False) -> None:
        spec = empty_table()
        stop_creep(spec)
        robot = install(spec, *panda(hard_pads=False))
        place = *RACK_CENTRE, VARIANT_RACK_LIFT * variant
        rack = add_rack(spec, "rack", place, pegs_for(SLOT_COUNT), {0: "target"})
        rack.add_site(name="seat", pos=(0, 0, SEAT_HEIGHT), group=4)
        add_plate(spec, "plate", PLATE_MASS * (2 if variant else 1), "blue glaze")
        self._cracks = CrackSensors(spec, ["plate"], ["rack"])
        super().__init__(spec.compile(), replace(robot, home=_HOME), count, threads)
        self.variant = variant
        self.plate_pos, self.plate_rot = self.site_pose("plate")
        self.seat_pos, self.seat_rot = self.site_pose("seat")
        self.plate_joint = self.batch.joint("plate")
        self.fingers = self.qpos[:, len(robot.joints) : len(robot.joints) + 2]
        self.cracked = self.batch.bind("userdata")[:, -1]
        self._hand = HandSpheres(self.batch)

    def outcomes(self) -> Array:
        plate = self.plate_pos[:, None], self.plate_rot[:, None]
        in_rack, in_target, misplaced = (
            each[:, 0] for each in seating(*plate, self.seat_pos, self.seat_rot, pegs_for(SLOT_COUNT)[-1], 0)
        )
        gap = self.hand_gap()
        return first_that_holds(
            {
                "dropped": (gap > 0) & ~in_rack,
                "cracked": self.cracked > 0,
                "wrong slot": misplaced,
                SUCCESS: in_target & at_rest(self.plate_joint.qvel) & (gap >= HAND_CLEARANCE),
            }
        )

    def hand_gap(self) -> Array:
        return hand_gaps(self._hand, self.plate_pos[:, None], self.plate_rot[:, None])[:, 0]

    def put_plate_in_hand(self, row: int) -> None:
        """For resets only: it teleports."""
        self.fingers[row] = PLATE_THICKNESS / 2
        self.plate_joint.qpos[row, :3] = self.hand_pos[row] + GRASP_OFFSET * self.hand_rot[row, :, 2]
        self.plate_joint.qpos[row, 3:] = quaternion(self.hand_rot[row] @ UPRIGHT.T)

    def _place_objects(self, row: int, rng: np.random.Generator) -> None:
        self.put_plate_in_hand(row)
        self.batch.mocap_pos[row, 0, :2] = draw_spot(rng, RACK_CENTRE, RACK_HALF_AREA, self.variant)
        self.batch.mocap_quat[row, 0] = draw_turn(rng, RACK_MAX_TURN)

    def _held(self) -> list[tuple[Array, Array]]:
        return [(self.plate_joint.qpos[:, :3], self.hand_gap() <= 0)]

    def _sense(self) -> Obs:
        normal, slot_normal = self.plate_rot[..., 2], self.seat_rot[..., 1]
        to_seat = self.seat_pos - self.plate_pos
        return {
            "gripper_opening": self.fingers.sum(1, keepdims=True),
            "plate_position": self.plate_pos,
            "slot_position": self.seat_pos,
            "hand_to_plate": self.plate_pos - self.hand_pos,
            "plate_to_slot": to_seat,
            "plate_to_slot_in_rack": np.einsum("ni,nij->nj", to_seat, self.seat_rot[..., :2]),
            "plate_turn_to_slot": cross(normal, slot_normal),
            "slot_normal": slot_normal[:, :2],
            "cracked": self.cracked[:, None],
        }

    def _judge_substeps(self, records: dict[str, Array]) -> None:
        self.cracked[self._cracks.broken(records["sensordata"])[:, 0]] = 1
