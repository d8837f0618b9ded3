"""Write an episode as an MP4 file, without putting the run at risk.

A child process draws it: a failing GL driver can abort its process, and MuJoCo chooses its GL
library once, on import.
"""

import os
import pickle
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from pipeline.common.arrays import Array
from pipeline.data.task import Task

NO_VIDEO = "No video:"
"""The child starts a line with this when it knows what is wrong, and another GL library would not help."""
_GRACE_SECONDS = 60  # For a child with a time limit, before it is taken to hang.


@dataclass(frozen=True)
class Shot:
    task: Task
    seed: int | None
    actions: Array
    drawing_seconds: float | None = None
    """If set, shadows are left out, and frames are skipped as needed to finish in about this time."""
    width: int = 640
    height: int = 480
    """Of our own tasks. Other environments choose their size."""


def write_video(shot: Shot, path: Path) -> str | None:
    """Write the video, or else return one line that says why not and what to do."""
    chosen = os.environ.get("MUJOCO_GL")
    for backend in [chosen] if chosen else _backends():
        try:
            child = subprocess.run(
                [sys.executable, "-P", "-m", "pipeline.reports.camera"],
                input=pickle.dumps((shot, path)),
                capture_output=True,
                timeout=shot.drawing_seconds and shot.drawing_seconds + _GRACE_SECONDS,
                # With our search path, the child finds a user's own environment module as we did.
                env=os.environ
                | {"MUJOCO_GL": backend, "PYTHONPATH": os.pathsep.join(sys.path), "PYTHONUTF8": "1"},
            )
        except subprocess.TimeoutExpired:
            return f"{NO_VIDEO} drawing with MUJOCO_GL={backend} hung"
        if child.returncode == 0:
            return None
        for line in child.stdout.decode(errors="replace").splitlines():
            if line.startswith(NO_VIDEO):
                return line
    remedy = "OSMesa (apt install libosmesa6)" if sys.platform == "linux" else "a graphics driver"
    if chosen:
        return f"{NO_VIDEO} OpenGL does not start with MUJOCO_GL={chosen}. Unset it, or install {remedy}"
    return f"{NO_VIDEO} OpenGL does not start. Install {remedy}"


def _backends() -> list[str]:
    """Those that need no screen come first, and of them the one that can use a GPU."""
    return ["egl", "osmesa", "glfw"] if sys.platform == "linux" else ["enable"]
