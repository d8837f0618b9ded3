"""Open whatever `demos=` or `source=` names. Needs no torch, and MuJoCo only to check against a task."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from pipeline.common.console import console
from pipeline.common.errors import InputError
from pipeline.common.seeds import Purpose, episode_seeds
from pipeline.data.conversion import Conversion, Reference
from pipeline.data.formats import read_source
from pipeline.data.formats.source import Source
from pipeline.data.hdf5 import DemoFile, is_demo_file, read_demos
from pipeline.data.task import NO_TASK, Task, TaskChoice
from pipeline.envs.registry import task_of

_COMPARED_STARTS = 30


def load_demos(path: Path, choice: TaskChoice, obs_keys: Sequence[str] | None = None) -> DemoFile:
    """Our own file as it is, or any other fitted to the chosen task."""
    if is_demo_file(path):
        file = read_demos(path)
        if not obs_keys and (not choice.name or (choice.id == NO_TASK.id) == (file.record.task == NO_TASK)):
            return file
    _, conversion = adopt(path, choice, obs_keys)
    file = DemoFile(conversion.record, list(conversion.episodes))
    print_notes(conversion.notes)
    return file


def adopt(path: Path, choice: TaskChoice, obs_keys: Sequence[str] | None) -> tuple[str, Conversion]:
    """The format's name, and the episodes fitted to the chosen task, or else to the one that they name."""
    source = _read(path)
    if choice.name:
        return source.format, Conversion(source, path, _reference(choice.resolve()), obs_keys)
    if source.env_id:
        with suppress(InputError):
            if ":" not in source.env_id:  # Making that would import a module that a file chose.
                reference = _reference(choice.resolve(task_of(source.env_id)))
                next(Conversion(_read(path), path, reference, obs_keys).episodes)
                return source.format, Conversion(source, path, reference, obs_keys)
        source.notes.append(f"it names {source.env_id}, which is not here or does not fit: read as task=none")
    return source.format, Conversion(source, path, None, obs_keys)


def print_notes(notes: Sequence[str]) -> None:
    for note in notes:
        console.print(f"Note: {note}")


def _read(path: Path) -> Source:
    if not is_demo_file(path):
        return read_source(path)
    file = read_demos(path)
    env_id = None if file.record.task == NO_TASK else file.record.task.id
    return Source("this program's", file.episodes, env_id, file.record.control_rate)


def _reference(task: Task) -> Reference | None:
    if task.id == NO_TASK.id:
        return None
    from pipeline.envs.task import make

    probe = make(task, 1)
    starts = probe.starts(episode_seeds(Purpose.TRAIN, 0)[:_COMPARED_STARTS])
    return Reference(probe.record, probe.horizon, not probe.entry.fixed_length, starts)
