"""The one studio plugin: it reads the controls, poses the scene and draws the panels, in either viewer."""

import string
import time
from dataclasses import replace

import mujoco
import numpy as np
from mujoco.studio import messages, ux
from mujoco.studio.dear_imgui import dear_imgui as imgui
from mujoco.studio.plugin import ThemeEvent, ViewerInitEvent, ViewerPlugin

from pipeline.common.arrays import Array
from pipeline.envs.registry import Colour, Rod
from pipeline.envs.rods import as_geom
from pipeline.teleop.device import Reader
from pipeline.teleop.keys import SLOW_KEY
from pipeline.viewer.activity import CAMERA_KEY, FINISH_KEY, PANEL_KEY
from pipeline.viewer.control_loop import ControlLoop
from pipeline.viewer.drawing import MARGIN
from pipeline.viewer.insets import Insets
from pipeline.viewer.mouse import follow_mouse
from pipeline.viewer.panel import draw_banner, draw_panel, panel_fits
from pipeline.viewer.scene import WHOLE_STATE

_KEYS = [
    *((name, getattr(imgui.Key, name)) for name in (*string.ascii_uppercase, "Space", "Enter", FINISH_KEY)),
    ("Enter", imgui.Key.KeypadEnter),
]
_FRAMES_TO_SHOW = 3  # The first ones compile shaders, and the window stays black.
# Azimuth and elevation. Both face the robot, so that the keys mean the same in each.
_CAMERAS = ((180, -24), (180, -65))
_CAMERA_DISTANCE = 1.05  # m
_TARGET_OPACITY, _PLUMB_COLOUR = 0.7, (1, 0.75, 0.1, 0.8)


class ActivityPlugin(ViewerPlugin):  # type: ignore[misc]
    def __init__(self, loop: ControlLoop, read_device: Reader, shadows: bool) -> None:
        self._loop, self._read_device, self._shadows = loop, read_device, shadows
        self._landmarks = loop.activity.scene.landmarks
        self._insets = Insets(loop.activity.scene.model, loop.activity.axis_keys)
        self._previous = self._frame = loop.frame
        self._buttons: frozenset[str] = frozenset()
        self._clicks: list[str] = []
        self._camera = self._frames_drawn = 0
        self._panel_wanted: bool | None = None
        """None leaves it to the window's width."""

    @messages.handler  # type: ignore[untyped-decorator]
    def on_start(self, _: ViewerInitEvent) -> None:
        ux.setup_theme(ux.GuiTheme.DARK)
        self.viewer.dispatch(ThemeEvent(theme=ux.GuiTheme.DARK))
        flags = self.viewer.render_flags.flags
        for costly in (mujoco.mjtRndFlag.mjRND_REFLECTION, mujoco.mjtRndFlag.mjRND_POST_PROCESSING):
            flags[costly] = 0
        flags[mujoco.mjtRndFlag.mjRND_SHADOW] = int(self._shadows)
        self.viewer.render_flags.flags = flags
        self._aim_camera()

    @messages.handler  # type: ignore[untyped-decorator]
    def on_update(self, _: messages.UpdateEvent) -> None:
        self._frames_drawn += 1
        if self._frames_drawn > _FRAMES_TO_SHOW:
            self._read_controls()
        self._pose_scene()

    @messages.handler  # type: ignore[untyped-decorator]
    def on_build_gui(self, _: messages.BuildGuiEvent) -> None:
        status, right_edge = self._frame.status, imgui.GetIO().DisplaySize.x - MARGIN
        self._clicks = draw_panel(self._loop.activity, status) if self._panel_shown else []
        if landmarks := self._landmarks:
            data, target = self.viewer.data, self._frame.target
            tool = data.site(landmarks.tool_site).xpos
            rods = _markers(tool, target, landmarks.target_colour) + landmarks.marks(self.viewer.model, data)
            self.viewer.extra_geoms[:] = [as_geom(rod, mujoco.MjvGeom()) for rod in rods]
            objects = [data.site(name).xpos for name in landmarks.object_sites]
            objects += self._loop.activity.scene.nearest_things(data, tool)
            self._insets.draw(data, tool, target, landmarks.target_colour, objects)
            right_edge -= self._insets.size() + MARGIN
        self._clicks += draw_banner(status, self._panel_shown, right_edge)

    @property
    def _panel_shown(self) -> bool:
        return panel_fits() if self._panel_wanted is None else self._panel_wanted

    def _read_controls(self) -> None:
        device, io = self._read_device(), imgui.GetIO()
        # Ctrl+R and its like are meant for the browser.
        keys = [] if io.KeyCtrl or io.KeyAlt or io.KeySuper else _KEYS
        held = {name for name, key in keys if imgui.IsKeyDown(key)}
        presses = [name for name, key in keys if imgui.IsKeyPressed(key, repeat=False)]
        presses += [*self._clicks, *device.keys - self._buttons]
        self._buttons = device.keys
        if io.KeyShift:
            held.add(SLOW_KEY)
        push = follow_mouse(self.viewer, self._loop.activity.pushable)
        self._loop.report(replace(device, keys=device.keys | held), presses, push)
        if CAMERA_KEY in presses:
            self._camera = (self._camera + 1) % len(_CAMERAS)
            self._aim_camera()
        if PANEL_KEY in presses:
            self._panel_wanted = not self._panel_shown

    def _aim_camera(self) -> None:
        camera = self.viewer.camera
        mujoco.mjv_defaultFreeCamera(self.viewer.model, camera)
        if self._landmarks:
            camera.azimuth, camera.elevation = _CAMERAS[self._camera]
            camera.distance = self.viewer.model.stat.extent
            if self._landmarks.workspace:
                camera.lookat[:], camera.distance = self._landmarks.workspace, _CAMERA_DISTANCE
        else:
            camera.azimuth += 90 * self._camera
            moving = np.flatnonzero(self.viewer.model.body_dofnum)
            if moving.size and self.viewer.model.body_dofnum[moving[0]] >= 3:  # It can walk out of sight.
                camera.type, camera.trackbodyid = mujoco.mjtCamera.mjCAMERA_TRACKING, moving[0]

    def _pose_scene(self) -> None:
        """Glide from the last state to the newest during one period: ten frames a second would jerk."""
        if (frame := self._loop.frame) is not self._frame:
            self._previous, self._frame = self._frame, frame
        model, data = self.viewer.model, self.viewer.data
        mujoco.mj_setState(model, data, self._previous.state, WHOLE_STATE)
        earlier_qpos, earlier_time = data.qpos.copy(), data.time
        mujoco.mj_setState(model, data, frame.state, WHOLE_STATE)
        remaining = 1 - (time.monotonic() - frame.made_at) / self._loop.period
        if remaining > 0 and data.time > earlier_time:  # A new episode turns the clock back.
            back = np.zeros(model.nv)
            mujoco.mj_differentiatePos(model, back, 1, data.qpos, earlier_qpos)
            mujoco.mj_integratePos(model, data.qpos, back, remaining)
        mujoco.mj_fwdKinematics(model, data)


def _markers(tool: Array, target: Array | None, colour: Colour) -> list[Rod]:
    """A ball at the target, and plumb lines from it and from the tool, which show their depth."""
    down, translucent = np.array([0, 0, -0.5]), (*colour[:3], _TARGET_OPACITY)
    plumb = Rod(tool, tool + down, 0.0015, _PLUMB_COLOUR)
    if target is None:
        return [plumb]
    return [
        Rod(target, target + 1e-3 * down, 0.012, translucent),
        Rod(target, target + down, 0.0015, translucent),
        plumb,
    ]
