"""What the tasks at the table share: a Panda at a table, its random start, and round shapes."""

from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar

import mujoco
import numpy as np

from pipeline.common.arrays import Array
from pipeline.envs.arm import ArmSimulation

START_HALF_EXTENT = np.array([0.075, 0.15, 0.04])  # m
START_MAX_TURN = np.radians(15)
_REST_SPEED = 0.05  # m/s


class TableSimulation(ArmSimulation):
    """The hand starts anywhere in a box, turned about any axis."""

    start_centre: ClassVar[Array]
    start_rotation: ClassVar[Array]

    def _place_arm(self, rows: Array, generators: Sequence[np.random.Generator]) -> None:
        positions = np.array([rng.uniform(-START_HALF_EXTENT, START_HALF_EXTENT) for rng in generators])
        rotations = np.array([_random_turn(rng) for rng in generators])
        self.qpos[rows, self.controller.addresses] = self.robot.home
        self.controller.pose_hand(rows, self.start_centre + positions, rotations @ self.start_rotation)


def empty_table() -> mujoco.MjSpec:
    return mujoco.MjSpec.from_string(Path(__file__).with_name("table.xml").read_text(encoding="utf-8"))


def stop_creep(spec: mujoco.MjSpec) -> None:
    """Soft contacts creep: with the defaults a held plate would slide out within half a minute."""
    spec.option.cone, spec.option.impratio = mujoco.mjtCone.mjCONE_ELLIPTIC, 100


def at_rest(velocities: Array) -> Array:
    """For free joints' `qvel`."""
    still: Array = np.square(velocities[..., :3]).sum(-1) < _REST_SPEED**2
    return still


def draw_turn(rng: np.random.Generator, most: float) -> Array:
    """The quaternion of a turn about the vertical, either way."""
    turn = rng.uniform(-most, most)
    return np.array([np.cos(turn / 2), 0, 0, np.sin(turn / 2)])


def draw_spot(rng: np.random.Generator, centre: Array, half_extent: Array, variant: bool) -> Array:
    """Where an object stands on the table. A variant's area is 5 cm wider on every side."""
    reach = half_extent + 0.05 * variant
    return centre + rng.uniform(-reach, reach)


def add_turned_shape(
    spec: mujoco.MjSpec, body: mujoco.MjsBody, profile: Sequence[tuple[float, float]], material: str
) -> mujoco.MjsGeom:
    """Add, for looks only, the surface swept by a (radius, height) profile about the body's z."""
    segments = 40
    angle = np.linspace(0, 2 * np.pi, segments, endpoint=False)
    rings = [
        np.stack([radius * np.cos(angle), radius * np.sin(angle), np.full(segments, height)], 1)
        for radius, height in np.maximum(profile, (1e-4, -np.inf))
    ]
    here = np.arange((len(rings) - 1) * segments)
    beside = here - here % segments + (here + 1) % segments
    faces = np.r_[np.c_[here, beside, beside + segments], np.c_[here, beside + segments, here + segments]]
    mesh = spec.add_mesh(
        name=f"{body.name} {len(body.geoms)}",
        uservert=np.ravel(rings),
        userface=faces.ravel(),
        inertia=mujoco.mjtMeshInertia.mjMESH_INERTIA_SHELL,
    )
    return body.add_geom(
        spec.find_default("looks"), type=mujoco.mjtGeom.mjGEOM_MESH, meshname=mesh.name, material=material
    )


def _random_turn(rng: np.random.Generator) -> Array:
    axis = rng.normal(size=3)
    quat, matrix = np.zeros(4), np.zeros(9)
    mujoco.mju_axisAngle2Quat(quat, axis / np.linalg.norm(axis), rng.uniform(0, START_MAX_TURN))
    mujoco.mju_quat2Mat(matrix, quat)
    return matrix.reshape(3, 3)
