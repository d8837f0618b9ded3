"""Where demo files are found and put when the user names none."""

import re
from itertools import count
from pathlib import Path

from pipeline.common.errors import InputError
from pipeline.data.task import SCENE_TASK, Task
from pipeline.envs.registry import entry_for, is_registered_demo_file, load_entry


def demos_to_read(given: Path | None, task: Task) -> Path:
    if given and given != Path("shipped"):
        return given
    if task.cameras:
        raise InputError("the shipped demos have no images: make some with stage=record task.cameras=true")
    if not (shipped := load_entry(task).demos):
        arguments = f" with {task.kwargs}" if entry_for(task.id).demos else ""
        raise InputError(f"no demos are shipped for {task.id}{arguments}: give demos=<file>")
    return shipped


def demos_to_write(given: Path | None, task: Task) -> Path:
    """The given path, or else one under demos/ that is not taken."""
    if given is None:
        entry = entry_for(task)
        stem = (
            entry.demos.stem
            if entry.demos
            else re.sub(
                r"[^\w.-]", "_", Path(str(task.kwargs["file"])).stem if task.id == SCENE_TASK.id else task.id
            )
        )
        return next(path for number in count(1) if not (path := Path(f"demos/{stem}_{number}.hdf5")).exists())
    if is_registered_demo_file(given) and given.exists():
        raise InputError(f"{given} is shipped with the project and is never changed: choose another demos=")
    return given
