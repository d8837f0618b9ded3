"""Where jobs get their demos, their interpreter and a place for their result."""

import argparse
import sys
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from main_job import TASKS, demos_for
from outside_tasks import demos_of

from . import demos, install
from .job import SUITES, Job, Result, run

_PEERS = {  # The environment, and the module that runs in it.
    "bc": ("imitation", "peer_bc"),
    "gail": ("imitation", "peer_adversarial"),
    "airl": ("imitation", "peer_adversarial"),
    "td3": ("sb3", "peer_td3"),
}
_export = cache(demos.export)


@dataclass(frozen=True)
class Bench:
    out: Path
    tasks: list[str]
    seeds: list[int]

    def job(self, method: str, task: str, seed: int, **details: Any) -> Job:
        if task in TASKS:
            recorded = demos_for(argparse.Namespace(out=self.out.resolve() / "demos"), "operator", task, seed)
        else:
            sys.path.append(str(SUITES))
            _, recorded = demos_of(task, seed, self.out.resolve())
        return Job(method, task, seed, str(recorded if method == "ours" else _export(recorded)), **details)

    def run(self, purpose: str, job: Job) -> Result:
        name = f"{purpose}/{job.method}-{job.task}-{job.seed}"
        print(name, file=sys.stderr)
        if job.method == "ours":
            python, module = Path(sys.executable), "ours"
        else:
            peer, module = _PEERS[job.method]
            python = install.interpreter(self.out, peer)
        return run(job, python, module, self.out / f"{name}.json")

    def fastest_torch(self, purpose: str, probe: Job) -> dict[str, Any]:
        """The thread count and precision at which this short job is fastest. They depend on the machine."""

        def rate(choice: dict[str, Any]) -> float:
            label = "-".join(f"{name}={value}" for name, value in choice.items())
            return self.run(f"probes/{purpose}/{label}", replace(probe, **choice))["rate"]

        best = max(({"torch_threads": threads, "bfloat16": False} for threads in (1, 2)), key=rate)
        return max(best, best | {"bfloat16": True}, key=rate)
