"""Read the settings of imitation's methods."""

import tomllib
from pathlib import Path
from typing import Any

_FILE = tomllib.loads(Path(__file__).with_suffix(".toml").read_text())


def starting_point(method: str) -> dict[str, Any]:
    """What each trial in tried.csv changes."""
    return _FILE["start"]["cloning"] | ({} if method == "bc" else _FILE["start"]["adversarial"])


def tuned(method: str, task: str) -> dict[str, Any]:
    return starting_point(method) | _FILE[method][task.partition("-")[0]]
