"""The folder in which a run leaves its results."""

import csv
import json
import time
import uuid
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pipeline.data.files import written_aside
from pipeline.errors import InputError

SWEEP_FILE = "sweep.txt"  # A sweep's arguments, which also mark its folder as taken.


def new_run_name() -> str:
    """Sorts by time, and differs between runs that start in the same second."""
    return f"{time.strftime('%Y-%m-%d_%H-%M-%S')}_{uuid.uuid4().hex[:4]}"


class RunFolder:
    """Nothing is created before `open`, so a run that is refused leaves nothing behind."""

    def __init__(self, path: Path, config_yaml: str) -> None:
        if (path / "config.yaml").exists() or (path / SWEEP_FILE).exists():
            raise InputError(f"{path} already holds a run: choose another out=")
        self.path = path
        self.config_yaml = config_yaml
        self.metrics: list[Mapping[str, float]] = []
        self._columns: list[str] = []
        self._started = time.perf_counter()

    @property
    def elapsed_seconds(self) -> float:
        return time.perf_counter() - self._started

    def open(self) -> None:
        """Claim the folder. Stages call this once their input is checked, and before any long work."""
        self.path.mkdir(parents=True, exist_ok=True)
        with (self.path / "config.yaml").open("x", encoding="utf-8") as file:
            file.write(self.config_yaml)

    def add_metrics(self, row: Mapping[str, float]) -> None:
        """Add a row to metrics.csv at once, so that a run can be followed, and a stopped one examined."""
        self.metrics.append(row)
        path = self.path / "metrics.csv"
        if new_columns := [name for name in row if name not in self._columns]:
            self._columns += new_columns
            with written_aside(path) as scratch, scratch.open("w", newline="", encoding="utf-8") as file:
                writer = csv.DictWriter(file, self._columns)
                writer.writeheader()
                writer.writerows(self.metrics)
        else:
            with path.open("a", newline="", encoding="utf-8") as file:
                csv.DictWriter(file, self._columns).writerow(row)

    def write_result(self, result: Mapping[str, Any]) -> None:
        text = json.dumps({**result, "wall_seconds": round(self.elapsed_seconds, 2)}, indent=2)
        with written_aside(self.path / "result.json") as scratch:
            scratch.write_text(text + "\n", encoding="utf-8")
