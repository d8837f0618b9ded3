"""One measured run, in a process of its own."""

import json
import os
import subprocess
import sys
import time
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

if TYPE_CHECKING:
    from .metaworld_copies import MetaWorldCopies
    from .physics import Copies

Result: TypeAlias = dict[str, Any]

_BENCHMARKS = Path(__file__).resolve().parent.parent
SUITES = _BENCHMARKS.parents[1] / "shared" / "suites"
_OFFLINE = {
    "HF_HUB_OFFLINE": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_DATASETS_OFFLINE": "1",
    "WANDB_MODE": "disabled",
}


@dataclass(frozen=True)
class Job:
    """A race to the goal or, with `counted`, a measurement of throughput."""

    method: str
    task: str
    seed: int
    demos: str
    settings: dict[str, Any] = field(default_factory=dict)
    torch_threads: int = 1
    bfloat16: bool = False
    """Whether a peer's matrix products are rounded to it, as ours are."""
    cap: float = float("inf")
    """Seconds after which a race is given up."""
    episodes: int = 200
    one_core: bool = False
    """Keep to one core and go by processor time, which a busy machine disturbs less."""
    tuning: bool = False
    """Take fewer snapshots."""
    counted: Literal["env_steps", "updates"] | None = None
    warm_up: int = 0
    measured: int = 0

    @property
    def is_metaworld(self) -> bool:
        return self.task.startswith("short-")

    def copies(self, count: int) -> "Copies | MetaWorldCopies":
        """Imported only now: cloning alone must not pay for importing MuJoCo."""
        if self.is_metaworld:
            from .metaworld_copies import MetaWorldCopies

            return MetaWorldCopies(self.task, count)
        from .physics import Copies

        return Copies(self.task, count, 1 if self.one_core else 0)

    @classmethod
    def received(cls) -> tuple["Job", Path, float]:
        """In the run's process: the job, where its result goes, and when the process was started."""
        description, saved, started = sys.argv[1:]
        return cls(**json.loads(description)), Path(saved), float(started)


def run(job: Job, python: Path, module: str, saved: Path) -> Result:
    """The job's result, from an earlier call if that one finished the same job."""
    if not saved.exists() or json.loads(saved.read_text())["job"] != asdict(job):
        saved.parent.mkdir(parents=True, exist_ok=True)
        paths = os.pathsep.join(map(str, (_BENCHMARKS, _BENCHMARKS.parent, SUITES)))
        cores = {"LOKY_MAX_CPU_COUNT": "1"} if job.one_core else {}
        # The monotonic clock is shared between processes, so the interpreter's start is timed too.
        arguments = json.dumps(asdict(job)), str(saved), str(time.monotonic())
        with saved.with_suffix(".log").open("w") as log:
            process = subprocess.run(
                [python, "-m", f"comparison.{module}", *arguments],
                env=os.environ | _OFFLINE | cores | {"PYTHONPATH": paths},
                stdout=log,
                stderr=log,
            )
        if process.returncode:
            raise SystemExit(f"{saved.stem} failed: see {log.name}")
    return json.loads(saved.read_text())
