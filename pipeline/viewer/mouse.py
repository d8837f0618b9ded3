"""The mouse in the 3D view: a drag moves the camera, and a drag with Ctrl pushes what it began on."""

from typing import Any

import mujoco
import numpy as np
from mujoco.studio import ux
from mujoco.studio.dear_imgui import dear_imgui as imgui

from pipeline.viewer.scene import Push

_PICK_TOLERANCE = 0.01  # Of the window's height: a peg is only a few pixels wide.


def follow_mouse(viewer: Any, pushable: bool) -> Push | None:
    io, perturb = imgui.GetIO(), viewer.perturb
    model, data, camera = viewer.model, viewer.data, viewer.camera
    width, height = max(io.DisplaySize.x, 1), max(io.DisplaySize.y, 1)
    if viewer.client_camera is None and not io.WantCaptureMouse:  # A browser moves the camera itself.
        ux.move_camera_with_mouse(model, camera, fly_camera=False)
    if not (pushable and io.KeyCtrl and imgui.IsAnyMouseDown()):
        perturb.active = perturb.select = 0
        return None
    if perturb.active:
        plane = mujoco.mjtMouse.mjMOUSE_MOVE_V if io.KeyShift else mujoco.mjtMouse.mjMOUSE_MOVE_H
        shift = io.MouseDelta.x / width, io.MouseDelta.y / height
        ux.MovePerturb(model, data, camera, perturb, int(plane), *shift, width / height)
        return Push(perturb.select, np.array(perturb.localpos), np.array(perturb.refselpos))
    if not io.WantCaptureMouse:
        _grab(viewer, io.MousePos.x / width, io.MousePos.y / height, width / height)
    return None


def _grab(viewer: Any, x: float, y: float, aspect: float) -> None:
    model, data, perturb = viewer.model, viewer.data, viewer.perturb
    view = ux.view_camera(model, data, viewer.camera, aspect)
    picked = ux.Pick(model, data, view, x, y, aspect, viewer.vis_options, _PICK_TOLERANCE)
    if picked.body > 0:
        perturb.select = picked.body
        perturb.localpos = (np.array(picked.point) - data.xpos[picked.body]) @ data.xmat[picked.body].reshape(
            3, 3
        )
        mujoco.mj_forward(model, data)  # Starting a perturbation needs the mass matrix.
        ux.InitPerturb(model, data, viewer.camera, perturb, int(mujoco.mjtPertBit.mjPERT_TRANSLATE))
