"""A sweep's folder: claimed before the first job starts, and given up if none gets under way."""

import shutil
from contextlib import suppress
from itertools import takewhile

from pipeline.cli.sweeps.planning import Plan
from pipeline.common.errors import InputError
from pipeline.data.run_folder import SWEEP_FILE

_MARKS = ("config.yaml", SWEEP_FILE, "multirun.yaml", "summary.json", "summary.csv", ".submitit")


class SweepFolder:
    def __init__(self, plan: Plan, arguments: list[str]) -> None:
        self._plan = plan
        taken = [job.folder for job in plan.jobs if job.folder.exists() and any(job.folder.iterdir())]
        if any((plan.out / name).exists() for name in _MARKS):
            taken.insert(0, plan.out)
        if taken:
            raise InputError(f"{taken[0]} already holds a run: choose another out=")
        self._made = list(takewhile(lambda path: not path.exists(), (plan.out, *plan.out.parents)))
        plan.out.mkdir(parents=True, exist_ok=True)
        # Of two sweeps that start together, only one can create it.
        with (plan.out / SWEEP_FILE).open("x", encoding="utf-8", errors="backslashreplace") as file:
            file.writelines(f"{argument}\n" for argument in arguments)

    def remove_empty_job_folders(self) -> None:
        for job in self._plan.jobs:
            with suppress(OSError):
                job.folder.rmdir()

    def give_up(self) -> None:
        """Remove what the sweep made, and nothing else."""
        for job in self._plan.jobs:
            job.log.unlink(missing_ok=True)
            job.outcome_file.unlink(missing_ok=True)
        self.remove_empty_job_folders()
        shutil.rmtree(self._plan.out / ".submitit", ignore_errors=True)
        for name in (SWEEP_FILE, "multirun.yaml"):
            (self._plan.out / name).unlink(missing_ok=True)
        for path in self._made:
            with suppress(OSError):
                path.rmdir()
