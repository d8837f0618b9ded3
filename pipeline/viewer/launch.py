"""Choose a viewer, and run an activity in it."""

import os
import sys
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal

from pydantic import Field

from pipeline.common.console import console
from pipeline.common.errors import InputError
from pipeline.teleop.device import Reader, Reading
from pipeline.viewer.activity import Activity
from pipeline.viewer.control_loop import ControlLoop
from pipeline.viewer.muting import only_python_prints


@dataclass(frozen=True)
class Viewer:
    """conf/viewer/auto.yaml explains each."""

    kind: Literal["auto", "native", "browser", "none"]
    port: Annotated[int, Field(gt=0, le=65535)] | None
    open_tab: bool
    coarse: bool
    speed: Annotated[float, Field(ge=0.05, le=100)]

    @property
    def wanted(self) -> bool:
        """For a stage that can do without: by default, only if someone may be there to look."""
        return self.kind != "none" and (self.kind != "auto" or _has_display() or sys.stdout.isatty())

    def checked(self) -> "Viewer":
        """With `auto` decided. Call this before any work: it raises InputError if no viewer can open."""
        if self.kind == "none":
            raise InputError("this stage needs a viewer: use viewer=auto, native or browser")
        if self.kind == "native" or (self.kind == "auto" and _has_display()):
            from pipeline.viewer.native import window_opens

            if window_opens():
                return replace(self, kind="native")
            if self.kind == "native":
                raise InputError(
                    "cannot open a window, which needs a display with OpenGL: use viewer=browser"
                )
            console.print("No window with OpenGL opens on this display, so the browser is used.")
        from pipeline.viewer.browser import require_free_port

        require_free_port(self.port)
        return replace(self, kind="browser")

    def run(self, activity: Activity, read_device: Reader = Reading) -> None:
        """Returns when the activity or the person finishes: by Escape, Ctrl-C or closing the window.

        The window runs on the calling thread, since macOS allows windows on the main thread only.
        """
        from mujoco.studio import launch_thread, messages, viewer_protocol

        from pipeline.viewer.plugin import ActivityPlugin

        if self.coarse:
            activity.scene.coarsen()
        loop = ControlLoop(activity, self.speed)
        viewer_end, our_end = launch_thread.make_thread_endpoints()
        plugin = ActivityPlugin(loop, read_device, shadows=not self.coarse)
        content: dict[str, Any] = {"model": activity.scene.model, "plugins": [plugin]}
        with ExitStack() as stack:
            stack.enter_context(loop.running(on_end=lambda: our_end.send_to_viewer(messages.ExitEvent())))
            if self.kind == "native":
                from pipeline.viewer.native import native_viewer

                viewer = native_viewer(activity.title, viewer_end, **content)
            else:
                from pipeline.viewer.browser import browser_viewer
                from pipeline.viewer.page import Page

                loop.page = page = Page(on_hidden=loop.pause)
                open_tab = self.open_tab and _has_display()
                viewer = stack.enter_context(
                    browser_viewer(activity.title, viewer_end, page, self.port, open_tab, **content)
                )
            with only_python_prints():
                viewer_protocol.run_viewer_loop(viewer)


def _has_display() -> bool:
    """A display forwarded over SSH does not count: it is too slow to drive by."""
    if "SSH_CONNECTION" in os.environ:
        return False
    return sys.platform != "linux" or bool(os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"))
