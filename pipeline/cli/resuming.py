"""The settings of a run that `resume=` continues."""

import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import yaml

from pipeline.cli.running import is_resumable
from pipeline.common.config import CONF
from pipeline.common.errors import InputError
from pipeline.common.settings import UserPath, checked
from pipeline.data.files import damage_named

# Settings whose value is imported or run.
_CODE_KEYS = "_target_", "network", "factory", "success", "python"
# The checkpoint holds a digest of these files' contents, so they may be anywhere.
_MOVABLE = "demos", "policy", "reward.path"


def stored_settings(folder: Path, current: Mapping[str, Any], given: Iterable[str]) -> dict[str, Any]:
    """The run's values. `current` are those of the resuming command, of which the user set the `given`."""
    path = folder / "config.yaml"
    if not path.is_file():
        raise InputError(f"{folder} holds no run to resume")
    with damage_named(path):
        stored = dict(yaml.safe_load(path.read_text(encoding="utf-8-sig")))
        resumable = is_resumable(stored)
    if not resumable:
        raise InputError(f"the run in {folder} does not train, so just run its command again")
    _require_trusted_code(stored, current)

    given = [name for name in given if name not in ("resume", "checkpoint_seconds")]
    for name in (name for name in _MOVABLE if setting_at(stored, name)):
        old, new = setting_at(stored, name), setting_at(current, name)
        if name in given and new:
            stored = _replaced(stored, name.rpartition(".")[2], old, new)
        elif old != "shipped" and not checked(name, old, UserPath).exists():
            raise InputError(f"the run in {folder} needs {old}: if that has moved, add {name}=<where it is>")
    for name in given:
        if setting_at(current, name) != setting_at(stored, name):
            raise InputError(
                f"{name}= differs from the run in {folder}, which resumes only with its own settings"
            )
    return stored | {"checkpoint_seconds": current["checkpoint_seconds"]}


def setting_at(values: Any, name: str) -> Any:
    for part in name.split("."):
        values = values.get(part) if isinstance(values, Mapping) else None
    return values


def _require_trusted_code(stored: Mapping[str, Any], current: Mapping[str, Any]) -> None:
    """Being a file's, the stored settings may name only code that we or the user do."""
    ours = {
        target
        for file in CONF.rglob("*.yaml")
        for target in re.findall(r"_target_: *(\S+)", file.read_text(encoding="utf-8"))
    }
    for name in sorted(set(_code_named(stored)) - ours - set(_code_named(current))):
        raise InputError(
            f"the run uses custom code, {name}: if you trust it, add resume= to its first command"
        )


def _code_named(node: Any) -> Iterator[str]:
    for name, value in node.items() if isinstance(node, Mapping) else ():
        if (name in _CODE_KEYS and isinstance(value, str)) or (name == "id" and ":" in str(value)):
            yield str(value)
        yield from _code_named(value)


def _replaced(node: Any, key: str, old: Any, new: Any) -> Any:
    """Stored settings are resolved, so the stage's node holds copies."""
    if not isinstance(node, Mapping):
        return node
    return {
        name: new if (name, value) == (key, old) else _replaced(value, key, old, new)
        for name, value in node.items()
    }
