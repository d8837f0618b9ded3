"""task_spec.yaml: what a run took from the demos, in a form that the user can edit and give back."""

from pathlib import Path

import yaml
from pydantic import ValidationError

from pipeline.analysis.spec_text import SpecEdits, as_values
from pipeline.analysis.task_spec import TaskSpec
from pipeline.common.errors import InputError
from pipeline.data.files import require_real, written_aside

_HEADER = (
    "# What the demos say. Edit a copy, and give it as spec=. An entry that you delete is proposed anew.\n"
)


def write_spec(path: Path, spec: TaskSpec) -> None:
    entries = [
        f"\n# {SpecEdits.model_fields[name].description}\n"
        + yaml.safe_dump(
            {name: value}, sort_keys=False, allow_unicode=True, default_flow_style=nested and None
        )
        for name, value in as_values(spec).items()
        for nested in [isinstance(value, list | dict)]
    ]
    with written_aside(path) as scratch:
        scratch.write_text(_HEADER + "".join(entries), encoding="utf-8")


def read_spec(path: Path | None) -> SpecEdits:
    if path is None:
        return SpecEdits()
    require_real(path)
    try:
        with path.open("rb") as file:
            return SpecEdits.model_validate(yaml.safe_load(file) or {})
    except yaml.YAMLError as error:
        raise InputError(f"{path} is not YAML: {error}") from error
    except ValidationError as error:
        first = error.errors()[0]
        if first["type"] in ("extra_forbidden", "model_type"):
            found = f"has no entry {first['loc'][0]}" if first["loc"] else "is made of `name: value` lines"
            raise InputError(
                f"{path}: a task spec {found}. It takes {', '.join(SpecEdits.model_fields)}"
            ) from error
        raise InputError(f"{path}: {': '.join(map(str, first['loc']))}: {first['msg']}") from error
