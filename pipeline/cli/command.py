"""A parsed command line, and Hydra's composition of it."""

import argparse
import re
import sys
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NoReturn, Self

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from omegaconf import DictConfig, OmegaConf, open_dict

from pipeline.cli.config_files import config_groups, searching
from pipeline.cli.quoting import quote_value
from pipeline.common.config import CONF
from pipeline.common.errors import InputError
from pipeline.common.usage import is_used
from pipeline.data.run_folder import new_run_name

OmegaConf.register_new_resolver("run_name", new_run_name, use_cache=True, replace=True)

_MULTIRUN = "hydra.mode=MULTIRUN"


@dataclass(frozen=True)
class Composition:
    """The configuration of one run."""

    written: dict[str, Any]
    """With its interpolations, which tell what each part reads."""
    values: dict[str, Any]
    hydra: dict[str, Any]
    """Hydra's own part, unresolved."""

    @classmethod
    def of(cls, config: DictConfig) -> Self:
        """Call while Hydra's current configuration is this run's."""
        written: Any = OmegaConf.to_container(config)
        values: Any = OmegaConf.to_container(config, resolve=True)
        own: Any = OmegaConf.to_container(HydraConfig.get())
        return cls(written, values, own)

    def uses(self, name: str) -> bool:
        """Whether the stage reads this setting, or any part of this group."""
        return is_used(name, self.written, self.values)

    @property
    def overrides(self) -> list[str]:
        return list(self.hydra["overrides"]["task"])

    @property
    def choices(self) -> dict[str, str]:
        """The option that was taken from each config group."""
        choices = self.hydra["runtime"]["choices"]
        return {group: choice for group, choice in choices.items() if not group.startswith("hydra/")}


@dataclass(frozen=True)
class Command:
    settings: list[str]
    launcher: list[str]
    """The overrides that choose and set up Hydra's launcher."""
    sweeping: bool
    question: list[str]
    """Options such as `--cfg job`, which Hydra answers without running anything."""
    config_name: str
    config_path: Path
    config_dir: Path | None
    implied: list[str] = field(default_factory=list)
    """Overrides that follow from the user's, which come after them."""

    @classmethod
    def parse(cls, arguments: Sequence[str]) -> Self:
        given = _Parser().parse_intermixed_args(arguments)
        sweeping = given.multirun or _MULTIRUN in given.settings
        settings, launcher = list[str](), list[str]()
        for word in (_in_hydras_words(word) for word in given.settings if word != _MULTIRUN):
            if word.endswith("=null") and name_of(word) in config_groups():
                raise InputError(f"{name_of(word)} cannot be null: leave it out for the default")
            for_launcher = re.match(r"hydra[./]launcher\b", name_of(word))
            (launcher if for_launcher else settings).append(quote_value(word, sweeping))
        question = [f"--{name}={value}" for name in _Parser.VALUED if (value := getattr(given, name))]
        question += [f"--{name}" for name in _Parser.SWITCHES if getattr(given, name.replace("-", "_"))]
        return cls(
            settings, launcher, sweeping, question, given.config_name, given.config_path, given.config_dir
        )

    @property
    def names(self) -> list[str]:
        return list(map(name_of, self.settings))

    @property
    def overrides(self) -> list[str]:
        return [*self.implied, *self.settings]

    def compose(self, overrides: Sequence[str], config_name: str | None = None) -> Composition:
        name = config_name or self.config_name
        with self._searching(), hydra.initialize_config_dir(str(self.config_path), "pipeline", "1.3"):
            try:
                config = hydra.compose(name, [*overrides], return_hydra_config=True)
            except ValueError as error:  # How Hydra rejects a malformed defaults list.
                raise InputError(str(error).splitlines()[0]) from error
            HydraConfig.instance().set_config(config)
            with open_dict(config):
                del config["hydra"]
            return Composition.of(config)

    def compose_unswept(self) -> Composition:
        """What all jobs of a sweep have in common, with defaults for the rest."""
        parser = OverridesParser.create()
        fixed = [word for word in self.overrides if not parser.parse_override(word).is_sweep_override()]
        return self.compose([*fixed, *self.launcher])

    def through_hydra(self, task: Callable[[DictConfig], None], *arguments: str) -> None:
        """Run Hydra's own command line, which is the only public way to its sweepers and to `--cfg`."""
        typed = sys.argv[1:]
        sys.argv[1:] = arguments
        try:
            with self._searching():
                hydra.main(str(self.config_path), self.config_name, version_base="1.3")(task)()
        finally:
            sys.argv[1:] = typed

    def _searching(self) -> AbstractContextManager[None]:
        return searching(*filter(None, (self.config_path, self.config_dir)))


def name_of(override: str) -> str:
    return override.lstrip("+~").partition("=")[0]


class _Parser(argparse.ArgumentParser):
    """Hydra's options, but for the one that loads a pickle. They may stand anywhere among the settings."""

    VALUED = "cfg", "package", "info"
    SWITCHES = "resolve", "hydra-help", "version", "shell-completion"

    def __init__(self) -> None:
        super().__init__(add_help=False, allow_abbrev=False)
        self.add_argument("settings", nargs="*")
        self.add_argument("-m", "--multirun", action="store_true")
        self.add_argument("-cn", "--config-name", default="config")
        self.add_argument("-cp", "--config-path", type=_folder, default=CONF)
        self.add_argument("-cd", "--config-dir", type=_folder)
        self.add_argument("-c", "--cfg", choices=("job", "hydra", "all"))
        self.add_argument("-p", "--package")
        self.add_argument("-i", "--info", nargs="?", const="all")
        self.add_argument("-sc", "--shell-completion", action="store_true")
        for switch in ("--resolve", "--hydra-help", "--version"):
            self.add_argument(switch, action="store_true")

    def parse_intermixed_args(self, args: Any = None, namespace: Any = None) -> Any:
        given = super().parse_intermixed_args(args, namespace)
        if (given.resolve or given.package) and not given.cfg:
            raise InputError("--resolve and --package go with --cfg job")
        return given

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}: settings are written name=value, and --help lists them")


def _folder(text: str) -> Path:
    if not (path := Path(text).expanduser()).is_dir():
        raise InputError(f"there is no folder {text} to read config files from")
    return path.absolute()


def _in_hydras_words(word: str) -> str:
    if word == "launcher=local":
        return "hydra/launcher=basic"
    if word.startswith("launcher="):
        return f"hydra/{word}"
    if word.startswith("launcher.ray."):  # Open dictionaries, in which any key may be new.
        return f"++hydra.{word}"
    word = re.sub(r"^hydra\.(run|sweep)\.dir=", "out=", word)
    return re.sub(r"^(\+*)(?=launcher\.)", r"\1hydra.", word)
