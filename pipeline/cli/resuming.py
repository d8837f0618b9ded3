"""The settings of a run that `resume=` continues."""

import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import yaml

from pipeline.common.errors import InputError
from pipeline.data.files import damage_named

_RESUMABLE = "bc", "irl", "rl"
_FREE = "resume", "checkpoint_seconds"


def stored_settings(
    folder: Path, typed: Mapping[str, Any], overrides: Iterable[str], conf: Path
) -> tuple[Any, str]:
    """The run's values and their text. Being a file's, they may name only code that we or the user do."""
    path = folder / "config.yaml"
    if not path.is_file():
        raise InputError(f"{folder} holds no run to resume")
    with damage_named(path):
        text = path.read_text(encoding="utf-8-sig")
        values = yaml.safe_load(text)
        stage, stored_code = values["stage"]["_target_"], set(_code_named(values))
    if stage not in (f"pipeline.stages.{name}.run" for name in _RESUMABLE):
        raise InputError(f"the run in {folder} does not train, so just run its command again")
    ours = {
        target
        for file in conf.rglob("*.yaml")
        for target in re.findall(r"_target_: *(\S+)", file.read_text(encoding="utf-8"))
    }
    for name in sorted(stored_code - ours - set(_code_named(typed))):
        raise InputError(
            f"the run uses custom code, {name}: if you trust it, add resume= to its first command"
        )
    for override in overrides:
        name = override.lstrip("+~").partition("=")[0]
        if name not in _FREE and _setting(typed, name) != _setting(values, name):
            raise InputError(
                f"{name}= differs from the run in {folder}, which resumes only with its own settings"
            )
    return values, text


def _code_named(node: Any) -> Iterator[str]:
    for name, value in node.items() if isinstance(node, Mapping) else ():
        if name == "_target_" or (name == "id" and ":" in str(value)):
            yield str(value)
        yield from _code_named(value)


def _setting(values: Any, name: str) -> Any:
    for part in name.split("."):
        values = values.get(part) if isinstance(values, Mapping) else None
    return values
