"""The process in which a job runs. It reads the job from standard input, and stops when that closes."""

import _thread
import os
import pickle
import signal
import sys
import threading
import time
import traceback
from pathlib import Path

from pipeline.cli.running import call_stage, quieten_libraries
from pipeline.cli.sweeps.job import Job, Outcome
from pipeline.common.console import hide_progress_bars
from pipeline.common.errors import InputError
from pipeline.data.run_folder import RunFolder

INTERRUPTED = 130
GRACE_SECONDS = 5
# Slurm warns of preemption and of the time limit with SIGUSR2, which Windows lacks.
STOP_SIGNALS = [number for number in signal.Signals if number.name in ("SIGINT", "SIGTERM", "SIGUSR2")]


def main() -> int:
    job: Job = pickle.load(sys.stdin.buffer)  # From our parent process, never from a file.
    for number in STOP_SIGNALS:
        signal.signal(number, _interrupt_once)
    threading.Thread(target=_stop_with_parent, args=(job, _take_over_stdin()), daemon=True).start()
    quieten_libraries()
    if not job.attended:
        hide_progress_bars()
    try:
        _run(job)
    except KeyboardInterrupt:
        return INTERRUPTED
    except (InputError, OSError) as error:
        job.end(Outcome("failed" if (job.folder / "config.yaml").exists() else "refused", str(error)))
    except Exception as error:
        traceback.print_exc()
        job.end(Outcome("failed", f"{type(error).__name__}: {error} (see {job.folder / job.log.name})"))
    else:
        return 0
    return 1


def _run(job: Job) -> None:
    requeued = job.preemptible and (job.folder / "config.yaml").exists()
    if requeued and (job.folder / "result.json").exists() and not job.checkpoint.exists():
        return
    if requeued:
        print("Requeued: continuing the run")
    call_stage(job.values, RunFolder(job.folder, job.config_yaml, resuming=requeued))


def _take_over_stdin() -> int:
    """Move the parent's pipe to a new descriptor, and leave standard input empty.

    On Windows, libraries such as NumPy's touch standard input as they load, and hang while a thread reads it.
    """
    pipe = os.dup(0)
    with Path(os.devnull).open("rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    return pipe


def _interrupt_once(*_: object) -> None:
    """A stop arrives twice, from outside and from the parent, and must not cut the cleanup short."""
    for number in STOP_SIGNALS:
        signal.signal(number, lambda *_: None)
    raise KeyboardInterrupt


def _stop_with_parent(job: Job, pipe: int) -> None:
    """The pipe closes when the parent asks us to stop, and also when it is killed."""
    os.read(pipe, 1)
    if job.attended:
        time.sleep(GRACE_SECONDS)  # A viewer takes the terminal's Ctrl-C as its cue to save and close.
    _thread.interrupt_main()
    time.sleep(GRACE_SECONDS)
    os._exit(INTERRUPTED)


if __name__ == "__main__":
    sys.exit(main())
