"""Studio's native window. Run as a module, it tries to open one, and its exit code tells how that went."""

import collections.abc
import os
import subprocess
import sys
from typing import Any

from mujoco.studio import launch_thread, viewer_protocol
from typing_extensions import Buffer

from pipeline.viewer.muting import STDERR, STDOUT, muted

_TRIAL_SECONDS = 30


def window_opens() -> bool:
    """Tried in another process, since a graphics driver that fails ends the one that it is in."""
    try:
        trial = subprocess.run([sys.executable, "-m", __name__], capture_output=True, timeout=_TRIAL_SECONDS)
    except subprocess.TimeoutExpired:
        return False
    return trial.returncode == 0


def native_viewer(title: str, endpoint: Any, size: tuple[int, int] = (1280, 800), **content: Any) -> Any:
    # The renderer imports a name that came with Python 3.12.
    vars(collections.abc).setdefault("Buffer", Buffer)
    # It asks for OpenGL 4.6 but needs less, and many of Mesa's drivers stop at 4.5.
    os.environ.setdefault("MESA_GL_VERSION_OVERRIDE", "4.6")
    os.environ.setdefault("SDL_NO_SIGNAL_HANDLERS", "1")
    from mujoco.studio.native_viewer import NativeViewer

    # This mode draws off screen and copies to the window. In MuJoCo 4.2 the direct one raises an error.
    config = viewer_protocol.ViewerConfig(title, *size, gfx="opengl_headless")
    with muted(STDOUT), muted(STDERR):  # The renderer lists the driver's features.
        return NativeViewer(config, endpoint, **content)


if __name__ == "__main__":
    _viewer = native_viewer("", launch_thread.make_thread_endpoints()[0], (64, 64))
    _viewer.prepare_next_frame()
    _viewer.sync()
    _viewer.close()
