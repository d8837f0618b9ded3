"""The sizes and limits of the plate and the rack."""

import numpy as np

PLATE_RADIUS = 0.095  # m
PLATE_THICKNESS = 0.012
PLATE_MASS = 0.3  # kg
GRASP_OFFSET = 0.073  # From the fingertips to the plate's centre.

SLOT_COUNT = 5  # The middle one is the target.
SLOT_WIDTH = PLATE_THICKNESS + 0.012
PEG_RADIUS = 0.004
SLOT_PITCH = SLOT_WIDTH + 2 * PEG_RADIUS
PEG_HEIGHT = 0.11
RAIL_OFFSET, RAIL_HEIGHT, RAIL_RADIUS = 0.05, 0.025, 0.008
SEAT_HEIGHT = RAIL_HEIGHT + np.sqrt((PLATE_RADIUS + RAIL_RADIUS) ** 2 - RAIL_OFFSET**2)
RACK_CENTRE, RACK_HALF_AREA = np.array([0.5, 0.0]), np.array([0.1, 0.2])
RACK_MAX_TURN = np.radians(30)
VARIANT_RACK_LIFT = 0.05

CRACK_SPEED = 0.6  # m/s
CRACK_FORCE = 100.0  # N
HAND_CLEARANCE = 0.02  # m
