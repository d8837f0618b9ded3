"""Describe Gymnasium's spaces as the plain values of `Spaces`."""

from typing import Any

import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, Space, Tuple

from pipeline.common.errors import InputError
from pipeline.data.frames import is_image
from pipeline.data.spaces import GOAL_KEYS, Spaces, named_parts


def describe(task_id: str, observations: Space[Any], actions: Space[Any]) -> Spaces:
    leaves = named_parts(_nested(observations))
    for leaf in leaves.values():
        if leaf.shape is None:
            raise InputError(f"{task_id} observes {leaf}, which is not an array of fixed size")
    shapes = {key: tuple(map(int, leaf.shape)) for key, leaf in leaves.items()}
    if isinstance(actions, Discrete):
        choices = int(actions.n)
        low, high = np.array([[actions.start], [actions.start + choices - 1]], float)
    elif isinstance(actions, Box) and np.issubdtype(actions.dtype, np.floating):
        choices = 0
        # Some environments write "unbounded" as the largest float.
        low, high = (
            np.where(np.abs(bound) < 1e30, bound, np.copysign(np.inf, bound)).ravel()
            for bound in (actions.low, actions.high)
        )
    else:
        raise InputError(f"{task_id} has actions {actions}: only a Box of floats or a Discrete is supported")
    return Spaces(
        shapes,
        tuple(low.tolist()),
        tuple(high.tolist()),
        actions.shape or (),
        tuple(key for key, leaf in leaves.items() if is_image(shapes[key], leaf.dtype)),
        choices,
        {key: int(leaf.n) for key, leaf in leaves.items() if isinstance(leaf, Discrete) and leaf.start == 0},
        all(key in shapes for key in GOAL_KEYS) and shapes[GOAL_KEYS[0]] == shapes[GOAL_KEYS[1]],
    )


def _nested(space: Space[Any]) -> Any:
    if isinstance(space, Dict):
        return {name: _nested(part) for name, part in space.items()}
    return tuple(map(_nested, space)) if isinstance(space, Tuple) else space
