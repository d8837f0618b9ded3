"""What the panel and the insets share."""

import textwrap
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeAlias

from mujoco.studio.dear_imgui import dear_imgui as imgui

Colour: TypeAlias = tuple[float, ...]
MARGIN = 8  # px


@dataclass(frozen=True)
class Palette:
    plain: Colour
    dim: Colour
    good: Colour
    bad: Colour
    accent: Colour
    trough: Colour
    """Behind a bar or a plot."""


DARK = Palette(
    plain=(0.95, 0.95, 0.95, 1),
    dim=(0.68, 0.7, 0.74, 1),
    good=(0.4, 0.92, 0.5, 1),
    bad=(1, 0.5, 0.45, 1),
    accent=(1, 0.8, 0.3, 1),
    trough=(1, 1, 1, 0.1),
)
LIGHT = Palette(
    plain=(0.08, 0.08, 0.1, 1),
    dim=(0.35, 0.37, 0.4, 1),
    good=(0, 0.42, 0.15, 1),
    bad=(0.72, 0.1, 0.08, 1),
    accent=(0.55, 0.32, 0, 1),
    trough=(0, 0, 0, 0.1),
)


def palette() -> Palette:
    """The one for the current theme, which the browser's page lets the person choose."""
    return LIGHT if imgui.GetStyleColorVec4(imgui.Col.WindowBg).y > 0.5 else DARK


def packed(colour: Sequence[float]) -> int:
    return int(imgui.ColorConvertFloat4ToU32(imgui.Vec4(*colour)))


def text(words: str, colour: Colour | None = None) -> None:
    """Never read as a format string. Wrapped here, since ImGui's own wrapping splits words."""
    room = imgui.GetContentRegionAvail().x
    columns = len(words) * room / max(imgui.CalcTextSize(words).x, 1)
    if columns < len(words):
        words = textwrap.fill(words, max(int(0.92 * columns), 1))  # Letters differ in width.
    imgui.PushStyleColor(imgui.Col.Text, packed(colour or palette().plain))
    imgui.TextUnformatted(words)
    imgui.PopStyleColor()


@contextmanager
def fixed_window(name: str, corner: tuple[float, float], size: tuple[float, float]) -> Iterator[None]:
    """A window that never takes the keyboard. With a height of 0 it fits its content, or else scrolls."""
    flags = imgui.WindowFlags
    fixed = (
        flags.NoTitleBar,
        flags.NoResize,
        flags.NoMove,
        flags.NoNav,
        flags.NoSavedSettings,
        flags.NoDocking,
    )
    room = max(imgui.GetIO().DisplaySize.y - corner[1] - MARGIN, 1)
    imgui.SetNextWindowPos(imgui.Vec2(*corner))
    imgui.SetNextWindowSize(imgui.Vec2(*size))
    imgui.SetNextWindowSizeConstraints(imgui.Vec2(0, 0), imgui.Vec2(size[0], room))
    imgui.SetNextWindowBgAlpha(1)
    imgui.Begin(name, None, sum(map(int, fixed)))
    yield
    imgui.End()
