"""The sizes of the cup and the coaster, where they and the mug stand, and how the hand meets the cup."""

import numpy as np

CUP_RADIUS, CUP_DEPTH, CUP_MASS = 0.024, 0.095, 0.08
"""Slimmer than the pour task's cup, which is as wide as the open hand."""
COASTER_RADIUS, COASTER_THICKNESS = 0.05, 0.006
COASTER_CENTRE, COASTER_HALF_AREA = np.array([0.41, -0.25]), np.array([0.075, 0.05])
MUG_CENTRE = np.array([0.47, 0.13])  # Much further along y, a pouring wrist would be straight, and lock.
MOST_OFF_CENTRE = 0.03  # m

_PITCH = np.radians(12)  # It keeps the wrist off the table.
POINTING = np.array([0, np.cos(_PITCH), -np.sin(_PITCH)])
SLIDING = np.array([-1.0, 0, 0])
"""The usual directions of the fingers."""
