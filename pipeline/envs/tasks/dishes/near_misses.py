"""Failures made on purpose, to test a reward on: the script, misled in one way each."""

import numpy as np

from pipeline.common.arrays import Array, Obs
from pipeline.envs.registry import NearMiss, misled
from pipeline.envs.tasks.dishes.script import load_dishes


def _last(obs: Obs) -> int:
    return int(obs["cracked"].shape[1]) - 1


def _last_slot_raised(obs: Obs) -> Obs:
    key = f"hand_to_slot_{_last(obs)}"
    return {key: obs[key] + np.array([0, 0, 0.05])}


def _letting_go_on_the_way(obs: Obs) -> tuple[Array, Array]:
    actions, over = load_dishes(obs)
    halfway = obs[f"plate_{_last(obs)}_position"][:, 1] > -0.02
    actions[halfway | obs["cracked"].any(1)] = 0, 0, 0, 0, 0, 0, 1
    return actions, over


def _last_plate_forgotten(obs: Obs) -> Obs:
    return {f"hand_to_slot_{_last(obs)}": obs[f"hand_to_plate_{_last(obs)}"]}


def _slots_swapped(obs: Obs) -> Obs:
    first, last = "hand_to_slot_0", f"hand_to_slot_{_last(obs)}"
    return {first: obs[last], last: obs[first]}


NEAR_MISSES = {
    "a plate left in the holder": NearMiss(misled(load_dishes, _last_plate_forgotten), "unfinished"),
    "two plates swapped": NearMiss(misled(load_dishes, _slots_swapped), "wrong slot"),
    "last plate cracked": NearMiss(misled(load_dishes, _last_slot_raised), "cracked"),
    "last plate dropped on the way": NearMiss(_letting_go_on_the_way, "dropped"),
}
