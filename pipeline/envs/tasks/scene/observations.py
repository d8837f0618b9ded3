"""What a policy sees of a scene's things, worked out from the model for all of them at once."""

import re
from collections import Counter
from collections.abc import Sequence
from fnmatch import fnmatchcase
from itertools import combinations

import mujoco
import numpy as np
from mujoco.batch import Batch

from pipeline.common.arrays import Array, Obs
from pipeline.common.errors import InputError
from pipeline.envs.tasks.scene.parts import SLIDE, Parts, require

_MOST_PAIRED = 5  # The pairs of more things would outnumber all other readings.
_SKEW_AND_TRACE = np.r_[
    np.eye(9)[[7, 2, 3]] - np.eye(9)[[5, 6, 1]], np.eye(3).reshape(1, 9)
].T  # Of a flat matrix.


class ThingSensors:
    """A thing is a body that can move or that starts in different places.

    Offsets and turns are along the world's axes, as hand displacements are. A turn is a rotation vector, and
    is zero between bodies that lie as in the MJCF and the hand as it usually starts.
    """

    def __init__(self, batch: Batch, parts: Parts, unobserved: Sequence[str], hand_rotation: Array) -> None:
        model = parts.model
        things = _things(parts, unobserved)
        self.bodies = bodies = list(things.values())
        self._rows = np.array(bodies, int)
        names = ["hand", *things]
        loose = [place for place, body in enumerate(bodies, 1) if parts.is_placeable(body)]
        turning = [
            place
            for place, body in enumerate(bodies, 1)
            if place in loose or any(model.jnt_type[joint] != SLIDE for joint in parts.joints_of(body))
        ]
        between = [
            (one, other)
            for one, other in combinations(range(1, len(names)), 2)
            if len(bodies) <= _MOST_PAIRED
            and len({*model.body_rootid[[bodies[one - 1], bodies[other - 1]]]}) == 2
        ]
        offsets = [(0, place) for place in range(1, len(names))] + between
        turns = [pair for pair in offsets if {*pair} <= {0, *turning}]
        sites = {
            name: site
            for name, site in parts.sites.items()
            if model.site_bodyid[site] in bodies and name not in things
        }
        joints = {
            model.joint(joint).name or (f"{name}_dof{order}" if order else name): model.jnt_qposadr[joint]
            for name, body in things.items()
            for order, joint in enumerate(parts.joints_of(body))
            if model.jnt_type[joint] >= SLIDE
        }
        crowded = len(bodies) > _MOST_PAIRED
        layout = [
            *((f"{name}_position", 3) for name in things),
            *((f"{names[place]}_axes", 6) for place in loose),
            *((f"{name}_joint", 1) for name in joints),
            *((f"{names[one]}_to_{names[other]}", 3) for one, other in offsets),
            *((f"{names[one]}_turn_to_{names[other]}", 3) for one, other in turns),
            *((f"hand_to_{name}", 3) for name in sites),
            *((f"{name}_to_nearest", 3) for name in things if crowded),
        ]
        self._columns = _columns(layout)
        self._loose, self._sites, self._joints = (
            np.array(list(each), int) for each in (loose, sites.values(), joints.values())
        )
        self._offsets, self._turns = (np.array(pairs, int).reshape(-1, 2).T for pairs in (offsets, turns))
        self._apart = np.diag(np.full(len(bodies), np.inf)) if crowded else None
        self._qpos, self._positions, self._site_positions = (
            batch.bind(name) for name in ("qpos", "xpos", "site_xpos")
        )
        self._rotations = batch.bind("xmat").reshape(batch.nsim, -1, 3, 3)
        data = mujoco.MjData(model)
        mujoco.mj_kinematics(model, data)
        self._undo = np.r_[[hand_rotation], data.xmat[bodies].reshape(-1, 3, 3)].swapaxes(1, 2)

    def read(self, hand_position: Array, hand_rotation: Array) -> Obs:
        positions = np.concatenate([hand_position[:, None], self._positions.take(self._rows, 1)], 1)
        rotations = np.concatenate([hand_rotation[:, None], self._rotations.take(self._rows, 1)], 1)
        moved = rotations @ self._undo
        blocks = [
            positions[:, 1:],
            rotations.take(self._loose, 1)[..., ::2].swapaxes(2, 3),
            self._qpos.take(self._joints, 1),
            positions.take(self._offsets[1], 1) - positions.take(self._offsets[0], 1),
            _rotation_vectors(moved.take(self._turns[1], 1) @ moved.take(self._turns[0], 1).swapaxes(2, 3)),
            self._site_positions.take(self._sites, 1) - positions[:, :1],
        ]
        if self._apart is not None:
            gaps = positions[:, None, 1:] - positions[:, 1:, None]
            nearest = (np.square(gaps).sum(3) + self._apart).argmin(2)
            blocks.append(np.take_along_axis(gaps, nearest[..., None, None], 2))
        table = np.concatenate([block.reshape(len(block), -1) for block in blocks], 1, dtype=np.float32)
        return {key: table[:, columns] for key, columns in self._columns.items()}


def _things(parts: Parts, unobserved: Sequence[str]) -> dict[str, int]:
    movable = {
        name: body for name, body in parts.bodies.items() if parts.is_placeable(body) or parts.joints_of(body)
    }
    for pattern in unobserved:
        if not any(fnmatchcase(name, pattern) for name in movable):
            require("unobserved", pattern, "movable body", movable)
    return {
        name: body
        for name, body in movable.items()
        if not any(fnmatchcase(name, each) for each in unobserved)
    }


def _columns(layout: list[tuple[str, int]]) -> dict[str, slice]:
    keys = [re.sub(r"\W", "_", key) for key, _ in layout]  # A key is also a name in an HDF5 file.
    for key, count in Counter([*keys, "hand_position"]).items():
        if count > 1:
            raise InputError(f"two observations would be called {key}: rename that body in the MJCF")
    ends = np.cumsum([width for _, width in layout]).tolist()
    return {key: slice(end - width, end) for key, (_, width), end in zip(keys, layout, ends, strict=True)}


def _rotation_vectors(rotations: Array) -> Array:
    parts = rotations.reshape(*rotations.shape[:-2], 9) @ _SKEW_AND_TRACE
    axes = parts[..., :3]  # Each is 2 sin(angle) long.
    lengths = np.hypot.reduce(axes, -1, keepdims=True)
    angles = np.arctan2(lengths, parts[..., 3:] - 1)
    vectors: Array = axes * (angles / np.maximum(lengths, 1e-12))
    return vectors
