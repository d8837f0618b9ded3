"""Two views without perspective, from above and from the side, which close in as the tool nears its target.

Studio's browser client renders one camera only, so these are drawn as outlines, which needs no GL.
"""

from dataclasses import dataclass

import mujoco
import numpy as np
from mujoco.studio.dear_imgui import dear_imgui as imgui

from pipeline.common.arrays import Array
from pipeline.envs.robots.robot import HAND
from pipeline.teleop.keys import AXIS_KEYS
from pipeline.viewer.drawing import DARK, MARGIN, Colour, fixed_window, packed, palette, text
from pipeline.viewer.scene import HIDDEN_GROUP

_SIZE = 17  # Font sizes.
_MOST_OF_WIDTH = 0.2
_NEAREST, _BORDER = 0.14, 0.12  # m: the least half width of a view, and the room around tool and target.
_CLOSE_UP = 0.05, 0.045  # The same where no target is marked, so that a fit must be judged by its outlines.
_SIDES = 24
_ANGLES = (np.arange(_SIDES) + 0.5) * 2 * np.pi / _SIDES
_GEOM = mujoco.mjtGeom
_SPHERE, _CAPSULE, _CYLINDER, _BOX = map(
    int, (_GEOM.mjGEOM_SPHERE, _GEOM.mjGEOM_CAPSULE, _GEOM.mjGEOM_CYLINDER, _GEOM.mjGEOM_BOX)
)
_DRAWN_AS_BOXES = int(_GEOM.mjGEOM_MESH), int(_GEOM.mjGEOM_ELLIPSOID)


@dataclass(frozen=True)
class _View:
    name: str
    axes: Array
    """The world directions of the screen's right and down."""


_VIEWS = (
    _View("From above", np.array([[0, 1, 0], [1, 0, 0]])),
    _View("From the left", np.array([[1, 0, 0], [0, 0, -1]])),
)


class Insets:
    """Shows the shapes that collide, and a mesh as its box. Of the robot only the hand shows, and faintly."""

    def __init__(self, model: mujoco.MjModel, show_keys: bool) -> None:
        self._show_keys = show_keys
        simple = np.isin(model.geom_type, (_SPHERE, _CAPSULE, _CYLINDER, _BOX))
        shown, is_robot = simple, np.zeros(model.ngeom, bool)
        if (hand := mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_SITE, HAND)) >= 0:
            palm = model.body_weldid[model.site_bodyid[hand]]
            is_robot = model.body_rootid[model.geom_bodyid] == model.body_rootid[palm]
            bounded = np.isin(model.geom_type, _DRAWN_AS_BOXES)
            shown = np.where(is_robot, simple & (model.geom_bodyid >= palm), simple | bounded)
        self._geoms = np.flatnonzero(shown & ((model.geom_contype | model.geom_conaffinity) != 0))
        self._types, self._sizes = (
            np.where(simple, model.geom_type, _BOX)[self._geoms],
            model.geom_size[self._geoms],
        )
        self._colours = [_colour(model, geom, is_robot[geom]) for geom in self._geoms.tolist()]

    @staticmethod
    def size() -> float:
        """The side of each, in pixels."""
        display = imgui.GetIO().DisplaySize
        return float(
            min(_SIZE * imgui.GetFontSize(), _MOST_OF_WIDTH * display.x, (display.y - 3 * MARGIN) / 2)
        )

    def draw(
        self,
        data: mujoco.MjData,
        tool: Array,
        target: Array | None,
        target_colour: Colour,
        objects: list[Array],
    ) -> None:
        display, size = imgui.GetIO().DisplaySize, self.size()
        # Lightened to show on a dark window, and darkened on a light one.
        lift = 0.3 * (palette() is DARK)
        colours = [packed((*(lift + 0.7 * part for part in rgb), alpha)) for *rgb, alpha in self._colours]
        rings = (
            [(tool, palette().accent, 4)]
            if target is None
            else [(target, target_colour, 7), (tool, palette().accent, 4)]
        )
        framed = np.array([*(point for point, *_ in rings), *objects])
        nearest, border = _CLOSE_UP if target is None else (_NEAREST, _BORDER)
        centre = (framed.min(0) + framed.max(0)) / 2
        positions, rotations = data.geom_xpos[self._geoms], data.geom_xmat[self._geoms].reshape(-1, 3, 3)
        for index, view in enumerate(_VIEWS):
            scale = size / 2 / max(np.abs((framed - centre) @ view.axes.T).max() + border, nearest)
            corner = display.x - size - MARGIN, MARGIN + index * (size + MARGIN)
            directions = np.c_[np.cos(_ANGLES), np.sin(_ANGLES)] @ view.axes
            reach = outermost_points(self._types, self._sizes, directions @ rotations) @ rotations.mT
            middle = np.add(corner, size / 2)
            outlines = middle + scale * (positions[:, None] + reach - centre) @ view.axes.T
            with fixed_window(view.name, corner, (size, size)):
                canvas = imgui.GetWindowDrawList()
                for geom in np.argsort(-positions @ np.cross(*view.axes)).tolist():  # The furthest first.
                    corners = dict.fromkeys(map(tuple, outlines[geom].round(1).tolist()))
                    points = [imgui.Vec2(*point) for point in corners]
                    canvas.AddConvexPolyFilled(points, colours[geom])
                for point, colour, radius in rings:
                    spot = imgui.Vec2(*middle + scale * view.axes @ (point - centre))
                    canvas.AddCircle(spot, radius, packed(colour), thickness=2)
                if not self._show_keys or imgui.CalcTextSize(view.name).x < size / 2 - imgui.GetFontSize():
                    text(view.name)  # In a small inset it would cover the top key.
                if self._show_keys:
                    _label_edges(view, middle, size / 2 - imgui.GetFontSize())


def outermost_points(types: Array, sizes: Array, directions: Array) -> Array:
    """In each shape's own frame, its furthest point along each of (shapes, n, 3) unit directions."""
    kind, radius, half_length = types[:, None, None], sizes[:, None, :1], sizes[:, None, 1:2]
    end = half_length * np.sign(directions) * (0, 0, 1)
    across = directions * (1, 1, 0)
    rim = radius * across / np.maximum(np.linalg.norm(across, axis=2, keepdims=True), 1e-9)
    points: Array = np.select(
        [kind == _BOX, kind == _CYLINDER, kind == _CAPSULE],
        [sizes[:, None] * np.sign(directions), end + rim, end + radius * directions],
        radius * directions,
    )
    return points


def _label_edges(view: _View, middle: Array, distance: float) -> None:
    """At each edge, the key that moves the hand towards it."""
    for on_screen, in_world in zip(np.eye(2), view.axes, strict=True):
        for sign in (1, -1):
            key = AXIS_KEYS[np.abs(in_world).argmax()][int(sign * in_world.sum() < 0)]
            corner = middle + sign * distance * on_screen - np.array([0.3, 0.5]) * imgui.GetFontSize()
            imgui.GetWindowDrawList().AddText(imgui.Vec2(*corner), packed(palette().accent), key)


def _colour(model: mujoco.MjModel, geom: int, is_robot: bool) -> Colour:
    """A hidden shape takes the colour of the one that stands in for it on screen."""
    if model.geom_group[geom] >= HIDDEN_GROUP:
        shown = (model.geom_bodyid == model.geom_bodyid[geom]) & (model.geom_group < HIDDEN_GROUP)
        geom = int(shown.argmax()) if shown.any() else geom
    material = model.geom_matid[geom]
    rgba = model.mat_rgba[material] if material >= 0 else model.geom_rgba[geom]
    root = model.body_rootid[model.geom_bodyid[geom]]
    is_furniture = model.body_mocapid[root] < 0 and model.body_weldid[model.geom_bodyid[geom]] == 0
    return (*rgba[:3].tolist(), 0.15 if is_furniture else 0.3 if is_robot else 0.65)
