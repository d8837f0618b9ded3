"""The scripted expert: a feedback rule on the policy's own observations, with no memory."""

import numpy as np

from pipeline.common.arrays import Array, Obs
from pipeline.envs.actions import MAX_TURN, limit
from pipeline.envs.tasks.serve.layout import CUP_DEPTH, POINTING, SLIDING
from pipeline.envs.tasks.steering import FIRM_GAIN, FULL_OPENING, GAIN, GENTLY, UP, action

_GRASP = 0.06  # m, from the cup's floor to the fingertips.
_POUR_FROM = np.array([0.055, 0, 0.07])  # From the mug's mouth to that point.
_CLEAR = 0.04  # Above the cup's rim, the fingers pass over it.
_BASE = 0.01  # From the coaster to the floor of a cup that stands on it.
_FORWARDS = np.array([0, 1.0, 0])


def serve(obs: Obs) -> tuple[Array, Array]:
    """Pick the cup up, pour it out, put it back, and lift the hand clear."""
    to_grasp = obs["hand_to_cup"] + _GRASP * obs["cup_axes"][:, 3:]
    to_seat = _BASE * UP - obs["coaster_to_cup"]
    held = (np.linalg.norm(to_grasp, axis=1) < 0.035) & (FULL_OPENING * obs["gripper_opening"][:, 0] < 0.06)
    empty = obs["fill_levels"][:, 0] == 0
    done = empty & ~held & (np.linalg.norm(to_seat, axis=1) < 0.028)
    holding = np.where(empty[:, None], _put_back(obs, to_grasp, to_seat), _pour(obs, to_grasp))
    actions = np.where(held[:, None], holding, _fetch(obs, to_grasp, done))
    fallen = ~held & (obs["cup_axes"][:, 5] < 0.5)
    return actions, (done & (to_grasp[:, 2] < -0.11)) | fallen


def _fetch(obs: Obs, to_grasp: Array, done: Array) -> Array:
    """Come down with a finger on either side of the cup, and close them. Once `done`, go back up."""
    askew = np.cross(obs["hand_axes"][:, :3], SLIDING) + np.cross(obs["hand_axes"][:, 3:], POINTING)
    turn = limit(GAIN * askew, GENTLY * MAX_TURN)
    distance = np.linalg.norm(to_grasp[:, :2], axis=1)
    around = (to_grasp[:, 2] > _GRASP - CUP_DEPTH - 0.01) & (distance < 0.025)
    misfit = np.abs(to_grasp[:, :2]) @ (1, 0.4) + 0.03 * np.linalg.norm(askew, axis=1)
    lowering = ~done & (around | (misfit < 0.012))
    hover = np.where(done, 0.13, CUP_DEPTH - _GRASP + _CLEAR)
    shift = FIRM_GAIN * to_grasp
    shift[:, 2] = GAIN * (to_grasp[:, 2] + np.where(lowering, 0, hover))
    shift[(to_grasp[:, 2] > -0.05) & (distance > 0.025), :2] = 0  # Too low to move across.
    return action(shift, turn, lowering & (to_grasp[:, 2] > -0.012))


def _pour(obs: Obs, to_grasp: Array) -> Array:
    """Hold the cup beside and above the mug, and tip it until it is empty."""
    error = obs["hand_to_mouth"] + _POUR_FROM - to_grasp
    distance, tilt = np.linalg.norm(error[:, :2], axis=1), _tilt(obs)
    error[:, 2] += 0.3 * np.minimum(distance, 0.1)
    committed = (distance < 0.025) | (tilt > 1.3)
    wanted = np.where(committed, 2.1, np.interp(distance, (0.025, 0.12), (0.7, 0)))
    low = (error[:, 2] > 0.04) & ~committed
    shift = GAIN * error
    shift[low & ((distance < 0.16) | (obs["coaster_to_cup"][:, 2] < _BASE + 0.01)), :2] = 0
    turn = _turn(obs, np.where(low, 0, wanted), np.where(tilt > 1.1, 0.6, 1))
    return action(shift, turn, np.ones_like(low))


def _put_back(obs: Obs, to_grasp: Array, to_seat: Array) -> Array:
    """Right the cup on the way to the coaster, lower it and let go."""
    upright = obs["cup_axes"][:, 5] > np.cos(0.17)
    to_place = to_seat + _GRASP * (UP - obs["cup_axes"][:, 3:])
    distance, height = np.linalg.norm(to_place[:, :2], axis=1), -to_place[:, 2]
    to_mouth = obs["hand_to_mouth"] - to_grasp
    by_mug = (np.linalg.norm(to_mouth[:, :2], axis=1) < 0.12) & (distance > 0.03)
    hover = np.maximum(np.interp(distance, (0.018, 0.12), (0.003, 0.07)), 0.025 * ~upright)
    shift = GAIN * to_place
    shift[:, 2] = GAIN * np.where(by_mug, to_mouth[:, 2] + 0.1, hover - height)
    letting_go = upright & (distance < 0.018) & (height < 0.01)
    return action(shift, _turn(obs, np.zeros_like(height), 1), ~letting_go)


def _tilt(obs: Obs) -> Array:
    """Of the cup, towards the robot."""
    tilt: Array = np.arctan2(-obs["cup_axes"][:, 3], obs["cup_axes"][:, 5])
    return tilt


def _turn(obs: Obs, tilt: Array, speed: Array | float) -> Array:
    """Towards this tilt about the world's y, with the cup's axis and the line of the fingers square to y."""
    pivot = np.cross(obs["hand_axes"][:, :3], obs["cup_axes"][:, 3:])
    turn: Array = limit(GAIN * np.cross(pivot, _FORWARDS), GENTLY * MAX_TURN)
    wish = GAIN * (_tilt(obs) - tilt)
    fastest = MAX_TURN * np.minimum(speed, np.where(np.abs(wish) > 0.4, 1, GENTLY))
    turn[:, 1] = np.clip(wish, -fastest, fastest)
    return turn
