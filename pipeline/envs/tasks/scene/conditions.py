"""A scene's `success:` conditions, as tests on a batch of copies."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import TypeAlias

import mujoco
import numpy as np
from mujoco.batch import Batch

from pipeline.common.arrays import Array
from pipeline.common.errors import InputError
from pipeline.envs.robots.robot import HAND, TOOL
from pipeline.envs.tasks.scene.config import Condition, SceneConfig
from pipeline.envs.tasks.scene.parts import Parts, require

Test: TypeAlias = Callable[[], Array]
_RESTING_SPEED = 0.02  # m/s


def success_tests(config: SceneConfig, parts: Parts, batch: Batch) -> list[Test]:
    """Success is that all hold."""
    tests: list[Test] = []
    for name, condition in config.success.items():
        if isinstance(condition, Condition):
            tests += _place_tests(name, condition, parts, batch)
        else:
            address, low, high = parts.joint_range("success", name, condition)
            tests.append(_between(batch.qpos[:, address].copy, low, high))
    return tests


def _place_tests(name: str, condition: Condition, parts: Parts, batch: Batch) -> Iterator[Test]:
    key = f"success.{name}"
    point, body = _point("success", name, parts, batch)
    if condition == Condition() or (condition.near and not condition.within and not condition.ranges):
        raise InputError(f"{key} asks for nothing: give within, x, y or z")
    if condition.within and not condition.near:
        raise InputError(f"{key}: within needs near, a body or site to measure from")
    origin = _point(f"{key}.near", condition.near, parts, batch)[0] if condition.near else np.zeros((1, 3))
    for axis, span in condition.ranges.items():
        yield _between(partial(np.subtract, point[:, axis], origin[:, axis]), *span)
    if within := condition.within:
        yield lambda: np.square(point - origin).sum(1) <= within**2
    if away := condition.hand_away:
        hand = batch.site(HAND).xpos
        yield lambda: np.square(point - hand).sum(1) >= away**2
    if condition.upright:
        data = mujoco.MjData(parts.model)
        mujoco.mj_kinematics(parts.model, data)
        up, world_z = data.xmat[body, 6:].copy(), batch.bind("xmat")[:, body, 6:]
        yield _between(lambda: world_z @ up, np.cos(np.radians(condition.upright)), 2)
    if condition.resting:
        if not parts.is_free(root := parts.model.body_rootid[body]):
            raise InputError(f"{key}: resting is for a body with a free joint")
        velocity = batch.joint(int(parts.model.body_jntadr[root])).qvel[:, :3]
        yield lambda: np.square(velocity).sum(1) < _RESTING_SPEED**2


def _point(key: str, name: str, parts: Parts, batch: Batch) -> tuple[Array, int]:
    """A live view of its position, and the body that carries it."""
    require(key, name, "body or site", dict.fromkeys([TOOL, *parts.bodies, *parts.sites]))
    if name in parts.bodies:
        return batch.bind("xpos")[:, parts.bodies[name]], parts.bodies[name]
    site = parts.model.site(HAND if name == TOOL else name)
    return batch.bind("site_xpos")[:, site.id], int(site.bodyid[0])


def _between(read: Callable[[], Array], low: float, high: float) -> Test:
    return lambda: np.abs(read() - (low + high) / 2) <= (high - low) / 2
