"""Choices that follow from other settings.

`reward.path=` implies `reward=frozen`, and `stress=true` implies `randomize=real`. And a task has defaults of
its own, which apply as much when a given file names it as when the user does.
"""

import re
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hydra.core.override_parser.overrides_parser import OverridesParser

from pipeline.cli.command import Command
from pipeline.cli.resuming import setting_at
from pipeline.common.config import CONF
from pipeline.common.errors import InputError

if TYPE_CHECKING:  # --help answers sooner without NumPy.
    from pipeline.data.task import Task

_TRAINING_STAGES = {"all", "bc", "irl", "rl"}
_FILE_SETTINGS = "policy", "reward.path", "demos"


def with_implied_choices(command: Command) -> Command:
    if "reward.path" in command.names and "reward" not in command.names:
        command = replace(command, implied=["reward=frozen"])
    given = _given(command)
    if True in given.get("stress", ()) and not any(name.startswith("randomize") for name in command.names):
        command = replace(command, implied=[*command.implied, "randomize=real"])
    return replace(command, implied=[*_stored_task(given), *command.implied])


def _given(command: Command) -> dict[str, list[Any]]:
    """The values of the settings that decide the task. In a sweep, each may have several."""
    given = {}
    if command.config_name != "config" or any(word.startswith("+") for word in command.settings):
        run = command.compose_unswept()  # An experiment file may set them too.
        values = {name: setting_at(run.values, name) for name in (*_FILE_SETTINGS, "task.name", "task.id")}
        values["stage"] = run.choices.get("stage")
        given = {name: [value] for name, value in values.items() if value is not None}
    for override in OverridesParser.create().parse_overrides(command.settings):
        value = override.value()
        given[override.key_or_group] = value.list if override.is_choice_sweep() else [value]  # type: ignore[union-attr]
    return given


def _stored_task(given: dict[str, list[Any]]) -> list[str]:
    """The settings to add to a training command that names files and no task."""
    name = next((name for name in _FILE_SETTINGS if name in given), None)
    trains = set(map(_text, given.get("stage", ["all"]))) <= _TRAINING_STAGES
    if not name or not trains or given.keys() & {"task", "task.name", "task.id"}:
        return []
    try:
        first, *others = (_task_in(name, Path(_text(path)).expanduser()) for path in given[name])
    except (InputError, OSError, RuntimeError):  # The stage will say what is wrong.
        return []
    known = first.name in {path.stem for path in (CONF / "task").iterdir()}
    plain = re.fullmatch(r"[\w/.-]+", first.id)  # An id with a colon would import a module that a file chose.
    if known and plain and all(task.override == first.override for task in others):
        return first.override.split()
    return []


def _text(value: Any) -> str:
    return str(getattr(value, "text", value))  # Hydra wraps the quoted values of a sweep.


def _task_in(setting: str, path: Path) -> "Task":
    if setting == "demos":
        from pipeline.data.hdf5 import read_record

        return read_record(path).task
    from pipeline.training.checkpoints import read_record as read_saved  # These stages load torch anyway.

    return read_saved(path, setting.removesuffix(".path")).task
