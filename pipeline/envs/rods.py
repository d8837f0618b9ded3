"""Draw a task's marks, in the viewer and in videos alike."""

import mujoco
import numpy as np

from pipeline.envs.registry import Rod


def as_geom(rod: Rod, geom: mujoco.MjvGeom) -> mujoco.MjvGeom:
    """Fills in `geom`, and returns it."""
    capsule = mujoco.mjtGeom.mjGEOM_CAPSULE
    mujoco.mjv_initGeom(geom, capsule, np.zeros(3), np.zeros(3), np.eye(3).ravel(), np.array(rod.colour, "f"))
    mujoco.mjv_connector(geom, capsule, rod.radius, rod.start, rod.end)
    return geom
