"""Images made by casting a ray through each pixel. This needs no OpenGL."""

import copy
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import mujoco
import numpy as np

from pipeline.common.arrays import Array
from pipeline.envs.cameras import Camera, Cameras, Look, pose, unit

_SOLID_GROUPS = 0, 3  # What collides is far simpler than its looks.
_GROUPS = 6  # MuJoCo's. The first takes what moves before all cameras, and the last what is not drawn.
_FINE_FACES = 2000
_REACH = 3.0  # m
_LIGHT = np.array([0.36, 0.48, 0.8])
_AMBIENT = 0.65


class _Hits(NamedTuple):
    geoms: Array
    distances: Array
    normals: Array


class _View(NamedTuple):
    """What stays the same in one camera for a whole episode, in the frame of its carrier."""

    look: Look
    rays: Array
    backdrop: _Hits


class RayCaster(Cameras):
    """What is fixed to a camera's own body is cast once an episode, as a backdrop for all that moves."""

    def __init__(
        self,
        model: mujoco.MjModel,
        cameras: dict[str, Camera],
        count: int,
        size: tuple[int, int],
        threads: int,
    ) -> None:
        super().__init__(model, cameras, count, size)
        self._model, self._size = copy.copy(model), size
        self._data, self._pool = [mujoco.MjData(model) for _ in range(threads)], ThreadPoolExecutor(threads)
        self._views: dict[tuple[int, str], _View] = {}

        carriers = {name: _carrier(model, camera) for name, camera in cameras.items()}
        bodies = list({body: None for body in carriers.values() if body is not None})[: _GROUPS - 2]
        groups, rigid_body = self._model.geom_group, _rigid_bodies(model)[model.geom_bodyid]
        groups[:] = 0
        for group, body in enumerate(bodies, 1):
            groups[rigid_body == body] = group
        groups[~_solid(model)] = _GROUPS - 1
        self._fixed = {
            name: np.array([False, *(each == body for each in bodies), *[False] * _GROUPS])[:_GROUPS]
            for name, body in carriers.items()
        }
        self._moving = {
            name: ~fixed & (np.arange(_GROUPS) < _GROUPS - 1) for name, fixed in self._fixed.items()
        }

    def _draw(self, states: dict[int, Array]) -> None:
        def draw_share(thread: int) -> None:
            for row in list(states)[thread :: len(self._data)]:
                pose(self._model, self._data[thread], states[row])
                for name, images in self._images.items():
                    images[row] = self._image(self._data[thread], row, name)

        list(self._pool.map(draw_share, range(len(self._data))))

    def _image(self, data: mujoco.MjData, row: int, name: str) -> Array:
        look = self._looks[row]
        camera = look.cameras[name]
        place, rotation = camera.carrier_pose(data)
        origin = place + rotation @ camera.position
        view = self._views.get((row, name))
        if view is None or view.look is not look:
            view = self._views[row, name] = self._view(look, name)

        hits = self._cast(data, origin, view.rays @ np.ascontiguousarray(rotation.T), self._moving[name])
        nearer, light = hits.distances < view.backdrop.distances, unit(_LIGHT + look.light_tilt)
        geoms = np.where(nearer, hits.geoms, view.backdrop.geoms)
        facing = np.where(nearer, hits.normals @ light, view.backdrop.normals @ (light @ rotation))
        shades = 255 * look.brightness * (_AMBIENT + (1 - _AMBIENT) * facing)
        image: Array = np.minimum(look.colours.T.take(geoms, 1) * shades, 255).astype(np.uint8)
        return image.T.reshape(*self._size, 3)

    def _view(self, look: Look, name: str) -> _View:
        # Always from the same state, so that no image depends on what was drawn before, even by rounding.
        camera, data = look.cameras[name], mujoco.MjData(self._model)
        mujoco.mj_kinematics(self._model, data)
        mujoco.mj_comPos(self._model, data)
        mujoco.mj_camlight(self._model, data)
        (place, rotation), rays = camera.carrier_pose(data), _rays(camera, *self._size)
        hits = self._cast(data, place + rotation @ camera.position, rays @ rotation.T, self._fixed[name])
        return _View(look, rays, hits._replace(normals=hits.normals @ rotation))

    def _cast(self, data: mujoco.MjData, origin: Array, rays: Array, groups: Array) -> _Hits:
        count = len(rays)
        geoms, distances, normals = np.empty(count, np.int32), np.empty(count), np.empty(3 * count)
        hits = geoms, distances, normals
        mujoco.mj_multiRay(
            self._model, data, origin, rays.ravel(), groups.view(np.uint8), True, -1, *hits, count, _REACH
        )
        return _Hits(geoms, np.where(geoms < 0, np.inf, distances), normals.reshape(-1, 3))


def _rays(camera: Camera, height: int, width: int) -> Array:
    """A unit vector for each pixel, row by row from the top left."""
    ahead, right, down = camera.axes()
    half_pixel = np.tan(np.radians(camera.degrees) / 2) / height
    rows, columns = (half_pixel * (2 * np.arange(side) + 1 - side) for side in (height, width))
    return unit((ahead + columns[None, :, None] * right + rows[:, None, None] * down).reshape(-1, 3))


def _solid(model: mujoco.MjModel) -> Array:
    """The geoms to draw. A fine mesh is left out where a collision shape stands for it."""
    solid = np.isin(model.geom_group, _SOLID_GROUPS)
    meshes = np.flatnonzero((model.geom_type == mujoco.mjtGeom.mjGEOM_MESH.value) & (model.geom_group == 0))
    is_fine = model.mesh_facenum[model.geom_dataid[meshes]] > _FINE_FACES
    has_shape = np.isin(model.geom_bodyid[meshes], model.geom_bodyid[model.geom_group == 3])
    solid[meshes[is_fine & has_shape]] = False
    return solid


def _rigid_bodies(model: mujoco.MjModel) -> Array:
    """For each body, one number that it shares with all bodies that cannot move against it."""
    on_mocap = (model.body_weldid == 0) & (model.body_mocapid[model.body_rootid] >= 0)
    bodies: Array = np.where(on_mocap, model.body_rootid, model.body_weldid)
    return bodies


def _carrier(model: mujoco.MjModel, camera: Camera) -> int | None:
    """The rigid body to which a camera is fixed, if there is one."""
    if not camera.frame:
        return 0
    kind, key = camera.frame
    element = getattr(model, kind)(key)
    if kind == "camera" and element.mode[0] != mujoco.mjtCamLight.mjCAMLIGHT_FIXED.value:
        return None
    return int(_rigid_bodies(model)[element.bodyid[0]])
