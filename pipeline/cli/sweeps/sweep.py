"""A sweep from start to end: plan it, run it here or on a cluster, and sum it up."""

import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace

from pipeline.cli.command import Command
from pipeline.cli.sweeps import cluster
from pipeline.cli.sweeps.capacity import share_out
from pipeline.cli.sweeps.folder import SweepFolder
from pipeline.cli.sweeps.job import Job, Outcome
from pipeline.cli.sweeps.planning import Plan, plan
from pipeline.cli.sweeps.summary import summarise
from pipeline.cli.sweeps.workers import run_jobs
from pipeline.common.console import console, progress_bar
from pipeline.common.errors import InputError


def sweep(command: Command, arguments: list[str]) -> bool:
    """Whether every job finished."""
    planned = plan(command)
    if cluster.launcher_name(planned) != "Basic":
        cluster.check(planned)
    folder = SweepFolder(planned, arguments)
    unaccounted, interrupted = Outcome("failed", "its worker was lost"), False
    try:
        with _stopping_on_sigterm(), _announcing(planned.jobs):
            _launch(command, planned)
    except KeyboardInterrupt:
        unaccounted, interrupted = Outcome("stopped", "interrupted"), True
    except Exception as error:  # Launchers have many of their own, and finished jobs still get their summary.
        cause = f"the launcher failed: {(str(error).strip() or repr(error)).splitlines()[0]}"
        if not any(job.log.exists() for job in planned.jobs):
            folder.give_up()
            raise InputError(cause) from error
        unaccounted = Outcome("failed", cause)

    ended = [(job, job.outcome() or unaccounted) for job in planned.jobs]
    if all(outcome.status == "refused" for _, outcome in ended):
        folder.give_up()
        raise InputError("; ".join(dict.fromkeys(outcome.cause for _, outcome in ended)))
    folder.remove_empty_job_folders()
    summarise(planned.out, ended)
    for job, outcome in ended:
        if outcome.status != "finished" and not (interrupted and outcome.status == "stopped"):
            print(f"error: {job.label}: {outcome.cause}", file=sys.stderr)
    if interrupted:
        raise KeyboardInterrupt
    return all(outcome.status == "finished" for _, outcome in ended)


def _launch(command: Command, planned: Plan) -> None:
    count = len(planned.jobs)
    heading = f"Running {_many(count, 'job')} into {planned.out}"
    if (name := cluster.launcher_name(planned)) != "Basic":
        console.print(f"{heading}, through Hydra's {name}Launcher")
        cluster.launch(command, planned)
        return
    reason = planned.why_one_at_a_time()
    at_once, cores = share_out(count, 1 if reason else planned.at_once)
    detail = f"because {reason}" if reason else f"with {_many(cores, 'core')} each"
    console.print(f"{heading}, {at_once} at a time, {detail}")
    run_jobs([replace(job, cores=cores) for job in planned.jobs], at_once)


def _many(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


@contextmanager
def _stopping_on_sigterm() -> Iterator[None]:
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)


@contextmanager
def _announcing(jobs: Sequence[Job]) -> Iterator[None]:
    """Print each job's output, whole, once it has finished. Its folder tells, wherever it ran."""
    over = threading.Event()

    def follow(advance: Callable[[int], None]) -> None:
        pending, last_look = {job.number: job for job in jobs}, False
        while pending and not last_look:
            last_look = over.wait(0.5)
            for job in list(pending.values()):
                if outcome := job.outcome():
                    del pending[job.number]
                    advance(1)
                    if outcome.status == "finished":
                        output = job.log.read_text(encoding="utf-8", errors="replace")
                        console.print(f"\nFinished {job.label}\n{output}".rstrip())
                    elif outcome.status == "failed":
                        console.print(f"\nFailed {job.label}")

    drawn = sys.stderr.isatty() and not any(job.attended for job in jobs)
    with progress_bar("jobs", len(jobs)) if drawn else nullcontext(lambda _: None) as advance:
        follower = threading.Thread(target=follow, args=(advance,))
        follower.start()
        try:
            yield
        finally:
            over.set()
            follower.join()
