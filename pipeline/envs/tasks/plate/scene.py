"""The plate and the rack, as bodies to add to a model."""

import mujoco
import numpy as np

from pipeline.envs.table import add_turned_shape
from pipeline.envs.tasks.plate.dimensions import (
    PEG_HEIGHT,
    PEG_RADIUS,
    PLATE_RADIUS,
    PLATE_THICKNESS,
    RACK_CENTRE,
    RAIL_HEIGHT,
    RAIL_OFFSET,
    RAIL_RADIUS,
    SEAT_HEIGHT,
    SLOT_COUNT,
    SLOT_PITCH,
)

_CONTACTS_WATCHED = 8  # The strongest, with each of the rack and the table.


def add_plate(spec: mujoco.MjSpec, mass: float) -> None:
    plate = spec.worldbody.add_body(name="plate")
    plate.add_freejoint(name="plate")
    plate.add_site(name="plate", group=4)
    radius, half = PLATE_RADIUS, PLATE_THICKNESS / 2
    plate.add_geom(
        name="plate",
        type=mujoco.mjtGeom.mjGEOM_CYLINDER,
        size=(radius, half, 0),
        mass=mass,
        friction=(0.3, 0, 0),
        group=3,
    )
    dish = [
        (0, -half),
        (radius - 0.003, -half),
        (radius, 0),
        (radius - 0.002, half),
        (0.066, half),
        (0.056, -0.002),
        (0, -0.002),
    ]
    add_turned_shape(spec, plate, dish, "china")
    for side in (1, -1):
        band = [(0.087, side * (half + 2e-4)), (0.079, side * (half + 2e-4))]
        add_turned_shape(spec, plate, band[::side], "blue glaze")
    fields = mujoco.mjtConDataField
    force_and_velocity = 1 << int(fields.mjCONDATA_FORCE) | 1 << int(fields.mjCONDATA_LINVEL)
    strongest_first = 2
    for other in ("rack", "world"):
        spec.add_sensor(
            type=mujoco.mjtSensor.mjSENS_CONTACT,
            objtype=mujoco.mjtObj.mjOBJ_BODY,
            objname="plate",
            reftype=mujoco.mjtObj.mjOBJ_BODY,
            refname=other,
            intprm=(force_and_velocity, strongest_first, _CONTACTS_WATCHED),
        )


def add_rack(spec: mujoco.MjSpec, lift: float) -> None:
    """Two rails with a row of pegs on each. Slots run along the rack's x axis."""
    rack = spec.worldbody.add_body(name="rack", mocap=True, pos=(*RACK_CENTRE, lift))
    rack.add_site(name="seat", pos=(0, 0, SEAT_HEIGHT), group=4)
    pegs = (np.arange(SLOT_COUNT + 1) - SLOT_COUNT / 2) * SLOT_PITCH
    end = pegs[-1] + 0.02
    rod = {"type": mujoco.mjtGeom.mjGEOM_CAPSULE, "friction": (0.3, 0, 0)}
    for x in (-RAIL_OFFSET, RAIL_OFFSET):
        rack.add_geom(
            **rod,
            size=(RAIL_RADIUS, 0, 0),
            fromto=(x, -end, RAIL_HEIGHT, x, end, RAIL_HEIGHT),
            material="wood",
        )
        for y in pegs:
            material = "target" if abs(y) < SLOT_PITCH else "wood"
            rack.add_geom(
                **rod,
                size=(PEG_RADIUS, 0, 0),
                fromto=(x, y, RAIL_HEIGHT, x, y, PEG_HEIGHT),
                material=material,
            )
    half_height = (RAIL_HEIGHT + RAIL_RADIUS + lift) / 2
    for y in (-end, end):
        rack.add_geom(
            type=mujoco.mjtGeom.mjGEOM_BOX,
            size=(0.08, 0.009, half_height),
            pos=(0, y, half_height - lift),
            material="wood",
        )
