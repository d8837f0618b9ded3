"""The plate and the rack, as bodies to add to a model."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import mujoco
import numpy as np

from pipeline.common.arrays import Array
from pipeline.envs.table import add_turned_shape
from pipeline.envs.tasks.plate.dimensions import (
    PEG_HEIGHT,
    PEG_RADIUS,
    PLATE_RADIUS,
    PLATE_THICKNESS,
    RAIL_HEIGHT,
    RAIL_OFFSET,
    RAIL_RADIUS,
    SLOT_PITCH,
)

UPRIGHT = np.array([[1.0, 0, 0], [0, 0, 1], [0, -1, 0]])
"""Turns a plate's z to the y of what holds it."""


class RackDesign(NamedTuple):
    material: str
    rail_offset: float
    """From the middle, along the slots."""
    rail_height: float
    peg_height: float


DISH_RACK = RackDesign("wood", RAIL_OFFSET, RAIL_HEIGHT, PEG_HEIGHT)


def add_plate(spec: mujoco.MjSpec, name: str, mass: float, glaze: str) -> mujoco.MjsBody:
    """Its body, joint, site and solid geom all have the name."""
    plate = spec.worldbody.add_body(name=name)
    plate.add_freejoint(name=name)
    plate.add_site(name=name, group=4)
    radius, half = PLATE_RADIUS, PLATE_THICKNESS / 2
    plate.add_geom(
        name=name,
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
        add_turned_shape(spec, plate, band[::side], glaze)
    return plate


def pegs_for(slots: int) -> Array:
    """Where the pegs of a row of adjoining slots stand, along the rack's y."""
    return (np.arange(slots + 1) - slots / 2) * SLOT_PITCH


def add_rack(
    spec: mujoco.MjSpec,
    name: str,
    position: Sequence[float],
    pegs: Array,
    marks: Mapping[float, str],
    design: RackDesign = DISH_RACK,
) -> mujoco.MjsBody:
    """Two rails with a row of pegs on each, on feet that reach the table. Slots run along the rack's x axis.

    `marks` gives the material of the pegs on both sides of the slots at these y.
    """
    rack = spec.worldbody.add_body(name=name, mocap=True, pos=position)
    end, lift = pegs[-1] + 0.02, position[2]
    material, rail_offset, rail_height, peg_height = design
    rod = {"type": mujoco.mjtGeom.mjGEOM_CAPSULE, "friction": (0.3, 0, 0)}
    for x in (-rail_offset, rail_offset):
        rack.add_geom(
            **rod,
            size=(RAIL_RADIUS, 0, 0),
            fromto=(x, -end, rail_height, x, end, rail_height),
            material=material,
        )
        for y in pegs:
            marked = (mark for slot, mark in marks.items() if abs(y - slot) < SLOT_PITCH)
            rack.add_geom(
                **rod,
                size=(PEG_RADIUS, 0, 0),
                fromto=(x, y, rail_height, x, y, peg_height),
                material=next(marked, material),
            )
    half_height = (rail_height + RAIL_RADIUS + lift) / 2
    for y in (-end, end):
        rack.add_geom(
            type=mujoco.mjtGeom.mjGEOM_BOX,
            size=(0.08, 0.009, half_height),
            pos=(0, y, half_height - lift),
            material=material,
        )
    return rack
