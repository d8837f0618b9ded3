"""Images from MuJoCo's own renderer: visual meshes, textures and the scene's lights. It needs OpenGL."""

import copy
import os
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

import mujoco
import numpy as np

from pipeline.common.arrays import Array
from pipeline.common.errors import InputError
from pipeline.envs.cameras import Camera, Cameras, Look, pose, unit

_NEAR, _FAR = 0.01, 50.0  # m
_MOST_GEOMS = 10_000
_LARGEST_SIDE = 1024
_gl_thread = ThreadPoolExecutor(1)  # A context belongs to one thread, and environments step on any.


class MujocoRenderer(Cameras):
    def __init__(
        self, model: mujoco.MjModel, cameras: dict[str, Camera], count: int, size: tuple[int, int]
    ) -> None:
        super().__init__(model, cameras, count, size)
        self._original, self._model, self._data = model, copy.copy(model), mujoco.MjData(model)
        visual = self._model.vis
        visual.global_.offheight, visual.global_.offwidth = size
        visual.quality.shadowsize = visual.quality.offsamples = 0  # On a CPU they take most of the time.
        self._scene, self._viewport = (
            mujoco.MjvScene(self._model, _MOST_GEOMS),
            mujoco.MjrRect(0, 0, *size[::-1]),
        )
        self._scene.flags[mujoco.mjtRndFlag.mjRND_REFLECTION] = False
        self._options, self._camera = mujoco.MjvOption(), mujoco.MjvCamera()
        self._options.sitegroup = 0  # They would mark goals, which no real camera sees.
        self._camera.type = mujoco.mjtCamera.mjCAMERA_USER
        self._context = _gl_thread.submit(self._open).result()
        weakref.finalize(self, _gl_thread.submit, self._context.free).atexit = False

    def _open(self) -> mujoco.MjrContext:
        try:
            _gl_context().make_current()
            context = mujoco.MjrContext(self._model, mujoco.mjtFontScale.mjFONTSCALE_50)
        except Exception as error:  # Each GL library fails in its own way.
            raise InputError(
                "task.renderer=mujoco needs OpenGL, which does not start. On Linux, install EGL "
                "(apt install libegl1 libgl1-mesa-dri), or OSMesa with MUJOCO_GL=osmesa"
            ) from error
        mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, context)
        return context

    def _draw(self, states: dict[int, Array]) -> None:
        _gl_thread.submit(self._render, states).result()

    def _render(self, states: dict[int, Array]) -> None:
        model, data, everything = self._model, self._data, mujoco.mjtCatBit.mjCAT_ALL
        for row, state in states.items():
            self._dress(self._looks[row])
            pose(model, data, state)
            for name, camera in self._looks[row].cameras.items():
                self._aim(camera)
                mujoco.mjv_updateScene(
                    model, data, self._options, None, self._camera, everything, self._scene
                )
                mujoco.mjr_render(self._viewport, self._scene, self._context)
                image = self._images[name][row]
                mujoco.mjr_readPixels(image, None, self._viewport, self._context)
                image[:] = image[::-1]

    def _dress(self, look: Look) -> None:
        model, original = self._model, self._original
        # A geom's own colour overrules its material's, unless it is MuJoCo's default grey.
        from_material = (original.geom_matid >= 0) & (original.geom_rgba == (0.5, 0.5, 0.5, 1)).all(1)
        model.geom_rgba = original.geom_rgba
        model.geom_rgba[from_material] = original.mat_rgba[original.geom_matid[from_material]]
        model.geom_rgba[:, :3] += (look.colours - self._usual.colours)[:-1]
        model.light_dir = unit(original.light_dir + look.light_tilt)
        model.light_diffuse = look.brightness * original.light_diffuse
        model.vis.headlight.ambient = look.brightness * original.vis.headlight.ambient
        model.vis.headlight.diffuse = look.brightness * original.vis.headlight.diffuse

    def _aim(self, camera: Camera) -> None:
        place, rotation = camera.carrier_pose(self._data)
        ahead, _, down = camera.axes() @ rotation.T
        top = _NEAR * np.tan(np.radians(camera.degrees) / 2)
        for eye in self._scene.camera:
            eye.pos, eye.forward, eye.up = place + rotation @ camera.position, ahead, -down
            eye.frustum_near, eye.frustum_far, eye.frustum_top, eye.frustum_bottom = _NEAR, _FAR, top, -top


@cache
def _gl_context() -> Any:
    """One for the process. MuJoCo's default on Linux needs a screen. EGL needs none, and can use a GPU."""
    if sys.platform == "linux" and not os.environ.get("MUJOCO_GL"):
        from mujoco.egl import GLContext

        return GLContext(_LARGEST_SIDE, _LARGEST_SIDE)
    return mujoco.GLContext(_LARGEST_SIDE, _LARGEST_SIDE)
