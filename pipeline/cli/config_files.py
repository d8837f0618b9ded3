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

from pipeline.common.errors import InputError

CONF = Path(__file__).resolve().parents[2] / "conf"
_SCHEME = "pipeline"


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
        text, config = _read(self._file(config_path))
        header = re.search(r"^\s*#\s*@package\s+(\S+)", text, re.MULTILINE)
        package = header[1] if header else "_global_" if config_path.startswith("experiment/") else None
        if package == "_global_" or "/" not in config_path:
            _expand_shorthands(config)
        return ConfigResult(self.provider, self.full_path(), config, {"package": package})

    def available(self) -> bool:
        return self.is_group("")

    def is_group(self, config_path: str) -> bool:
        return Path(self.path, config_path).is_dir()

    def is_config(self, config_path: str) -> bool:
        return self._file(config_path).is_file()

    def list(self, config_path: str, results_filter: ObjectType | None) -> list[str]:
        entries = [*Path(self.path, config_path).iterdir()]
        groups = {entry.name for entry in entries if entry.is_dir()}
        configs = {entry.stem for entry in entries if entry.suffix == ".yaml"}
        kinds = {None: groups | configs, ObjectType.GROUP: groups, ObjectType.CONFIG: configs}
        return sorted(kinds[results_filter])

    def _file(self, config_path: str) -> Path:
        return Path(self.path, config_path.removesuffix(".yaml") + ".yaml")


def _read(path: Path) -> tuple[str, DictConfig]:
    try:
        text = path.read_text(encoding="utf-8-sig")
        config = OmegaConf.load(io.StringIO(text))
    except UnicodeDecodeError as error:
        raise InputError(f"{path} cannot be read: save it as UTF-8") from error
    except yaml.MarkedYAMLError as error:
        raise InputError(f"{path}, line {error.problem_mark.line + 1}: {error.problem}") from error
    except (yaml.YAMLError, OSError, OmegaConfBaseException) as error:
        raise InputError(f"{path} cannot be read: {str(error).splitlines()[0]}") from error
    if not isinstance(config, DictConfig) or any(re.search(r"[=:\s]", str(name)) for name in config):
        raise InputError(f"{path} should hold one setting a line, written as name: value")
    return text, config


def _expand_shorthands(config: DictConfig) -> None:
    """`task: pour` chooses from a group, and `learner.actor_lr: 1e-3` is a nested setting."""
    written: Any = OmegaConf.to_container(config)
    for group in config_groups():
        if isinstance(choice := written.get(group), str) and "${" not in choice:
            del config[group]
            config.defaults = [*config.get("defaults", []), {f"override /{group}": choice}]
    for name, value in written.items():
        if "." in str(name):
            del config[name]
            OmegaConf.update(config, name, value)
