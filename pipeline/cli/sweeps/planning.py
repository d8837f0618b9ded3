"""Compose every job of a sweep before any starts, and before anything is created."""

import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException
from pydantic import Field

from pipeline.cli.sweeps.command import Command, quoted
from pipeline.cli.sweeps.job import Job
from pipeline.common.errors import InputError
from pipeline.common.settings import UserPath, checked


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
    launcher = _launcher(command)
    # Hydra's own name for a sweep's folder.
    settings = [
        f"out={word.partition('=')[2]}" if word.startswith("hydra.sweep.dir=") else word
        for word in command.settings
    ]
    found: list[tuple[Any, list[str], Path]] = []
    errors = []
    # Hydra makes a folder for each job that it lists, so it lists them in a scratch folder.
    with tempfile.TemporaryDirectory() as scratch:

        def note(config: DictConfig) -> None:
            job = HydraConfig.get()
            try:
                resolved = OmegaConf.to_container(config, resolve=True)
                found.append((resolved, list(job.overrides.task), Path(job.sweep.subdir)))
            except OmegaConfBaseException as error:  # Raised later, or Hydra adds a line of its own.
                errors.append(error)

        command.through_hydra(
            note, "-m", *settings, "hydra/launcher=basic", f"hydra.sweep.dir={quoted(Path(scratch))}"
        )
    if errors:
        raise errors[0]
    if not found:
        raise InputError("the sweep has no jobs")
    values, overrides, subfolders = zip(*found, strict=True)
    varied = _varied(overrides)
    for name in varied[0].keys() & {"out", "jobs"}:
        raise InputError(f"a sweep takes one value of {name}=")
    if len(set(subfolders)) < len(found):
        raise InputError("hydra.sweep.subdir must give each job a folder of its own")
    out = checked("out", values[0]["out"], UserPath)
    at_once = checked("jobs", values[0]["jobs"], Annotated[int, Field(gt=0)] | None)
    jobs = [
        Job(
            number=number,
            folder=out / subfolders[number],
            working_folder=Path.cwd(),
            values=values[number],
            config_yaml=OmegaConf.to_yaml(values[number] | {"out": str(out / subfolders[number])}),
            overrides=overrides[number],
            varied=varied[number],
        )
        for number in range(len(found))
    ]
    return Plan(out, jobs, at_once, launcher)


def _launcher(command: Command) -> dict[str, Any]:
    found: list[Any] = []

    def note(_: DictConfig) -> None:
        found.append(OmegaConf.to_container(HydraConfig.get().launcher))

    if command.launcher:
        command.through_hydra(note, *command.launcher)
    return found[0] if found else {}


def _varied(overrides: tuple[list[str], ...]) -> list[dict[str, Any]]:
    parser = OverridesParser.create()
    given = [{one.key_or_group: one.value() for one in parser.parse_overrides(job)} for job in overrides]
    names = [name for name in given[0] if len({repr(job[name]) for job in given}) > 1]
    return [{name: job[name] for name in names} for job in given]


def _demo_file(job: Job) -> Path | None:
    """None stands for the next free name under demos/, for which jobs side by side would race."""
    given = job.values["stage"].get("demos")
    return None if given is None else checked("demos", str(given), UserPath).resolve()
