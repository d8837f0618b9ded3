"""Failures made on purpose, to test a reward on: the script, misled in one way each."""

import numpy as np

from pipeline.common.arrays import Array, Obs
from pipeline.envs.registry import NearMiss, misled
from pipeline.envs.tasks.serve.script import serve


def _mug_moved(obs: Obs) -> Obs:
    return {"hand_to_mouth": obs["hand_to_mouth"] + np.array([0.09, 0, 0])}


def _coaster_moved(obs: Obs) -> Obs:
    emptied = obs["fill_levels"][:, :1] == 0
    return {"coaster_to_cup": obs["coaster_to_cup"] + emptied * np.array([-0.09, 0, 0.006])}


def _never_emptied(obs: Obs) -> Obs:
    return {"fill_levels": np.ones_like(obs["fill_levels"])}


def _holding_on(obs: Obs) -> tuple[Array, Array]:
    actions, over = serve(obs)
    actions[obs["fill_levels"][:, 0] == 0, 6] = -1
    return actions, over


NEAR_MISSES = {
    "poured beside the mug": NearMiss(misled(serve, _mug_moved), "spilled"),
    "cup left tipped": NearMiss(misled(serve, _never_emptied), "unfinished"),
    "put down beside the coaster": NearMiss(misled(serve, _coaster_moved), "cup off the coaster"),
    "put back, not released": NearMiss(_holding_on, "unfinished"),
}
