"""The process in which a job runs. It reads the job from standard input, and stops when that closes."""

import _thread
import os
import pickle
import signal
import sys
import threading
import time
import traceback

from pipeline.cli.running import call_stage, quieten_libraries
from pipeline.cli.sweeps.job import Job, Outcome
from pipeline.common.console import hide_progress_bars
from pipeline.common.errors import InputError
from pipeline.data.run_folder import RunFolder

INTERRUPTED = 130
GRACE_SECONDS = 5


def main() -> int:
    job: Job = pickle.load(sys.stdin.buffer)  # From our parent process, never from a file.
    signal.signal(signal.SIGINT, _interrupt_once)
    threading.Thread(target=_stop_with_parent, args=(job,), daemon=True).start()
    quieten_libraries()
    if not job.attended:
        hide_progress_bars()
    try:
        call_stage(job.values, job.overrides, RunFolder(job.folder, job.config_yaml))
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


def _interrupt_once(*_: object) -> None:
    """Ctrl-C arrives twice, from the terminal and from the parent, and must not cut the tidying short."""
    signal.signal(signal.SIGINT, lambda *_: None)
    raise KeyboardInterrupt


def _stop_with_parent(job: Job) -> None:
    """The pipe closes when the parent asks us to stop, and also when it is killed."""
    os.read(0, 1)
    if job.attended:
        time.sleep(GRACE_SECONDS)  # A viewer takes the terminal's Ctrl-C as its cue to save and close.
    _thread.interrupt_main()
    time.sleep(GRACE_SECONDS)
    os._exit(INTERRUPTED)


if __name__ == "__main__":
    sys.exit(main())
