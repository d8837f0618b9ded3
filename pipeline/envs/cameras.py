"""Small images of a simulation, by casting a ray through each pixel. This needs no OpenGL."""

from dataclasses import dataclass
from typing import Literal

import mujoco
import numpy as np

from pipeline.common.arrays import Array, Obs

SIDE = 64  # Pixels.
_SOLID_GROUPS = np.array([1, 0, 0, 1, 0, 0], np.uint8)  # What collides is far simpler than its looks.
_REACH = 3.0  # m
_SKY = 0.8, 0.83, 0.87
_LIGHT = np.array([0.36, 0.48, 0.8])
_AMBIENT = 0.65


@dataclass(frozen=True)
class Camera:
    position: tuple[float, float, float]
    looks_at: tuple[float, float, float]
    up: tuple[float, float, float]
    degrees: float
    """The angle of view."""
    frame: tuple[Literal["site", "camera"], str | int] | None = None
    """The element of the model in whose frame the above are, if not in the world's."""

    def rays(self) -> Array:
        """A unit vector for each pixel, row by row from the top left."""
        ahead = _unit(np.subtract(self.looks_at, self.position))
        right = _unit(np.cross(ahead, self.up))
        offsets = np.tan(np.radians(self.degrees) / 2) * (2 * np.arange(SIDE) + 1 - SIDE) / SIDE
        rays = ahead + offsets[None, :, None] * right + offsets[:, None, None] * np.cross(ahead, right)
        return _unit(rays.reshape(-1, 3))


class Cameras:
    def __init__(self, model: mujoco.MjModel, cameras: dict[str, Camera]) -> None:
        self._model, self._data = model, mujoco.MjData(model)
        self._cameras, self._rays = cameras, {name: camera.rays() for name, camera in cameras.items()}
        self._colours = 255 * np.r_[_geom_colours(model), [_SKY]].astype(np.float32)
        self._geoms, self._distances = np.empty(SIDE**2, np.int32), np.empty(SIDE**2)
        self._normals = np.empty(3 * SIDE**2)
        self._states = np.empty((0, 0))
        self._images: Obs = {}

    def images(self, states: Array) -> Obs:
        """For each camera, (len(states), SIDE, SIDE, 3) bytes. Only states that have changed are drawn."""
        if not self._images:
            self._states = np.full_like(states, np.nan)
            self._images = {name: np.empty((len(states), SIDE, SIDE, 3), np.uint8) for name in self._rays}
        for row in np.flatnonzero((states != self._states).any(1)):
            mujoco.mj_setState(self._model, self._data, states[row], mujoco.mjtState.mjSTATE_INTEGRATION)
            mujoco.mj_kinematics(self._model, self._data)
            mujoco.mj_comPos(self._model, self._data)
            mujoco.mj_camlight(self._model, self._data)
            for name, images in self._images.items():
                images[row] = self._draw(name)
        self._states[:] = states
        return {name: images.copy() for name, images in self._images.items()}

    def _draw(self, name: str) -> Array:
        origin, rays = np.array(self._cameras[name].position), self._rays[name]
        if frame := self._cameras[name].frame:
            carrier = getattr(self._data, frame[0])(frame[1])
            rotation = carrier.xmat.reshape(3, 3)
            origin, rays = carrier.xpos + rotation @ origin, rays @ rotation.T
        hits = self._geoms, self._distances, self._normals
        mujoco.mj_multiRay(
            self._model, self._data, origin, rays.ravel(), _SOLID_GROUPS, True, -1, *hits, len(rays), _REACH
        )
        light = _AMBIENT + (1 - _AMBIENT) * (self._normals.reshape(-1, 3) @ _LIGHT)
        image: Array = (self._colours.take(self._geoms, 0) * light[:, None]).reshape(SIDE, SIDE, 3)
        return image


def _geom_colours(model: mujoco.MjModel) -> Array:
    """A geom that is only for collisions takes the colour of the first one that shows its body."""
    colours, dressed = model.geom_rgba.copy(), model.geom_matid >= 0
    colours[dressed] = model.mat_rgba[model.geom_matid[dressed]]
    hidden = model.geom_group == 3
    for geom in np.flatnonzero(hidden):
        looks = np.flatnonzero(~hidden & (model.geom_bodyid == model.geom_bodyid[geom]))
        colours[geom] = colours[looks[0] if looks.size else geom]
    return np.asarray(colours[:, :3])


def _unit(vectors: Array) -> Array:
    unit: Array = vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)
    return unit
