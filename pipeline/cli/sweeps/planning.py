"""Compose every job of a sweep before any starts, and before anything is created."""

import tempfile
from collections import Counter
from dataclasses import dataclass
from itertools import islice
from math import prod
from pathlib import Path
from typing import Annotated, Any

from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import ChoiceSweep, RangeSweep
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException
from pydantic import Field

from pipeline.cli.command import Command, Composition
from pipeline.cli.quoting import quoted
from pipeline.cli.sweeps.job import Job
from pipeline.cli.unused import require_all_used, require_hydra_unchanged, require_known_names
from pipeline.common.errors import InputError
from pipeline.common.settings import UserPath, checked

MAX_JOBS = 1000  # As many as Slurm takes in one array by default.


@dataclass(frozen=True)
class Plan:
    out: Path
    jobs: list[Job]
    at_once: int | None
    """As the user asked."""
    launcher: dict[str, Any]

    def why_one_at_a_time(self) -> str | None:
        if any(job.attended for job in self.jobs):
            return "they open a viewer"
        users = Counter(map(_demo_file, self.jobs))
        if any(job.writes_demos and users[_demo_file(job)] > 1 for job in self.jobs):
            return "they share a demo file, or the numbering of new ones"
        return None


def plan(command: Command) -> Plan:
    common = command.compose_unswept()
    require_known_names(common)
    require_hydra_unchanged(command, common)
    if common.values["resume"] is not None or "resume" in command.names:
        raise InputError("resume= continues one run: give it a job's folder, without -m")
    from_files = [f"{name}={value}" for name, value in (common.hydra["sweeper"].get("params") or {}).items()]
    _require_few_jobs([*from_files, *command.settings])

    runs, subfolders = zip(*_compose_jobs(command), strict=True)
    for run in runs:
        require_known_names(run)
        require_all_used(command, run)
    varied = _varied([run.overrides for run in runs])
    for name in varied[0].keys() & {"out", "jobs"}:
        raise InputError(f"a sweep takes one value of {name}=")
    if len(set(subfolders)) < len(runs):
        raise InputError("hydra.sweep.subdir must give each job a folder of its own")
    out = checked("out", runs[0].values["out"], UserPath)
    at_once = checked("jobs", runs[0].values["jobs"], Annotated[int, Field(gt=0)] | None)
    jobs = [
        Job(
            number=number,
            folder=out / subfolder,
            working_folder=Path.cwd(),
            values=run.values,
            config_yaml=OmegaConf.to_yaml(run.values | {"out": str(out / subfolder)}),
            varied=varied[number],
        )
        for number, (run, subfolder) in enumerate(zip(runs, subfolders, strict=True))
    ]
    return Plan(out, jobs, at_once, common.hydra["launcher"])


def _require_few_jobs(overrides: list[str]) -> None:
    """Count them without listing them, which Hydra would do first."""
    counts = {}
    for override in OverridesParser.create().parse_overrides(overrides):
        value = override.value()
        if isinstance(value, RangeSweep):
            if not value.step:
                raise InputError(f"{override.input_line} never ends: its step is 0")
            count = sum(1 for _ in islice(value.range(), MAX_JOBS + 1))
        else:
            count = len(value.list) if isinstance(value, ChoiceSweep) else 1
        counts[override.key_or_group] = count
    if prod(counts.values()) > MAX_JOBS:
        swept = " and ".join(name for name, count in counts.items() if count > 1)
        raise InputError(f"a sweep takes at most {MAX_JOBS} jobs, and the values of {swept} make more")
    for name in (name for name, count in counts.items() if not count):
        raise InputError(f"the sweep has no jobs, because the range of {name} is empty")


def _compose_jobs(command: Command) -> list[tuple[Composition, Path]]:
    """Each job's configuration and subfolder, from a pass of Hydra's sweeper in which jobs do nothing."""
    found, errors = [], []

    def note(config: DictConfig) -> None:
        try:
            found.append((Composition.of(config), Path(HydraConfig.get().sweep.subdir)))
        except OmegaConfBaseException as error:  # Raised later, or Hydra adds a line of its own.
            errors.append(error)

    # Hydra makes a folder for each job that it lists, so it lists them in a scratch folder.
    with tempfile.TemporaryDirectory() as scratch:
        folder = f"hydra.sweep.dir={quoted(scratch)}"
        command.through_hydra(note, "-m", *command.overrides, "hydra/launcher=basic", folder)
    if errors:
        raise errors[0]
    if not found:
        raise InputError("the sweep has no jobs")
    return found


def _varied(overrides: list[list[str]]) -> list[dict[str, Any]]:
    parser = OverridesParser.create()
    given = [{one.key_or_group: one.value() for one in parser.parse_overrides(job)} for job in overrides]
    names = [name for name in given[0] if len({repr(job[name]) for job in given}) > 1]
    return [{name: job[name] for name in names} for job in given]


def _demo_file(job: Job) -> Path | None:
    """None stands for the next free name under demos/, for which jobs side by side would race."""
    given = job.values["stage"].get("demos")
    return None if given is None else checked("demos", str(given), UserPath).resolve()
