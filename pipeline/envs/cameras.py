"""A simulation's cameras: where they are, and how each episode's light and colours differ."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Literal

import mujoco
import numpy as np

from pipeline.common.arrays import Array, Obs
from pipeline.common.faults import Faults

SIDE = 64  # Pixels, unless the task says otherwise.
_SKY = 0.8, 0.83, 0.87


@dataclass(frozen=True)
class Camera:
    position: tuple[float, float, float]
    looks_at: tuple[float, float, float]
    up: tuple[float, float, float]
    degrees: float
    """The vertical angle of view."""
    frame: tuple[Literal["site", "camera"], str | int] | None = None
    """The element of the model in whose frame the above are, if not in the world's."""

    def axes(self) -> Array:
        """Unit vectors as rows: ahead, to the right and down."""
        ahead = unit(np.subtract(self.looks_at, self.position))
        right = unit(np.cross(ahead, self.up))
        return np.array([ahead, right, np.cross(ahead, right)])

    def carrier_pose(self, data: mujoco.MjData) -> tuple[Array, Array]:
        """The position and rotation of its frame."""
        if not self.frame:
            return np.zeros(3), np.eye(3)
        carrier = getattr(data, self.frame[0])(self.frame[1])
        return carrier.xpos, carrier.xmat.reshape(3, 3)

    def moved(self, shift: Array, turn: Array) -> "Camera":
        """`turn` is a rotation vector, in radians."""
        quat, rotation = np.array([1.0, 0, 0, 0]), np.zeros(9)
        mujoco.mju_quatIntegrate(quat, turn, 1)
        mujoco.mju_quat2Mat(rotation, quat)
        position, (ahead, _, down) = self.position + shift, self.axes() @ rotation.reshape(3, 3).T
        return replace(self, position=tuple(position), looks_at=tuple(position + ahead), up=tuple(-down))


@dataclass(frozen=True, eq=False)
class Look:
    """How one episode appears."""

    cameras: dict[str, Camera]
    colours: Array
    """Red, green and blue from 0 to 1: a row for each geom, and a last one for the sky."""
    brightness: float
    light_tilt: Array
    """Added to the direction of each light."""


class Cameras(ABC):
    """Images of each copy of a simulation. A subclass draws them."""

    def __init__(
        self, model: mujoco.MjModel, cameras: dict[str, Camera], count: int, size: tuple[int, int]
    ) -> None:
        self._usual = Look(cameras, np.r_[_geom_colours(model), [_SKY]], 1.0, np.zeros(3))
        self._looks = [self._usual] * count
        self._images = {name: np.empty((count, *size, 3), np.uint8) for name in cameras}
        self._states: list[Array | None] = [None] * count

    def vary(self, row: int, faults: Faults, rng: np.random.Generator) -> None:
        """Draw this copy's look for a new episode."""
        cameras = {
            name: camera.moved(
                _within(faults.camera_shift, rng), np.radians(_within(faults.camera_turn, rng))
            )
            for name, camera in self._usual.cameras.items()
        }
        # What had one colour still has, so a mark stays a mark.
        palette, places = np.unique(self._usual.colours, axis=0, return_inverse=True)
        palette = (palette + faults.colours * rng.uniform(-1, 1, palette.shape)).clip(0, 1)
        brightness, tilt = 1 + faults.light * rng.uniform(-1, 1), 2 * faults.light * rng.uniform(-1, 1, 3)
        self._looks[row], self._states[row] = Look(cameras, palette[places], brightness, tilt), None

    def images(self, states: Array) -> Obs:
        """For each camera, (copies, height, width, 3) bytes. Only states that have changed are drawn."""
        changed = {
            row: state.copy()
            for row, (state, drawn) in enumerate(zip(states, self._states, strict=True))
            if drawn is None or (state != drawn).any()
        }
        self._draw(changed)
        for row, state in changed.items():
            self._states[row] = state
        return {name: images.copy() for name, images in self._images.items()}

    @abstractmethod
    def _draw(self, states: dict[int, Array]) -> None:
        """Fill these rows of `_images`."""


def pose(model: mujoco.MjModel, data: mujoco.MjData, state: Array) -> None:
    """Compute all that drawing needs of a state."""
    mujoco.mj_setState(model, data, state, mujoco.mjtState.mjSTATE_INTEGRATION)
    mujoco.mj_kinematics(model, data)
    mujoco.mj_comPos(model, data)
    mujoco.mj_camlight(model, data)


def unit(vectors: Array) -> Array:
    scaled: Array = vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)
    return scaled


def _within(lengths: tuple[float, float], rng: np.random.Generator) -> Array:
    """A vector from anywhere between two spheres."""
    vector: Array = unit(rng.normal(size=3)) * np.cbrt(rng.uniform(*np.power(lengths, 3)))
    return vector


def _geom_colours(model: mujoco.MjModel) -> Array:
    """A geom that is only for collisions takes the colour of the first one that shows its body."""
    colours, dressed = model.geom_rgba.copy(), model.geom_matid >= 0
    colours[dressed] = model.mat_rgba[model.geom_matid[dressed]]
    hidden = model.geom_group == 3
    for geom in np.flatnonzero(hidden):
        looks = np.flatnonzero(~hidden & (model.geom_bodyid == model.geom_bodyid[geom]))
        colours[geom] = colours[looks[0] if looks.size else geom]
    return np.asarray(colours[:, :3])
