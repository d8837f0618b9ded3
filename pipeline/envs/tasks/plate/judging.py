"""Whether plates have cracked, where they stand and how far the hand is. Arrays are (copies, plates, ...)."""

from collections.abc import Sequence
from itertools import combinations, product

import mujoco
import numpy as np

from pipeline.common.arrays import Array
from pipeline.envs.robots.panda import HandSpheres
from pipeline.envs.tasks.plate.dimensions import (
    CRACK_FORCE,
    CRACK_SPEED,
    PLATE_RADIUS,
    PLATE_THICKNESS,
    SLOT_PITCH,
)

_CONTACTS_WATCHED = 8  # The strongest, between each pair of bodies.


class CrackSensors:
    """Adds the model's only sensors, on the plates' contacts with `racks`, the table and each other."""

    def __init__(self, spec: mujoco.MjSpec, plates: Sequence[str], racks: Sequence[str]) -> None:
        pairs = [*product(plates, [*racks, "world"]), *combinations(plates, 2)]
        fields = mujoco.mjtConDataField
        force_and_velocity = 1 << int(fields.mjCONDATA_FORCE) | 1 << int(fields.mjCONDATA_LINVEL)
        strongest_first = 2
        for plate, other in pairs:
            spec.add_sensor(
                type=mujoco.mjtSensor.mjSENS_CONTACT,
                objtype=mujoco.mjtObj.mjOBJ_BODY,
                objname=plate,
                reftype=mujoco.mjtObj.mjOBJ_BODY,
                refname=other,
                intprm=(force_and_velocity, strongest_first, _CONTACTS_WATCHED),
            )
        involved = [[plate in pair for plate in plates] for pair in pairs]
        self._involved = np.repeat(involved, _CONTACTS_WATCHED, 0).astype(float)

    def broken(self, readings: Array) -> Array:
        """From the `sensordata` of each substep."""
        contacts = readings.reshape(*readings.shape[:2], -1, 6)
        pressing = (contacts[..., 0] @ self._involved).max(1)
        struck = (contacts[..., 3].min(1) < -CRACK_SPEED) @ self._involved
        broken: Array = (pressing > CRACK_FORCE) | (struck > 0)
        return broken


def seating(
    positions: Array, rotations: Array, seat: Array, axes: Array, half_length: float, slots: Array | float
) -> tuple[Array, Array, Array]:
    """Whether each plate is in a rack, stands in its slot, or is down in the rack but not in its slot.

    `seat` is where a plate's centre rests in the middle of the rack. `slots` are offsets along its y.
    """
    along, across, height = ((positions - seat[:, None]) @ axes).transpose(2, 0, 1)
    turn, _, lean = np.abs(rotations[..., 2] @ axes).transpose(2, 0, 1)
    standing = (turn < 0.18) & (lean < 0.35)  # A plate across two slots is turned by over 11 degrees.
    in_rack = (np.abs(along) < 0.03) & (np.abs(across) < half_length) & (np.abs(height) < 0.03)
    in_slot = in_rack & standing & (np.abs(across - slots) < SLOT_PITCH / 2) & (np.abs(height) < 0.006)
    return in_rack, in_slot, in_rack & ~in_slot & (height < 0.006)


def hand_gaps(hand: HandSpheres, positions: Array, rotations: Array) -> Array:
    """A lower bound on the distance from each plate to the hand or the space between its tips."""
    return hand.gaps(positions, rotations, PLATE_RADIUS, PLATE_THICKNESS / 2)
