"""A task has defaults of its own, which apply as much when a given file names it as when the user does."""

import re
from pathlib import Path
from typing import TYPE_CHECKING

from pipeline.common.errors import InputError

if TYPE_CHECKING:  # --help answers sooner without NumPy.
    from pipeline.data.task import Task

_TRAINING_STAGES = {"all", "bc", "irl", "rl"}


def implied_task(arguments: list[str], sweeping: bool, conf: Path) -> list[str]:
    """The settings to add to a training command that names files and no task."""
    given = dict(argument.split("=", 1) for argument in arguments if "=" in argument)
    paths = next(((name, given[name]) for name in ("policy", "reward.path", "demos") if name in given), None)
    stages = set(given.get("stage", "all").split(","))
    if not paths or "task" in given or "task.id" in given or not stages <= _TRAINING_STAGES:
        return []
    try:
        name, value = paths
        tasks = [
            _task_in(name, Path(path.strip("'\"")).expanduser())
            for path in (value.split(",") if sweeping else [value])
        ]
    except (InputError, OSError, RuntimeError):  # The stage will say what is wrong.
        return []
    first = tasks[0]
    known = first.name in {path.stem for path in (conf / "task").iterdir()}
    # An id with a colon would import a module that a file chose.
    if (
        known
        and re.fullmatch(r"[\w/.-]+", first.id)
        and all(task.override == first.override for task in tasks)
    ):
        return first.override.split()
    return []


def _task_in(setting: str, path: Path) -> "Task":
    if setting == "demos":
        from pipeline.data.hdf5 import read_record

        return read_record(path).task
    from pipeline.training.checkpoints import read_policy, read_reward  # These stages load torch anyway.

    return (read_policy if setting == "policy" else read_reward)(path)[1].task
