"""The folder in which a run leaves its results."""

import csv
import json
import time
import uuid
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from pipeline.common.errors import InputError
from pipeline.data.files import written_aside

SWEEP_FILE = "sweep.txt"  # A sweep's arguments, which also mark its folder as taken.
CHECKPOINT_FILE = "checkpoint.pt"
_MARKS = "config.yaml", SWEEP_FILE, "result.json", "policy.pt", "reward.pt", "metrics.csv", CHECKPOINT_FILE


def new_run_name() -> str:
    """Sorts by time, and differs between runs that start in the same second."""
    return f"{time.strftime('%Y-%m-%d_%H-%M-%S')}_{uuid.uuid4().hex[:4]}"


class RunFolder:
    """Nothing is created before `open`, so a run that is refused leaves nothing behind."""

    checkpoint_seconds = 20.0

    def __init__(self, path: Path, config_yaml: str, resuming: bool = False) -> None:
        self.path, self.config_yaml, self.resuming = path, config_yaml, resuming
        self.metrics: list[Mapping[str, float]] = []
        self._columns: list[str] = []
        self._started = time.perf_counter()
        self._lock = FileLock(path / ".lock", blocking=False, thread_local=False)
        if path.exists() and not path.is_dir():
            raise InputError(f"{path} is a file: out= names a folder")
        self._require_free()

    @property
    def elapsed_seconds(self) -> float:
        return time.perf_counter() - self._started

    @property
    def finished(self) -> bool:
        """A checkpoint beside the result means that the run was stopped while it wrote its report."""
        return (self.path / "result.json").exists() and not (self.path / CHECKPOINT_FILE).exists()

    def add_earlier_seconds(self, seconds: float) -> None:
        self._started -= seconds

    def open(self) -> None:
        """Claim the folder. Stages call this once their input is checked, and before any long work."""
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            self._lock.acquire()
        except Timeout:
            raise InputError(f"a run is still working in {self.path}") from None
        self._require_free()
        with written_aside(self.path / "config.yaml") as scratch:  # A resumed run's files may have moved.
            scratch.write_text(self.config_yaml, encoding="utf-8")

    def restore_metrics(self, rows: Sequence[Mapping[str, float]]) -> None:
        """Those up to a checkpoint. The next row that is added drops any later ones from the file."""
        self.metrics += rows

    def add_metrics(self, row: Mapping[str, float]) -> None:
        """Add a row to metrics.csv at once, so that a run can be followed, and a stopped one examined."""
        self.metrics.append(row)
        try:
            self._write_metrics(row)
        except OSError:  # A full disk must not end the training. The next row rewrites the whole file.
            self._columns = []

    def _write_metrics(self, row: Mapping[str, float]) -> None:
        path = self.path / "metrics.csv"
        if any(name not in self._columns for name in row):
            self._columns = list(dict.fromkeys(name for logged in self.metrics for name in logged))
            with written_aside(path) as scratch, scratch.open("w", newline="", encoding="utf-8") as file:
                writer = csv.DictWriter(file, self._columns)
                writer.writeheader()
                writer.writerows(self.metrics)
        else:
            with path.open("a", newline="", encoding="utf-8") as file:
                csv.DictWriter(file, self._columns).writerow(row)

    def write_result(self, result: Mapping[str, Any]) -> None:
        if self.metrics and not self._columns:
            self._write_metrics(self.metrics[-1])
        text = json.dumps({**result, "wall_seconds": round(self.elapsed_seconds, 2)}, indent=2)
        with written_aside(self.path / "result.json") as scratch:
            scratch.write_text(text + "\n", encoding="utf-8")
        self.close()

    def close(self) -> None:
        """Let another run use the folder."""
        if self._lock.is_locked:
            self._lock.release()
            (self.path / ".lock").unlink(missing_ok=True)

    def _require_free(self) -> None:
        if self.resuming:
            if self.finished:
                raise InputError(f"the run in {self.path} has finished already")
        elif any((self.path / name).exists() for name in _MARKS):
            unfinished = (self.path / CHECKPOINT_FILE).exists()
            raise InputError(
                f"{self.path} already holds a run: choose another out="
                + ", or continue it with resume=" * unfinished
            )
