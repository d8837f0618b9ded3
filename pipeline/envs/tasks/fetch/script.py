"""Feedback rules for gymnasium-robotics' Fetch tasks, on the policy's own observations."""

import numpy as np

from pipeline.common.arrays import Array, Obs

_FULL_SHIFT = 0.05  # m that a full action asks for.
_BEHIND, _ABOVE = 0.07, 0.07  # m from the block's centre.
_CLOSE = 0.025  # m. Half of the tasks' own tolerance.


def pick(obs: Obs) -> tuple[Array, Array]:
    """Come down around the block, close, and carry it to the goal."""
    to_block, opening = obs["observation"][:, 6:9], obs["observation"][:, 9:11].sum(1)
    to_goal = obs["desired_goal"] - obs["achieved_goal"]
    aside = np.linalg.norm(to_block[:, :2], axis=1)
    around = (aside < 0.025) & (np.abs(to_block[:, 2]) < 0.02)
    held = around & (opening < 0.056) & (opening > 0.04)
    shift = to_block.copy()
    shift[:, 2] += np.interp(aside, (0.015, 0.045), (0, _ABOVE))
    shift[held] = to_goal[held]
    actions = np.c_[0.8 * shift / _FULL_SHIFT, np.where(around, -1, 1)]
    return actions, held & (np.linalg.norm(to_goal, axis=1) < _CLOSE)


def push(obs: Obs) -> tuple[Array, Array]:
    """Get behind the block, over it if need be, and push it along the line to the goal."""
    to_block, to_goal = obs["observation"][:, 6:9], (obs["desired_goal"] - obs["achieved_goal"])[:, :2]
    distance = np.linalg.norm(to_goal, axis=1)
    ahead = to_goal / np.maximum(distance, 1e-6)[:, None]
    behind = (to_block[:, :2] * ahead).sum(1)
    sideways = to_block[:, :2] - behind[:, None] * ahead
    aside = np.linalg.norm(sideways, axis=1)

    shift = np.c_[to_block[:, :2] - _BEHIND * ahead, to_block[:, 2]]
    low = to_block[:, 2] > -0.035
    clear = behind > np.where(low & (aside < 0.03), 0.025, 0.045)
    shift[~clear, 2] += _ABOVE
    shift[~clear & low & (np.linalg.norm(to_block[:, :2], axis=1) < 0.09), :2] *= 0.1
    pushing = clear & low & (aside < 0.025)
    speed = np.minimum(0.6 * distance + np.maximum(behind - 0.045, 0), 0.035)
    shift[pushing, :2] = (1.2 * sideways + speed[:, None] * ahead)[pushing]
    there = distance < _CLOSE
    shift[there] = (0, 0, 0.02)
    return np.c_[shift / _FULL_SHIFT, np.zeros(len(shift))], there
