"""One run of a sweep, and how it ended. Both travel between processes and machines."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal

from pipeline.data.files import written_aside
from pipeline.data.run_folder import CHECKPOINT_FILE

JOB_BYTES = 600_000_000  # The memory that a training run takes.


@dataclass(frozen=True)
class Outcome:
    status: Literal["finished", "refused", "failed", "stopped"]
    """Refused is bad input, found before the run began. Stopped is Ctrl-C."""
    cause: str = ""


@dataclass(frozen=True)
class Job:
    number: int
    folder: Path
    """As the user gave it, so possibly relative to `working_folder`."""
    working_folder: Path
    values: dict[str, Any]
    config_yaml: str
    varied: dict[str, Any]
    """This job's value of each setting that differs within the sweep."""
    cores: int = 1
    preemptible: bool = False
    """Whether a scheduler may stop it and start it again, in which case it resumes."""

    @property
    def label(self) -> str:
        settings = " ".join(f"{name}={value}" for name, value in self.varied.items())
        return f"job {self.number}" + (f" ({settings})" if settings else "")

    @property
    def attended(self) -> bool:
        """Whether it opens a viewer, and so needs a person and the terminal."""
        stage = self.values["stage"]
        if "viewer" not in stage:
            return False
        if "demonstrator" in stage:
            return not stage["demonstrator"]["_target_"].endswith(".Scripted")
        return bool(stage["viewer"]["kind"] != "none")

    @property
    def writes_demos(self) -> bool:
        return bool(self.values["stage"]["_target_"].endswith((".record.run", ".import_demos.run")))

    @property
    def log(self) -> Path:
        return self.working_folder / self.folder / "log.txt"

    @property
    def outcome_file(self) -> Path:
        return self.log.with_name("outcome.json")

    @property
    def checkpoint(self) -> Path:
        return self.log.with_name(CHECKPOINT_FILE)

    def outcome(self) -> Outcome | None:
        if not self.outcome_file.exists():
            return None
        return Outcome(**json.loads(self.outcome_file.read_text(encoding="utf-8")))

    def end(self, outcome: Outcome) -> None:
        """The first account stands, since it comes from nearest the cause."""
        if not self.outcome_file.exists():
            with written_aside(self.outcome_file) as scratch:
                entries = asdict(outcome) | {"cause": " ".join(outcome.cause.split())}
                scratch.write_text(json.dumps(entries) + "\n", encoding="utf-8")
