"""Where the hand, the bodies and the joints of a scene start."""

from dataclasses import dataclass
from itertools import combinations, product

import mujoco
import numpy as np

from pipeline.common.arrays import Array
from pipeline.common.errors import InputError
from pipeline.envs.robots.robot import TOOL
from pipeline.envs.tasks.scene.config import SceneConfig, Start
from pipeline.envs.tasks.scene.parts import HINGE, Parts, require

_OVERLAP = 0.002  # m. Things that rest on each other sink in by less.
_MOST_DRAWS = 300


@dataclass(frozen=True)
class Region:
    """Bounds on x, y, z and the turn about z."""

    low: Array
    high: Array

    @classmethod
    def of(cls, start: Start, centre: Array, half_extent: Array | float = 0.0) -> "Region":
        """What `start` leaves open stays around `centre`."""
        bounds = np.r_[np.c_[centre - half_extent, centre + half_extent], [np.radians(start.yaw or (0, 0))]]
        for axis, span in start.ranges.items():
            bounds[axis] = span
        return cls(*bounds.T)

    @property
    def middle(self) -> Array:
        return np.asarray((self.low + self.high) / 2)

    def corners(self) -> Array:
        return np.array(list(product(*zip(self.low[:3], self.high[:3], strict=True))))

    def draw(self, rng: np.random.Generator) -> Array:
        return rng.uniform(self.low, self.high)


class Starts:
    """Draws every thing in its region, and draws again whichever lies inside another."""

    def __init__(self, config: SceneConfig, parts: Parts) -> None:
        self._model, self._data, self._parts = parts.model, mujoco.MjData(parts.model), parts
        self.regions: dict[int, Region] = {}
        """By body."""
        self.held: tuple[str, Array] | None = None
        """The body that starts in the hand, and its offset from there."""
        self._joints: list[tuple[int, int, float, float]] = []
        for name, start in config.start.items():
            if not isinstance(start, Start):
                self._add_joint(name, start)
            elif name != TOOL:
                self._add_body(name, start)
        self._drawn = {*self.regions, *(root for root, *_ in self._joints)}
        self._unchecked = self._pairs_that_mujoco_skips()

    def place(self, state: Array, rng: np.random.Generator) -> None:
        """Write the things into one copy's state, in which the arm stands already."""
        whole = mujoco.mjtState.mjSTATE_INTEGRATION
        mujoco.mj_setState(self._model, self._data, state, whole)
        again = self._drawn
        for _ in range(_MOST_DRAWS):
            for body in sorted(again):
                self._draw(body, rng)
            if not (pairs := self._overlaps()):
                mujoco.mj_getState(self._model, self._data, state, whole)
                return
            roots = [
                [root for root in self._model.body_rootid[list(pair)] if root in self._drawn]
                for pair in pairs
            ]
            if not all(roots):
                pairs = [pairs[roots.index([])]]
                break
            again = {int(rng.choice(movable)) for movable in roots}
        first, second = map(self._name, pairs[0])
        advice = (
            "See start.hand and base"
            if "the robot" in (first, second)
            else "Move them apart, or give them room"
        )
        raise InputError(f"start: {first} and {second} start inside each other. {advice}")

    def _add_joint(self, name: str, span: tuple[float, float]) -> None:
        if name not in self._parts.joints and name in self._parts.bodies:
            raise InputError(f"start.{name}: a body takes ranges by axis, as in {{x: [0.4, 0.5]}}")
        address, low, high = self._parts.joint_range("start", name, span)
        joint = self._model.joint(name)
        if joint.limited[0] and (low < joint.range[0] - 1e-6 or high > joint.range[1] + 1e-6):
            ends, unit = (
                (np.degrees(joint.range), "degrees") if joint.type[0] == HINGE else (joint.range, "m")
            )
            raise InputError(
                f"start.{name} must lie within the joint's range, {ends[0]:g} to {ends[1]:g} {unit}"
            )
        self._joints.append((int(self._model.body_rootid[joint.bodyid[0]]), address, low, high))

    def _add_body(self, name: str, start: Start) -> None:
        parts = self._parts
        loose = [
            each
            for each, body in parts.bodies.items()
            if parts.is_free(body) or not (self._model.body_parentid[body] or parts.joints_of(body))
        ]
        body = parts.bodies[require("start", name, "body that can be moved called", [TOOL, *loose])]
        if not parts.is_placeable(body):
            raise InputError(f"start.{name}: give this body a name in the MJCF")
        if not start.held:
            self.regions[body] = Region.of(start, self._model.body_pos[body])
            return
        offset = Region.of(start, np.zeros(3))
        if self.held or not parts.is_free(body) or start.yaw or (offset.low != offset.high).any():
            raise InputError(f"start.{name}: one free body can be held, at a fixed x, y and z from the hand")
        self.held = name, offset.low[:3]

    def _draw(self, body: int, rng: np.random.Generator) -> None:
        model, data = self._model, self._data
        if body in self.regions:
            *position, yaw = self.regions[body].draw(rng)
            quat = np.zeros(4)
            mujoco.mju_mulQuat(
                quat, np.array([np.cos(yaw / 2), 0, 0, np.sin(yaw / 2)]), model.body_quat[body]
            )
            if (mocap := model.body_mocapid[body]) >= 0:
                data.mocap_pos[mocap], data.mocap_quat[mocap] = position, quat
            else:
                data.joint(model.body_jntadr[body]).qpos = *position, *quat
        for root, address, low, high in self._joints:
            if root == body:
                data.qpos[address] = rng.uniform(low, high)

    def _overlaps(self) -> list[tuple[int, int]]:
        """Pairs of bodies."""
        model, data = self._model, self._data
        mujoco.mj_fwdPosition(model, data)
        contacts = data.contact
        geoms = contacts.geom[(contacts.dist < -_OVERLAP) & (contacts.geom >= 0).all(1)].tolist()
        pairs = dict.fromkeys(map(tuple, model.geom_bodyid[geoms + self._sunk(self._unchecked)].tolist()))
        return [(one, other) for one, other in pairs if model.body_rootid[one] != model.body_rootid[other]]

    def _pairs_that_mujoco_skips(self) -> Array:
        """Geoms of fixtures do not collide. One may be sunk into the table on purpose, as the file shows."""
        model = self._model
        roots = model.body_rootid[model.geom_bodyid]
        moving = np.isin(
            model.geom_bodyid,
            [body for body in range(model.nbody) if model.body_dofnum[model.body_weldid[body]]],
        )
        fixed = np.flatnonzero(~moving & ((model.geom_contype | model.geom_conaffinity) > 0))
        drawn = np.isin(roots, list(self.regions))
        pairs = np.array(
            [(a, b) for a, b in combinations(fixed, 2) if roots[a] != roots[b] and (drawn[a] or drawn[b])],
            int,
        ).reshape(-1, 2)
        mujoco.mj_kinematics(model, self._data)
        meant = [pair for pair in self._sunk(pairs) if not drawn[pair].all()]
        return np.array([pair for pair in pairs.tolist() if pair not in meant], int).reshape(-1, 2)

    def _sunk(self, pairs: Array) -> list[list[int]]:
        if not len(pairs):
            return []
        model, data = self._model, self._data
        radii = model.geom_rbound[pairs]  # A plane's is 0.
        apart = np.linalg.norm(data.geom_xpos[pairs[:, 0]] - data.geom_xpos[pairs[:, 1]], axis=1)
        near = pairs[(apart < radii.sum(1)) | (radii == 0).any(1)].tolist()
        return [pair for pair in near if mujoco.mj_geomDistance(model, data, *pair, 0.01, None) < -_OVERLAP]

    def _name(self, body: int) -> str:
        if self._parts.is_robot[body]:
            return "the robot"
        return next((name for name, each in self._parts.bodies.items() if each == body), "the world's geoms")


def turned(yaw: Array) -> Array:
    """Rotation matrices about z."""
    cos, sin, zero = np.cos(yaw), np.sin(yaw), np.zeros_like(yaw)
    return np.stack([cos, -sin, zero, sin, cos, zero, zero, zero, zero + 1], -1).reshape(*np.shape(yaw), 3, 3)
