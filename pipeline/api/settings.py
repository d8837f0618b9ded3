"""Keyword arguments as the command line's settings: the same names, defaults and checks."""

import difflib
import inspect
import os
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import fields, is_dataclass
from typing import Any, Generic, TypeVar

import numpy as np
import yaml
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from pipeline.common.config import CONF, compose
from pipeline.common.errors import InputError
from pipeline.common.settings import build
from pipeline.common.usage import is_used
from pipeline.data.task import NO_TASK
from pipeline.envs.registry import Env, task_of
from pipeline.learners.base import LearnerSettings
from pipeline.nets.frozen import FrozenReward
from pipeline.nets.mlp import name_of
from pipeline.rewards.base import RewardSettings

Result = TypeVar("Result")
_PUBLIC_NAMES = {
    "bc": "train_bc",
    "irl": "train_irl",
    "rl": "train_rl",
    "distill": "distill",
    "eval": "evaluate",
}
_OPEN_GROUPS = "task.kwargs.", "learner.kwargs.", "reward.kwargs.", "shaping.terms."  # Any name may follow.


class Call(Generic[Result]):
    """A function, with the arguments that the stage of this name would give it under these settings."""

    def __init__(
        self,
        function: Callable[..., Result],
        stage: str,
        env: str | Callable[..., Env] | None,
        settings: Mapping[str, Any],
    ) -> None:
        self._function, self._objects = function, dict[str, Any]()
        choices, values = _choices_and_values(env, settings)
        config = compose(
            [f"stage={stage}", "out=null", *(f"{group}={name}" for group, name in choices.items())]
        )
        _require_known(config, list(values))
        try:
            for name, value in values.items():
                OmegaConf.update(config, name, self._plain(name, value), merge=False, force_add=True)
            resolved: Any = OmegaConf.to_container(config, resolve=True)
        except OmegaConfBaseException as error:
            raise InputError(str(error).splitlines()[0]) from error
        self._values: dict[str, Any] = resolved

        # A stage also evaluates and reports, and has settings for that which the function does not take.
        parameters = inspect.signature(function).parameters
        written: Any = OmegaConf.to_container(config)
        written["stage"] = {name: value for name, value in written["stage"].items() if name in parameters}
        self._arguments = {name: self._values["stage"][name] for name in written["stage"]}
        for name, _ in _flattened(settings):
            if not is_used(name.removesuffix(".name"), written, {**self._values, "stage": self._arguments}):
                raise InputError(f"{_PUBLIC_NAMES[stage]} does not use the setting {name}")

    @property
    def config_yaml(self) -> str:
        """A user's objects appear by name, without the number that tells functions of one name apart."""
        return re.sub(r"(?m)^( +id: .*)#\d+", r"\1", yaml.safe_dump(self._values, allow_unicode=True))

    def __call__(self, **given: Any) -> Result:
        node = self._with_objects(self._arguments) | {"_target_": name_of(self._function)}
        result: Result = build(node, **given)
        return result

    def _plain(self, name: str, value: Any) -> Any:
        """OmegaConf holds only plain values, so a description stands in for any other object."""
        if isinstance(value, str | os.PathLike):
            return os.fspath(value).replace("${", "\\${")
        if isinstance(value, np.generic):
            return value.item()
        if value is None or isinstance(value, int | float):
            return value
        if isinstance(value, list | tuple):
            return [self._plain(f"{name}.{index}", item) for index, item in enumerate(value)]
        self._objects[description := f"<{name}: {_described(value)}>"] = value
        return description

    def _with_objects(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {name: self._with_objects(item) for name, item in value.items()}
        if isinstance(value, list):
            return list(map(self._with_objects, value))
        return self._objects.get(value, value) if isinstance(value, str) else value


def _choices_and_values(
    env: str | Callable[..., Env] | None, settings: Mapping[str, Any]
) -> tuple[dict[str, str], dict[str, Any]]:
    """The file of conf/ that is chosen for each group, and all other settings by their dotted names."""
    if not (env is None or isinstance(env, str) or callable(env)):
        raise InputError("env must be a Gymnasium id, or a function that makes an environment")
    task = NO_TASK if env is None else task_of(env)
    choices = {"task": task.name if task.name in _options("task") else "gym"}
    values: dict[str, Any] = {"task.id": task.id}
    for name, value in _flattened(settings):
        group = name.removesuffix(".name")
        if isinstance(value, FrozenReward) and name == "reward":
            values["reward.path"] = value
        elif callable(value) and name in ("learner", "reward"):
            choices[name], values[f"{name}.factory"] = "custom", value
        elif isinstance(value, LearnerSettings | RewardSettings) or not (options := _options(group)):
            values[name] = value
        elif isinstance(value, str) and value in options:
            choices[group] = value
        else:
            raise InputError(f"there is no {group}={value}: choose from {', '.join(options)}")
    if "reward.path" in values:
        choices.setdefault("reward", "frozen")
    return choices, values


def _require_known(config: DictConfig, names: list[str]) -> None:
    written: Any = OmegaConf.to_container(config)
    known = [name for name, _ in _flattened(written, with_groups=True) if not name.startswith("stage")]
    for name in names:
        if name not in known and not name.startswith(_OPEN_GROUPS):
            close = difflib.get_close_matches(name, known, n=1)
            raise InputError(f"there is no setting {name}" + (f": did you mean {close[0]}?" if close else ""))


def _options(group: str) -> list[str]:
    return sorted(path.stem for path in CONF.glob("*/*.yaml") if path.parent.name == group != "stage")


def _flattened(
    settings: Mapping[Any, Any], prefix: str = "", with_groups: bool = False
) -> Iterator[tuple[str, Any]]:
    for name, value in settings.items():
        if with_groups or not isinstance(value, Mapping):
            yield f"{prefix}{name}", list(value) if OmegaConf.is_list(value) else value
        if isinstance(value, Mapping):
            yield from _flattened(value, f"{prefix}{name}.", with_groups)


def _described(value: Any) -> str:
    """The same in every process, so that a resumed call can be compared with the first."""
    if isinstance(value, LearnerSettings | RewardSettings) and is_dataclass(value):
        shown = ", ".join(f"{each.name}={_described(getattr(value, each.name))}" for each in fields(value))
        return f"{name_of(type(value))}({shown})"
    if value is None or isinstance(value, str | int | float):
        return str(value)
    return name_of(value if callable(value) else type(value))
