"""Failures made on purpose, to test a reward on: the script, misled in one way each."""

import numpy as np

from pipeline.common.arrays import Obs
from pipeline.envs.registry import NearMiss, misled
from pipeline.envs.tasks.pour.script import pour


def _never_emptied(obs: Obs) -> Obs:
    return {"fill_levels": np.ones_like(obs["fill_levels"])}


def _already_emptied(obs: Obs) -> Obs:
    return {"fill_levels": np.zeros_like(obs["fill_levels"])}


def _mug_moved(obs: Obs) -> Obs:
    return {"hand_to_mug": obs["hand_to_mug"] + np.array([0, -0.06, 0])}


NEAR_MISSES = {
    "poured beside the mug": NearMiss(misled(pour, _mug_moved), "spilled"),
    "hovering": NearMiss(misled(pour, _already_emptied), "unfinished"),
    "cup left tipped": NearMiss(misled(pour, _never_emptied), "unfinished"),
}
