"""A virtual environment for each peer, from the package index."""

import subprocess
import venv
from importlib.metadata import version
from pathlib import Path

_SHARED = ("torch==2.13.0", f"mujoco=={version('mujoco')}", "imageio", "scipy")
PINS = {
    "imitation": ("imitation==1.0.1", "stable-baselines3==2.2.1", "gymnasium==0.29.1", "numpy==1.26.4"),
    "sb3": ("stable-baselines3==2.9.2", "gymnasium==1.4.0", "numpy==2.4.6"),
}
# The Panda's files, and Meta-World. Their dependencies would replace imitation's Gymnasium.
_ASSETS = ("--no-deps", f"gymnasium-robotics=={version('gymnasium-robotics')}", "metaworld==3.1.2")


def interpreter(out: Path, peer: str) -> Path:
    """The peer's Python, installed first unless an earlier call finished that."""
    folder = out / "venvs" / peer
    python, stamp = folder / "bin" / "python", folder / "installed"
    steps = ((*PINS[peer], *_SHARED), _ASSETS)
    if not stamp.exists() or stamp.read_text() != repr(steps):
        print(f"installing {peer} into {folder}")
        venv.create(folder, with_pip=True, symlinks=True)
        for step in steps:
            subprocess.run([python, "-m", "pip", "install", "--quiet", *step], check=True)
        stamp.write_text(repr(steps))
    return python
