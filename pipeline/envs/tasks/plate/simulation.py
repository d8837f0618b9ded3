"""The plate task's starts, observations and outcomes."""

from dataclasses import replace

import mujoco
import numpy as np

from pipeline.common.arrays import Array, Obs
from pipeline.envs.arm import SUCCESS, cross, first_that_holds, quaternion
from pipeline.envs.cameras import Camera
from pipeline.envs.robots.panda import FINGER_BODIES, panda
from pipeline.envs.robots.robot import HAND, PREFIX, install
from pipeline.envs.table import TableSimulation, draw_spot, empty_table
from pipeline.envs.tasks.plate.dimensions import (
    CRACK_FORCE,
    CRACK_SPEED,
    GRASP_OFFSET,
    HAND_CLEARANCE,
    PLATE_MASS,
    PLATE_RADIUS,
    PLATE_THICKNESS,
    RACK_CENTRE,
    RACK_HALF_AREA,
    RACK_MAX_TURN,
    SLOT_COUNT,
    SLOT_PITCH,
    VARIANT_RACK_LIFT,
)
from pipeline.envs.tasks.plate.scene import add_plate, add_rack

# Spheres in the hand's frame that cover the palm, and the space between the fingertips.
_HAND_SPHERES = np.r_[np.linspace([0, -0.075, -0.1], [0, 0.075, -0.1], 5), [[0, 0, 0.01], [0, 0, -0.03]]]
_HAND_SPHERE_RADII = [0.05] * 5 + [0.007] * 2
_UPRIGHT = np.array([[1.0, 0, 0], [0, 0, 1], [0, -1, 0]])  # Turns the plate's z to its holder's y.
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
        # Soft contacts creep: with the defaults a held plate would slide out within half a minute.
        spec.option.cone, spec.option.impratio = mujoco.mjtCone.mjCONE_ELLIPTIC, 100
        robot = install(spec, *panda(hard_pads=False))
        add_rack(spec, VARIANT_RACK_LIFT * variant)
        add_plate(spec, PLATE_MASS * (2 if variant else 1))
        super().__init__(spec.compile(), replace(robot, home=_HOME), count, threads)
        self.variant = variant
        self.plate_pos, self.plate_rot = self.site_pose("plate")
        self.seat_pos, self.seat_rot = self.site_pose("seat")
        self.plate_joint = self.batch.joint("plate")
        self.fingers = self.qpos[:, len(robot.joints) : len(robot.joints) + 2]
        self.cracked = self.batch.bind("userdata")[:, -1]
        self._plate_velocity = self.plate_joint.qvel
        self._geom_pos = self.batch.bind("geom_xpos")
        finger_ids = [self.model.body(PREFIX + name).id for name in FINGER_BODIES]
        self._finger_geoms = np.flatnonzero(
            np.isin(self.model.geom_bodyid, finger_ids) & (self.model.geom_group == 3)
        )
        self._sphere_radii = np.r_[_HAND_SPHERE_RADII, self.model.geom_rbound[self._finger_geoms]]

    def outcomes(self) -> Array:
        offset = np.einsum("ni,nij->jn", self.plate_pos - self.seat_pos, self.seat_rot)
        along, across, height = np.abs(offset)
        turn, _, lean = np.abs(np.einsum("ni,nij->jn", self.plate_rot[..., 2], self.seat_rot))
        standing = (turn < 0.18) & (lean < 0.35)  # A plate across two slots is turned by over 11 degrees.
        in_rack = (along < 0.03) & (across < SLOT_COUNT * SLOT_PITCH / 2) & (height < 0.03)
        in_target = in_rack & standing & (across < SLOT_PITCH / 2) & (height < 0.006)
        at_rest = np.square(self._plate_velocity[:, :3]).sum(1) < 0.05**2
        gap = self.hand_gap()
        return first_that_holds(
            {
                "dropped": (gap > 0) & ~in_rack,
                "cracked": self.cracked > 0,
                "wrong slot": in_rack & ~in_target & (offset[2] < 0.006),
                SUCCESS: in_target & at_rest & (gap >= HAND_CLEARANCE),
            }
        )

    def hand_gap(self) -> Array:
        """A lower bound on the distance from the plate to the hand or the space between its tips."""
        on_hand = self.hand_pos[:, None] + _HAND_SPHERES @ self.hand_rot.swapaxes(1, 2)
        centres = np.concatenate([on_hand, self._geom_pos[:, self._finger_geoms]], 1)
        local = (centres - self.plate_pos[:, None]) @ self.plate_rot
        past_rim = np.maximum(np.hypot(local[..., 0], local[..., 1]) - PLATE_RADIUS, 0)
        past_face = np.maximum(np.abs(local[..., 2]) - PLATE_THICKNESS / 2, 0)
        gap: Array = (np.hypot(past_rim, past_face) - self._sphere_radii).min(1)
        return gap

    def put_plate_in_hand(self, row: int) -> None:
        """For resets only: it teleports."""
        self.fingers[row] = PLATE_THICKNESS / 2
        self.plate_joint.qpos[row, :3] = self.hand_pos[row] + GRASP_OFFSET * self.hand_rot[row, :, 2]
        self.plate_joint.qpos[row, 3:] = quaternion(self.hand_rot[row] @ _UPRIGHT.T)

    def _place_objects(self, row: int, rng: np.random.Generator) -> None:
        self.put_plate_in_hand(row)
        self.batch.mocap_pos[row, 0, :2] = draw_spot(rng, RACK_CENTRE, RACK_HALF_AREA, self.variant)
        turn = rng.uniform(-RACK_MAX_TURN, RACK_MAX_TURN)
        self.batch.mocap_quat[row, 0] = np.cos(turn / 2), 0, 0, np.sin(turn / 2)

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
        readings = records["sensordata"]
        contacts = readings.reshape(*readings.shape[:2], -1, 6)
        pressing = contacts[..., 0].sum(2).max(1)
        striking = -contacts[..., 3].min((1, 2))
        self.cracked[(pressing > CRACK_FORCE) | (striking > CRACK_SPEED)] = 1
