"""How Hydra reads config files here.

Its own reader misses a `# @package` line that follows a title or a byte order mark, and then puts the file's
settings where nothing reads them. This one also lets an experiment file say what a command line would.
"""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, ClassVar

import yaml
from hydra.core.config_search_path import ConfigSearchPath, SearchPathQuery
from hydra.core.object_type import ObjectType
from hydra.core.plugins import Plugins
from hydra.plugins.config_source import ConfigResult, ConfigSource
from hydra.plugins.search_path_plugin import SearchPathPlugin
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from pipeline.common.config import CONF
from pipeline.common.errors import InputError

_SCHEME = "pipeline"
_SUFFIXES = ".yaml", ".yml", ".YAML", ".YML"


@cache
def root_config() -> dict[str, Any]:
    """conf/config.yaml, as it is written."""
    return dict(yaml.safe_load((CONF / "config.yaml").read_text(encoding="utf-8-sig")))


def config_groups() -> list[str]:
    """The groups of which every run has one choice, such as task and learner."""
    entries = (entry for entry in root_config()["defaults"] if isinstance(entry, dict))
    return [name for entry in entries for name in entry if " " not in name]


@contextmanager
def searching(*folders: Path) -> Iterator[None]:
    """Within this, Hydra looks in these folders first, through our reader."""
    plugins = Plugins.instance()
    for plugin in (_Reader, _SearchPath):
        if plugin not in plugins.discover():
            plugins.register(plugin)
    _SearchPath.folders = folders
    try:
        yield
    finally:
        _SearchPath.folders = ()


class _SearchPath(SearchPathPlugin):
    folders: ClassVar[tuple[Path, ...]] = ()

    def manipulate_search_path(self, search_path: ConfigSearchPath) -> None:
        for folder in self.folders:
            search_path.prepend(_SCHEME, f"{_SCHEME}://{folder}", SearchPathQuery(provider="main"))


class _Reader(ConfigSource):
    @staticmethod
    def scheme() -> str:
        return _SCHEME

    def load_config(self, config_path: str) -> ConfigResult:
        path = _find(Path(self.path), config_path)
        assert path
        for other in filter(None, (_find(folder, config_path) for folder in _SearchPath.folders)):
            if "/" in config_path and not other.samefile(path):
                raise InputError(f"{other} is hidden by {path}: give it another name")
        text, config = _read(path)
        is_experiment = config_path.startswith("experiment/")
        if is_experiment and not config:
            raise InputError(f"{path} holds no settings")
        header = re.search(r"^\s*#\s*@package\s+(\S+)", text, re.MULTILINE)
        package = header[1] if header else "_global_" if is_experiment else None
        if package == "_global_" or "/" not in config_path:
            _expand_shorthands(config)
        return ConfigResult(self.provider, self.full_path(), config, {"package": package})

    def available(self) -> bool:
        return self.is_group("")

    def is_group(self, config_path: str) -> bool:
        return Path(self.path, config_path).is_dir()

    def is_config(self, config_path: str) -> bool:
        return _find(Path(self.path), config_path) is not None

    def list(self, config_path: str, results_filter: ObjectType | None) -> list[str]:
        entries = [*Path(self.path, config_path).iterdir()]
        groups = {entry.name for entry in entries if entry.is_dir()}
        configs = {entry.stem for entry in entries if entry.suffix in _SUFFIXES}
        kinds = {None: groups | configs, ObjectType.GROUP: groups, ObjectType.CONFIG: configs}
        return sorted(kinds[results_filter])


def _find(folder: Path, config_path: str) -> Path | None:
    suffixes = ("",) if config_path.endswith(_SUFFIXES) else _SUFFIXES
    return next((path for suffix in suffixes if (path := folder / f"{config_path}{suffix}").is_file()), None)


def _read(path: Path) -> tuple[str, DictConfig]:
    try:
        text = path.read_text(encoding="utf-8-sig")
        config = OmegaConf.load(io.StringIO(text))
    except UnicodeDecodeError as error:
        raise InputError(f"{path} cannot be read: save it as UTF-8") from error
    except yaml.MarkedYAMLError as error:
        scanning = isinstance(error, yaml.scanner.ScannerError) and error.context_mark
        number = (error.context_mark if scanning else error.problem_mark).line
        line = [*text.split("\n"), ""][number]  # Its repr shows a tab or a no-break space.
        raise InputError(f"{path}, line {number + 1}, {line!r}: {error.problem}") from error
    except (yaml.YAMLError, OSError, OmegaConfBaseException) as error:
        raise InputError(f"{path} cannot be read: {str(error).splitlines()[0]}") from error
    if not isinstance(config, DictConfig) or any(re.search(r"[=:\s]", str(name)) for name in config):
        raise InputError(f"{path} should hold one setting a line, written as name: value")
    if not OmegaConf.is_list(config.get("defaults", OmegaConf.create([]))):
        raise InputError(f"{path}: defaults should be a list")
    return text, config


def _expand_shorthands(config: DictConfig) -> None:
    """As when typed: `task: pour` is a choice, dotted names nest, and `reward.path` implies frozen."""
    written: Any = OmegaConf.to_container(config)
    for group in config_groups():
        if isinstance(choice := written.get(group), str) and "${" not in choice:
            del config[group]
            _choose(config, group, choice)
    for name, value in written.items():
        if "." in str(name):
            del config[name]
            OmegaConf.update(config, name, value)
    reward = config.get("reward")
    chosen = any("/reward" in str(entry) for entry in config.get("defaults", []))
    if isinstance(reward, DictConfig) and "path" in reward and "_target_" not in reward and not chosen:
        _choose(config, "reward", "frozen")


def _choose(config: DictConfig, group: str, choice: str) -> None:
    config.defaults = [*config.get("defaults", []), {f"override /{group}": choice}]
