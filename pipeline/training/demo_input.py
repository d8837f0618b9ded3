"""Open whatever `demos=` or `source=` names. Needs no torch, and MuJoCo only to check against a task."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import gymnasium

from pipeline.common.console import console
from pipeline.common.errors import InputError
from pipeline.common.seeds import Purpose, episode_seeds
from pipeline.data.conversion import Conversion, Reference
from pipeline.data.formats import csv_log, read_source
from pipeline.data.formats.csv_log import CsvSettings
from pipeline.data.formats.ours import extra_arrays
from pipeline.data.formats.source import Source
from pipeline.data.hdf5 import (
    DemoFile,
    OpenDemos,
    is_demo_file,
    open_demos,
    package_versions,
    read_demos,
    read_record,
    write_demos,
)
from pipeline.data.task import NO_TASK, Task, TaskChoice
from pipeline.envs.registry import Env, entry_for, task_of

_COMPARED_STARTS = 30
_SIMULATORS = "mujoco", "gymnasium-robotics"
_FLAGS = "variant", "cameras"


def load_demos(
    demos: Path | DemoFile,
    choice: TaskChoice,
    obs_keys: Sequence[str] | None = None,
    csv: CsvSettings | None = None,
) -> DemoFile:
    """Our own file as it is, or any other fitted to the chosen task."""
    name = _name(demos)
    file = demos if isinstance(demos, DemoFile) else read_demos(demos) if is_demo_file(demos) else None
    if (
        file is None
        or obs_keys
        or csv not in (None, CsvSettings())
        or _needs_fitting(file.record.task, choice)
    ):
        conversion = convert(demos, choice, obs_keys, csv)
        file = DemoFile(conversion.record, list(conversion.episodes), conversion.source.packages)
        print_notes(conversion.notes)
    print_notes(version_notes(file, name))
    return file


def stream_demos(path: Path, choice: TaskChoice, obs_keys: Sequence[str] | None) -> OpenDemos:
    """As `load_demos`, but the episodes of a file of ours that needs no fitting stay on disk."""
    if obs_keys or not is_demo_file(path) or _needs_fitting(read_record(path).task, choice):
        return OpenDemos.of(load_demos(path, choice, obs_keys))
    file = open_demos(path)
    print_notes(version_notes(file, path))
    return file


def convert(
    demos: Path | DemoFile,
    choice: TaskChoice,
    obs_keys: Sequence[str] | None,
    csv: CsvSettings | None = None,
) -> Conversion:
    """The episodes fitted to the chosen task, or else to the one that they name."""
    source, name = _read(demos, csv), _name(demos)
    if csv not in (None, CsvSettings()) and source.format != csv_log.FORMAT:
        raise InputError(f"the csv settings are for CSV logs, and {name} is in {source.format} format")
    settings = choice.name, choice.variant, choice.horizon, choice.cameras
    if source.record and not (obs_keys or choice.kwargs) and all(each is None for each in settings):
        return Conversion(source, name, Reference(source.record))
    stored = _stored_task(source)
    if choice.name:
        return _fitted(source, name, _reference(choice.resolve(stored)), obs_keys)
    if stored:
        with suppress(InputError):
            reference = _reference(choice.resolve(stored))  # It refuses to import a module that a file chose.
            next(Conversion(_read(demos, csv), name, reference, obs_keys).episodes)
            return _fitted(source, name, reference, obs_keys)
        source.notes.append(f"it names {stored.id}, which is not here or does not fit: read as task=none")
    return Conversion(source, name, None, obs_keys)


def save_source(path: Path, source: Source, env: str | Callable[..., Env] | None) -> None:
    """Write a program's own episodes, with every observation that they have."""
    if path.exists():
        raise FileExistsError(f"{path} exists already")
    if isinstance(env, str) and (entry := entry_for(env)).name == env:
        env = entry.id or env
    reference = _reference(task_of(env)) if env else None
    episodes = list(source.episodes)
    keys = list(dict.fromkeys(key for episode in episodes for key in episode.obs))
    for number, episode in enumerate(episodes):
        if absent := [key for key in keys if key not in episode.obs]:
            raise InputError(f"episode {number} has no observation {absent[0]}, which others have")
    conversion = Conversion(replace(source, episodes=episodes), path, reference, keys)
    write_demos(path, conversion.record, conversion.episodes)
    if reference:
        print_notes(conversion.notes)


def _reference(task: Task) -> Reference | None:
    if task.id == NO_TASK.id:
        return None
    from pipeline.envs.task import make

    probe = make(task, 1)
    starts = probe.starts(episode_seeds(Purpose.TRAIN, 0)[:_COMPARED_STARTS])
    return Reference(probe.record, probe.horizon, not probe.entry.fixed_length, starts)


def version_notes(file: DemoFile | OpenDemos, name: object) -> list[str]:
    """Under another major version of a simulator, the same seeds and actions may give other episodes."""
    now, then = package_versions(), file.packages
    return [
        f"{name} was recorded under {package} {then[package]}, and this is {now[package]}, so its starts and "
        "physics may no longer match. stage=replay viewer=none measures how far it drifts"
        for package in _SIMULATORS
        if file.record.task != NO_TASK
        and then.get(package, now[package]).split(".")[0] != now[package].split(".")[0]
    ]


def print_notes(notes: Sequence[str]) -> None:
    for note in notes:
        console.print(f"Note: {note}")


def _name(demos: Path | DemoFile) -> object:
    return demos if isinstance(demos, Path) else "the given demo file"


def _needs_fitting(stored: Task, choice: TaskChoice) -> bool:
    """A file for another task is a slip, which the stage refuses, unless that task is no longer here."""
    if not choice.name or not choice.id or choice.id.split(":")[-1] == stored.id.split(":")[-1]:
        return False
    if NO_TASK.id in (choice.id, stored.id):
        return True
    if stored.is_function or Task("gym", choice.id).is_function:
        return False
    with suppress(InputError):
        _reference(replace(stored, id=stored.id.split(":")[-1]))
        return False
    return True


def _read(demos: Path | DemoFile, csv: CsvSettings | None) -> Source:
    if isinstance(demos, Path) and not is_demo_file(demos):
        return read_source(demos, csv)
    file = read_demos(demos) if isinstance(demos, Path) else demos
    record = file.record
    env_id = None if record.task == NO_TASK else record.task.id
    unread = extra_arrays(demos) if isinstance(demos, Path) else []
    return Source(
        "this program's",
        file.episodes,
        env_id,
        record.control_rate,
        record=record,
        packages=file.packages,
        left_out=unread,
    )


def _stored_task(source: Source) -> Task | None:
    if source.record:
        return None if source.record.task == NO_TASK else source.record.task
    if not source.env_id:
        return None
    task = task_of(source.env_id)
    variant, cameras = (bool(entry_for(task).simulation and source.env_kwargs.get(flag)) for flag in _FLAGS)
    return replace(task, variant=variant, cameras=cameras)


def _fitted(
    source: Source, name: object, reference: Reference | None, keys: Sequence[str] | None
) -> Conversion:
    """Another tool's arguments for the environment may name files, so they are shown and not applied."""
    if reference and not source.record and (task := reference.record.task).id == source.env_id:
        spec = gymnasium.registry.get(task.id)
        applied = (spec.kwargs if spec else {}) | task.kwargs
        others = {
            key: value
            for key, value in source.env_kwargs.items()
            if key not in ("render_mode", "task", *_FLAGS) and applied.get(key) != value
        }
        if others:
            source.notes.append(f"its environment was made with {others}, which only task.kwargs would apply")
    return Conversion(source, name, reference, keys)
