"""A scene's YAML file, checked as far as that is possible without its model. docs/scenes.md explains it."""

from collections import Counter
from pathlib import Path
from typing import Annotated, Any, Literal, TypeAlias, get_args

import yaml
from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Discriminator,
    Field,
    Tag,
    TypeAdapter,
    ValidationError,
)

from pipeline.common.errors import InputError

_MOST_BYTES = 100_000
_Number: TypeAlias = Annotated[float, Field(allow_inf_nan=False, ge=-1e4, le=1e4)]
_Length: TypeAlias = Annotated[_Number, Field(gt=0)]
_ENDS = TypeAdapter(tuple[_Number, _Number])


def _as_range(value: Any) -> list[float]:
    try:
        return sorted(_ENDS.validate_python(value if isinstance(value, list | tuple) else (value, value)))
    except ValidationError:
        raise ValueError("should be a number, or two as in [0.4, 0.5]") from None


# With these, a union reports the error of only the member that was meant.
_MAPPING, _OTHER = Tag("<mapping>"), Tag("<other>")
_BY_SHAPE = Discriminator(lambda value: (_MAPPING if isinstance(value, dict) else _OTHER).tag)
Range: TypeAlias = Annotated[tuple[float, float], BeforeValidator(_as_range)]
RobotName: TypeAlias = Literal["panda", "so101", "ur5e"]


class _Keys(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)


class Box(_Keys):
    x: Range | None = None
    y: Range | None = None
    z: Range | None = None

    @property
    def ranges(self) -> dict[int, tuple[float, float]]:
        """By axis, those that are given."""
        return {axis: span for axis, span in enumerate((self.x, self.y, self.z)) if span}


class Start(Box):
    yaw: Range | None = None
    held: bool = False


class Condition(Box):
    near: str | None = None
    within: _Length | None = None
    upright: _Length | None = None
    hand_away: _Length | None = None
    resting: bool = False

    def in_words(self) -> str:
        origin = f" from {self.near}" if self.near else ""
        clauses = [
            self.within and f"within {100 * self.within:g} cm of {self.near}",
            *(
                f"at {'xyz'[axis]} = {low:g} to {high:g} m{origin}"
                for axis, (low, high) in self.ranges.items()
            ),
            self.upright and f"upright to {self.upright:g} degrees",
            self.hand_away and f"{100 * self.hand_away:g} cm or more from the hand",
            self.resting and "at rest",
        ]
        return ", ".join(str(clause) for clause in clauses if clause)


class CustomRobot(_Keys):
    file: Path | None = None
    """None: the arm is part of the scene."""
    tool: str
    gripper: str | None = None
    home: list[_Number] | None = None


_Robot: TypeAlias = Annotated[Annotated[CustomRobot, _MAPPING] | Annotated[RobotName, _OTHER], _BY_SHAPE]
_Start: TypeAlias = Annotated[Annotated[Start, _MAPPING] | Annotated[Range, _OTHER], _BY_SHAPE]
_Condition: TypeAlias = Annotated[Annotated[Condition, _MAPPING] | Annotated[Range, _OTHER], _BY_SHAPE]


class SceneConfig(_Keys):
    scene: Path
    robot: _Robot
    base: tuple[_Number, _Number, _Number] = (0, 0, 0)
    actions: Literal["hand", "joints"] = "hand"
    start: dict[str, _Start] = Field(default_factory=dict)
    success: dict[str, _Condition] = Field(default_factory=dict)
    unobserved: list[str] = Field(default_factory=list)
    goal: str = ""

    def success_in_words(self) -> list[str]:
        return [
            f"{name} is "
            + (each.in_words() if isinstance(each, Condition) else "between {:g} and {:g}".format(*each))
            for name, each in self.success.items()
        ]


def read_config(path: Path) -> SceneConfig:
    """Paths in it stay relative to its folder."""
    try:
        if path.exists() and not path.is_file():  # A pipe would never end.
            raise InputError(f"{path} is not a file: give the scene's YAML file as task.file=")
        with path.open("rb") as file:
            text = file.read(_MOST_BYTES + 1)
    except OSError as error:
        raise InputError(
            f"cannot read the scene {path} ({error.strerror}): say where it is with task.file="
        ) from error
    if len(text) > _MOST_BYTES or path.suffix == ".xml":
        raise InputError(f"{path} is not a short YAML file with the keys scene, robot and start")
    try:
        content = yaml.load(text, _Loader)
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", None)
        where = f", line {mark.line + 1}" if mark else ""
        raise InputError(f"{path}{where}: {problem or 'this is not YAML'}") from error
    if not isinstance(content, dict):
        raise InputError(f"{path} should have the keys scene, robot and start")
    try:
        return SceneConfig.model_validate({key: value for key, value in content.items() if value is not None})
    except ValidationError as error:
        raise InputError(f"{path}: {_explain(error)}") from error


class _Loader(yaml.SafeLoader):  # type: ignore[misc]
    """PyYAML lets the later of two equal keys win without a word."""

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        counts = Counter(key.value for key, _ in node.value if isinstance(key.value, str))
        for key, _ in reversed(node.value):
            if isinstance(key.value, str) and counts[key.value] > 1:
                raise yaml.MarkedYAMLError(problem=f"{key.value} is given twice", problem_mark=key.start_mark)
        return super().construct_mapping(node, deep)


def _explain(error: ValidationError) -> str:
    # A misspelt key also makes the right one missing, and says more.
    first = min(error.errors(include_input=False), key=lambda each: each["type"] != "extra_forbidden")
    parts = [str(part) for part in first["loc"] if not str(part).startswith("<")]
    where = ".".join(parts)
    if first["type"] == "extra_forbidden":
        owners: dict[str, type[BaseModel]] = {"start": Start, "success": Condition, "robot": CustomRobot}
        owner = owners.get(parts[0], SceneConfig)
        return f"there is no key {where}. The keys are: {', '.join(owner.model_fields)}"
    if first["type"] == "missing":
        return f"{where} is missing"
    if where == "robot":
        return f"robot should be {', '.join(get_args(RobotName))}, or as in {{file: arm.xml, tool: a_site}}"
    return f"{where} {first['msg'].removeprefix('Input ').removeprefix('Value error, ')}"
