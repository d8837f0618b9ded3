"""Where the particles start, and which vessel holds them."""

from typing import TypeAlias

import mujoco
import numpy as np

from pipeline.common.arrays import Array
from pipeline.envs.tasks.pour.scene import FLOOR, PARTICLE_RADIUS, Vessel

REQUIRED_SHARE = 0.9
UPRIGHT = np.cos(np.radians(15))

Posed: TypeAlias = tuple[Vessel, Array, Array]
"""A vessel, with its position and rotation in each copy."""


def solve_sparsely(spec: mujoco.MjSpec) -> None:
    spec.option.jacobian = mujoco.mjtJacobian.mjJAC_SPARSE
    spec.option.disableflags |= mujoco.mjtDisableBit.mjDSBL_ISLAND.value  # Faster at this size.


def heap(rng: np.random.Generator, count: int, ring: int, radius: float, centred: bool) -> Array:
    """Positions in a vessel's frame. Each layer is a ring of so many, and perhaps one in its centre."""
    layer, place = np.divmod(np.arange(count), ring + centred)
    angle = 2 * np.pi * (place + layer / 2) / ring + rng.uniform(0, 2 * np.pi)
    radii = np.where(place < ring, radius, 0) + rng.uniform(-1e-3, 1e-3, count)
    return np.column_stack([radii * np.cos(angle), radii * np.sin(angle), PARTICLE_RADIUS * (1 + 2 * layer)])


def inside(particles: Array, vessel: Vessel, position: Array, rotation: Array) -> Array:
    local = (particles - position[:, None]) @ rotation
    height = local[..., 2]
    within: Array = (
        (np.hypot(local[..., 0], local[..., 1]) < vessel.radius)
        & (height > -FLOOR / 2)
        & (height < vessel.depth)
    )
    return within


def shares(particles: Array, cup: Posed, mug: Posed) -> tuple[Array, Array]:
    """The share of the particles in the cup, and of those in the mug but not in the cup."""
    in_cup = inside(particles, *cup)
    return in_cup.mean(1), (inside(particles, *mug) & ~in_cup).mean(1)
