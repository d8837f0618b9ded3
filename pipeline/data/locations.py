"""Where demo files are found and put when the user names none."""

from itertools import count
from pathlib import Path

from pipeline.common.errors import InputError
from pipeline.data.task import Task

_SHIPPED = {
    name: Path(__file__).resolve().parents[2] / "demos" / f"{name}.hdf5"
    for name in ("plate", "pour", "fetch_push", "fetch_pick")
}


def demos_to_read(given: Path | None, task: Task) -> Path:
    if given and given != Path("shipped"):
        return given
    if task.cameras:
        raise InputError("the shipped demos have no pictures: make some with stage=record task.cameras=true")
    if task.name not in _SHIPPED:
        raise InputError(f"no demos are shipped for {task.id}: give demos=<file>")
    return _SHIPPED[task.name]


def demos_to_write(given: Path | None, task: Task) -> Path:
    """The given path, or else one under demos/ that is not taken."""
    if given is None:
        stem = task.name if task.name in _SHIPPED else task.id.replace(":", "_").replace("/", "_")
        return next(path for number in count(1) if not (path := Path(f"demos/{stem}_{number}.hdf5")).exists())
    if given.resolve() in _SHIPPED.values() and given.exists():
        raise InputError(f"{given} is shipped with the project and is never changed: choose another demos=")
    return given
