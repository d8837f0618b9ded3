"""Turn a composed configuration into objects, checking every value on the way."""

import inspect
from collections.abc import Mapping
from dataclasses import is_dataclass
from math import inf
from os.path import expanduser
from pathlib import Path
from pkgutil import resolve_name
from typing import Annotated, Any, TypeAlias, get_type_hints

from pydantic import AfterValidator, ConfigDict, Field, TypeAdapter, ValidationError

from pipeline.common.errors import InputError
from pipeline.common.seeds import MAX_SEED

UserPath: TypeAlias = Annotated[Path, AfterValidator(lambda path: Path(expanduser(path)))]  # noqa: PTH111 (that one raises)
Seed: TypeAlias = Annotated[int, Field(ge=0, le=MAX_SEED)]
EpisodeCount: TypeAlias = Annotated[int, Field(gt=0, le=100_000)]
StepCount: TypeAlias = Annotated[int, Field(gt=0, le=100_000_000)]
Share: TypeAlias = Annotated[float, Field(ge=0, le=1)]
Width: TypeAlias = Annotated[int, Field(gt=0, le=8192)]
_LARGEST = 1e30  # Near the limit of single precision.


def build(node: Mapping[str, Any], prefix: str = "", **given: Any) -> Any:
    """Call the node's `_target_` with its other entries, each checked against the annotations."""
    target = load_target(node, prefix)
    hints = get_type_hints(target, include_extras=True)
    arguments = dict(given)
    for name, value in node.items():
        if name == "_target_":
            continue
        if name not in inspect.signature(target).parameters:
            raise InputError(f"there is no setting {prefix}{name}")
        if isinstance(value, Mapping) and "_target_" in value:
            arguments[name] = build(value, f"{prefix}{name}.")
        else:
            arguments[name] = checked(f"{prefix}{name}", value, hints[name])
    return target(**arguments)


def load_target(node: Mapping[str, Any], prefix: str = "") -> Any:
    try:
        return resolve_name(node["_target_"])
    except (TypeError, ValueError, ImportError, AttributeError) as error:
        raise InputError(f"{prefix}_target_={node['_target_']} cannot be loaded: {error}") from error


def checked(name: str, value: Any, annotation: Any) -> Any:
    if isinstance(value, bool) and annotation not in (
        bool,
        bool | None,
    ):  # pydantic would take it for 0 or 1.
        raise InputError(f"{name}={str(value).lower()}: this setting is not a switch")
    if is_dataclass(annotation):
        raise InputError(f"{name} is a group of settings: give {name}.<setting>=")
    if isinstance(value, float) and _LARGEST < abs(value) < inf:
        raise InputError(f"{name}={value}: should be at most {_LARGEST:g}")
    config = ConfigDict(allow_inf_nan=False, arbitrary_types_allowed=True)
    try:
        return TypeAdapter(annotation, config=config).validate_python(value)
    except ValidationError as error:
        if value is None:
            raise InputError(f"this stage needs {name}=") from error
        first = error.errors()[0]
        where = "".join(f"{part}: " for part in first["loc"]) if isinstance(value, Mapping) else ""
        raise InputError(
            f"{name}={value}: {where}{first['msg'].replace('Input should', 'should')}"
        ) from error
