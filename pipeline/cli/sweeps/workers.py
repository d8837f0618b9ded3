"""Start jobs, each in a new process, and record how they end.

A pool such as joblib's fails every job when one worker is killed, and reuses its processes, so that one
job could leave state for the next.
"""

import os
import pickle
import signal
import subprocess
import sys
import time
from collections import deque
from collections.abc import Sequence
from contextlib import suppress

from pipeline.cli.sweeps.job import Job, Outcome
from pipeline.cli.sweeps.job_process import GRACE_SECONDS, INTERRUPTED, STOP_SIGNALS

# Read by available_cores, by the maths libraries and by Mesa's software renderer.
_THREAD_LIMITS = (
    "LOKY_MAX_CPU_COUNT",
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "LP_NUM_THREADS",
)


def run_jobs(jobs: Sequence[Job], at_once: int) -> None:
    """In order. No process outlives this call."""
    waiting, running = deque(jobs), list[_Worker]()
    try:
        while waiting or running:
            if waiting and len(running) < at_once:
                job = waiting.popleft()
                try:
                    running.append(_Worker(job))
                except FileExistsError:  # Ray sends a job again when it loses its worker.
                    job.end(Outcome("failed", "its worker was lost"))
                except OSError as error:
                    job.end(Outcome("failed", f"it could not start: {error}"))
            else:
                time.sleep(0.05)
                running = [worker for worker in running if not worker.ended()]
    finally:
        for worker in running:
            worker.ask_to_stop()
        for worker in running:
            worker.wait()


class _Worker:
    def __init__(self, job: Job) -> None:
        self._job = job
        job.log.parent.mkdir(parents=True, exist_ok=True)
        with job.log.open("ab" if job.preemptible else "xb") as log:
            output = None if job.attended else log
            self._process = subprocess.Popen(
                [sys.executable, "-u", "-m", "pipeline.cli.sweeps.job_process"],
                cwd=job.working_folder,
                env=os.environ | dict.fromkeys(_THREAD_LIMITS, str(job.cores)),
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
            )
        assert self._process.stdin
        self._pipe = self._process.stdin
        with suppress(BrokenPipeError):  # Its exit status will tell why.
            pickle.dump(job, self._pipe)
            self._pipe.flush()

    def ended(self) -> bool:
        if (status := self._process.poll()) is None:
            return False
        self.ask_to_stop()
        outcome = self._outcome(status)
        if not (outcome.status == "stopped" and self._job.preemptible):  # That one has not ended yet.
            self._job.end(outcome)
        return True

    def ask_to_stop(self) -> None:
        with suppress(BrokenPipeError):
            self._pipe.close()

    def wait(self) -> None:
        try:
            self._process.wait(3 * GRACE_SECONDS)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()
        self.ended()

    def _outcome(self, status: int) -> Outcome:
        if status == 0:
            return Outcome("finished")
        if status in (INTERRUPTED, *(-number for number in STOP_SIGNALS)):
            return Outcome("stopped", "interrupted")
        if status < 0:
            hint = ", as happens when memory runs out" if status == -signal.SIGKILL else ""
            return Outcome("failed", f"killed by signal {-status}{hint}")
        return Outcome("failed", f"exit status {status} (see {self._job.folder / self._job.log.name})")
