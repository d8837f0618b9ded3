"""The panel at the left: the task, the controls and the action. And the banner that says what to do."""

from mujoco.studio.dear_imgui import dear_imgui as imgui

from pipeline.common.arrays import Array
from pipeline.teleop.device import Legend
from pipeline.viewer.activity import CAMERA_KEY, FINISH_KEY, PANEL_KEY, Activity, Message, Status
from pipeline.viewer.drawing import MARGIN, fixed_window, packed, palette, text

_WIDTH = 19  # In font sizes, as are the other lengths here.
_KEY_COLUMN = 6.5
_WORKSPACE_REACH = 0.37  # To each side of the middle, in window heights, which set the camera's scale.
_MOST_LABELS = 10
_STAGE_COLUMNS = 2
_MOST_PLOTTED = 300
_COMMANDS = ((CAMERA_KEY, "other camera"), (PANEL_KEY, "hide this panel"), (FINISH_KEY, "finish"))


def panel_fits() -> bool:
    """Whether the window is so wide that the panel leaves the workspace free."""
    display = imgui.GetIO().DisplaySize
    return bool(MARGIN + panel_width() <= display.x / 2 - _WORKSPACE_REACH * display.y)


def panel_width() -> float:
    return float(_WIDTH * imgui.GetFontSize())


def draw_panel(activity: Activity, status: Status) -> list[str]:
    """Returns the keys whose buttons were clicked."""
    with fixed_window("panel", (MARGIN, MARGIN), (panel_width(), 0)):
        imgui.SeparatorText(activity.title)
        if activity.scene.goal:
            text(activity.scene.goal, palette().accent)
        imgui.SeparatorText("Controls")
        _draw_legend((*activity.legend, ("Drag, wheel", "move the camera")))
        clicks = _draw_commands((*activity.commands, *_COMMANDS))
        if status.action is not None:
            imgui.SeparatorText("Action")
            _draw_action(status.action, activity.scene.action_names)
        if status.rewards is not None:
            imgui.SeparatorText(
                f"Learned reward: {status.rewards[-1]:.2f}" if status.rewards else "Learned reward"
            )
            _draw_rewards(status.rewards[-_MOST_PLOTTED:])
        if status.stages:
            imgui.SeparatorText("Episodes that passed each stage")
            _draw_stages(status.stages)
    return clicks


def draw_banner(status: Status, beside_panel: bool, right_edge: float) -> list[str]:
    """Returns the keys whose buttons were clicked."""
    left = MARGIN + beside_panel * (panel_width() + MARGIN)
    width = min(max(right_edge - left, 0.6 * panel_width()), 1.8 * panel_width())
    with fixed_window("banner", (left, MARGIN), (width, 0)):
        imgui.SetWindowFontScale(1.35 if beside_panel else 1.15)
        _draw_message(status.headline)
        imgui.SetWindowFontScale(1)
        for line in status.lines:
            _draw_message(line)
        clicked = not beside_panel and imgui.SmallButton(f"{PANEL_KEY}: the task and the keys")
    return [PANEL_KEY] * clicked


def _draw_message(message: Message) -> None:
    text(message.text, getattr(palette(), message.tone))


def _draw_stages(stages: tuple[Message, ...]) -> None:
    for place, message in enumerate(stages):
        if column := place % _STAGE_COLUMNS:
            imgui.SameLine(column * panel_width() / _STAGE_COLUMNS)
        _draw_message(message)


def _draw_legend(legend: Legend) -> None:
    for control, meaning in legend:
        text(control, palette().accent)
        imgui.SameLine(_KEY_COLUMN * imgui.GetFontSize())
        text(meaning)


def _draw_commands(commands: Legend) -> list[str]:
    clicks = []
    for key, meaning in commands:
        if imgui.Button(key, imgui.Vec2((_KEY_COLUMN - 1.5) * imgui.GetFontSize(), 0)):
            clicks.append(key)
        imgui.SameLine(_KEY_COLUMN * imgui.GetFontSize())
        text(meaning)
    return clicks


def _draw_action(action: Array, labels: list[str]) -> None:
    """One bar for each number, up or down from the middle."""
    canvas, left, top, width, height = _canvas(4)
    pitch, half = width / len(action), (height - imgui.GetFontSize()) / 2
    for index, value in enumerate(action.clip(-1, 1).tolist()):
        centre, middle = left + (index + 0.5) * pitch, top + half
        for ends, colour in (((-1, 1), palette().trough), (sorted((0, -value)), palette().accent)):
            low = imgui.Vec2(centre - 0.3 * pitch, middle + ends[0] * half - 0.5)
            canvas.AddRectFilled(
                low, imgui.Vec2(centre + 0.3 * pitch, middle + ends[1] * half + 0.5), packed(colour)
            )
        if len(action) <= min(len(labels), _MOST_LABELS):
            corner = imgui.Vec2(centre - imgui.CalcTextSize(labels[index]).x / 2, middle + half)
            canvas.AddText(corner, packed(palette().dim), labels[index])


def _draw_rewards(rewards: tuple[float, ...]) -> None:
    """Between 0 at the bottom and 1 at the top."""
    canvas, left, top, width, height = _canvas(6)
    canvas.AddRectFilled(
        imgui.Vec2(left, top), imgui.Vec2(left + width, top + height), packed(palette().trough)
    )
    canvas.AddText(imgui.Vec2(left + 3, top), packed(palette().dim), "1")
    canvas.AddText(imgui.Vec2(left + 3, top + height - imgui.GetFontSize()), packed(palette().dim), "0")
    pitch = width / max(len(rewards), 60)
    points = [
        imgui.Vec2(left + step * pitch, top + (1 - score) * height) for step, score in enumerate(rewards)
    ]
    canvas.AddPolyline(points, packed(palette().good), thickness=2)


def _canvas(lines: float) -> tuple[imgui.DrawList, float, float, float, float]:
    """Reserve the panel's width, and return the draw list, left, top, width and height."""
    corner = imgui.GetCursorScreenPos()
    width, height = imgui.GetContentRegionAvail().x, lines * imgui.GetFontSize()
    imgui.Dummy(imgui.Vec2(width, height))
    return imgui.GetWindowDrawList(), corner.x, corner.y, width, height
