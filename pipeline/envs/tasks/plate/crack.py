"""How a crack is drawn. It is no part of the model, so neither physics nor camera observations see it."""

from itertools import pairwise
from typing import Any

import numpy as np

from pipeline.envs.registry import Rod
from pipeline.envs.tasks.plate.dimensions import PLATE_RADIUS, PLATE_THICKNESS

# Jagged lines across a plate of radius 1.
_LINES = (
    ((0.2, 0.97), (0.02, 0.62), (0.2, 0.35), (-0.05, 0.05), (0.12, -0.3), (-0.14, -0.62), (-0.05, -0.99)),
    ((-0.05, 0.05), (-0.36, 0.1), (-0.58, 0.42), (-0.88, 0.46)),
    ((0.12, -0.3), (0.45, -0.12), (0.66, -0.3), (0.98, -0.14)),
)
_RADIUS, _COLOUR = 0.002, (0.35, 0.02, 0.02, 1)


def crack(model: Any, data: Any) -> list[Rod]:
    return crack_lines(data.site("plate")) if data.userdata[-1] else []


def crack_lines(plate: Any) -> list[Rod]:
    """Lines on both faces of the plate that has this site."""
    rods = []
    for line in _LINES:
        for height in (PLATE_THICKNESS / 2, -PLATE_THICKNESS / 2):
            local = np.c_[PLATE_RADIUS * np.array(line), np.full(len(line), height)]
            points = plate.xpos + local @ plate.xmat.reshape(3, 3).T
            rods += [Rod(start, end, _RADIUS, _COLOUR) for start, end in pairwise(points)]
    return rods
