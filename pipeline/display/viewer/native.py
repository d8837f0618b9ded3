"""Studio's native window. Run as a module, it tries to open one, and its exit code tells how that went."""

import collections.abc
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import mujoco
from mujoco.studio import launch_thread, viewer_protocol
from typing_extensions import Buffer

_TRIAL_SECONDS = 30


def window_opens() -> bool:
    """Tried in another process, since a graphics driver that fails ends the one that it is in."""
    try:
        trial = subprocess.run([sys.executable, "-m", __name__], capture_output=True, timeout=_TRIAL_SECONDS)
    except subprocess.TimeoutExpired:
        return False
    return trial.returncode == 0


def native_viewer(
    model: mujoco.MjModel | None, plugins: list[Any], title: str, size: tuple[int, int] = (1280, 800)
) -> Any:
    # The renderer imports a name that came with Python 3.12.
    vars(collections.abc).setdefault("Buffer", Buffer)
    # It asks for OpenGL 4.6 but needs less, and many of Mesa's drivers stop at 4.5.
    os.environ.setdefault("MESA_GL_VERSION_OVERRIDE", "4.6")
    os.environ.setdefault("SDL_NO_SIGNAL_HANDLERS", "1")
    from mujoco.studio.native_viewer import NativeViewer

    # This mode draws off screen and copies to the window. In MuJoCo 4.2 the direct one raises an error.
    config = viewer_protocol.ViewerConfig(title, *size, gfx="opengl_headless")
    with _muted():
        return NativeViewer(config, launch_thread.make_thread_endpoints()[0], model=model, plugins=plugins)


@contextmanager
def _muted() -> Iterator[None]:
    """The renderer lists the driver's features on standard output and error, from C++."""
    sys.stdout.flush()
    originals = {descriptor: os.dup(descriptor) for descriptor in (1, 2)}
    try:
        with open(os.devnull, "wb") as nowhere:  # noqa: PTH123
            for descriptor in originals:
                os.dup2(nowhere.fileno(), descriptor)
        yield
    finally:
        for descriptor, original in originals.items():
            os.dup2(original, descriptor)
            os.close(original)


if __name__ == "__main__":
    _viewer = native_viewer(None, [], "", (64, 64))
    _viewer.prepare_next_frame()
    _viewer.sync()
    _viewer.close()
