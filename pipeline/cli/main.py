"""The command line: compose the configuration, build the stage, call it."""

import difflib
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import hydra
from hydra._internal.core_plugins import file_config_source
from hydra.core.hydra_config import HydraConfig
from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError

from pipeline.cli.resuming import stored_settings
from pipeline.cli.running import call_stage, quieten_libraries
from pipeline.cli.stored_task import implied_task
from pipeline.cli.sweeps.command import asks_for_sweep, quoted
from pipeline.common.errors import InputError
from pipeline.common.settings import UserPath, checked
from pipeline.data.run_folder import RunFolder, new_run_name

CONF = Path(__file__).resolve().parents[2] / "conf"
_PATH_SETTINGS = ("demos", "policy", "source", "out", "resume", "to", "join", "reward.path")
_LAUNCHER_EXTRAS = {"ray": "ray", "submitit_slurm": "slurm", "submitit_local": "slurm"}

# Hydra misses `# @package` behind the byte order mark that Windows editors write, and then ignores the file.
vars(file_config_source)["open"] = lambda path, encoding: Path(path).open(encoding="utf-8-sig")  # noqa: SIM115
OmegaConf.register_new_resolver("run_name", new_run_name, use_cache=True, replace=True)
OmegaConf.register_new_resolver("if_set", lambda value, yes, no: yes if value else no, replace=True)


@contextmanager
def _one_line_errors() -> Iterator[None]:
    try:
        yield
    except (UnicodeDecodeError, YAMLError) as error:
        advice = ": save it as UTF-8" if isinstance(error, UnicodeDecodeError) else ""
        sys.exit(f"error: a config file cannot be read: {' '.join(str(error).split())}{advice}")
    except (InputError, OSError, HydraException, OmegaConfBaseException) as error:
        sys.exit(f"error: {' '.join(_explain(error).split())}")


@hydra.main(config_path=str(CONF), config_name="config", version_base="1.3")
def run_stage(config: DictConfig) -> None:
    with _one_line_errors():  # Here too, or Hydra adds a line of its own.
        values: Any = OmegaConf.to_container(config, resolve=True)
        overrides, waits = HydraConfig.get().overrides.task, values["checkpoint_seconds"]
        if values["resume"] is None:
            folder = RunFolder(
                checked("out", values["out"], UserPath), OmegaConf.to_yaml(config, resolve=True)
            )
        else:
            path = checked("resume", values["resume"], UserPath)
            values, text = stored_settings(path, values, overrides, CONF)
            folder = RunFolder(path, text, resuming=True)
        call_stage(values | {"checkpoint_seconds": waits}, overrides, folder)


def main() -> None:
    os.environ["HYDRA_FULL_ERROR"] = "1"  # Hydra then raises its errors, for us to shorten.
    if {"-h", "--help"} & set(sys.argv[1:]):  # Hydra's own help takes a second to list the groups.
        print((CONF / "help.txt").read_text(encoding="utf-8"), end="")
        return
    quieten_libraries()
    for group in (argument.removesuffix("=null") for argument in sys.argv[1:] if argument.endswith("=null")):
        if (CONF / group).is_dir():
            sys.exit(f"error: {group} cannot be null: leave it out for the default")
    names = [argument.partition("=")[0] for argument in sys.argv[1:]]
    if "reward.path" in names and "reward" not in names:
        sys.argv.insert(1 + names.index("reward.path"), "reward=frozen")
    sweeping = asks_for_sweep(sys.argv[1:])
    if any(settings := ["=" in argument for argument in sys.argv[1:]]):
        place = 1 + settings.index(True)
        sys.argv[place:place] = implied_task(sys.argv[1:], sweeping, CONF)
    sys.argv[1:] = [_quote_path(argument, sweeping) for argument in sys.argv[1:]]
    try:
        with _one_line_errors():
            if sweeping and "resume" in names:
                raise InputError("resume= continues one run: give it a job's folder, without -m")
            if sweeping:
                from pipeline.cli.sweeps.sweep import sweep  # A lone run starts sooner without it.

                sys.exit(0 if sweep(CONF, sys.argv[1:]) else 1)
            if any(re.match(r"launcher[=.]", argument) for argument in sys.argv[1:]):
                raise InputError("launcher= is for sweeps: add -m")
            run_stage()
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        sys.exit(130)


def _quote_path(argument: str, sweeping: bool) -> str:
    """In a sweep, commas still separate."""
    name, _, value = argument.partition("=")
    if name not in _PATH_SETTINGS or value in ("", "null") or value[0] in "'\"" + "[" * (name == "join"):
        return argument
    paths = value.split(",") if sweeping and name != "out" else [value]
    return f"{name}=" + ",".join(quoted(checked(name, path, UserPath)) for path in paths)


def _explain(error: Exception) -> str:
    message = str(error)
    if isinstance(error, MissingConfigException):
        group, _, choice = str(error.missing_cfg_file).rpartition("/")
        if group == "hydra/launcher":
            if extra := _LAUNCHER_EXTRAS.get(choice):
                return f"this launcher needs the {extra} extra: pip install '.[{extra}]' in the checkout"
            return f"there is no launcher={choice}: choose from local, ray, slurm"
        if error.options:
            return f"there is no {group}={choice}: choose from {', '.join(error.options)}"
    if isinstance(error, OverrideParseException):
        return f"cannot read the setting {error.override!r}: write name=value, and quote special characters"
    if unknown := re.match(r"Could not override '([^']*)'", message):
        groups = [
            word
            for word in sys.argv[1:]
            if "=" in word and (CONF / word.partition("=")[0]).is_dir() and "," not in word
        ]
        with hydra.initialize_config_dir(str(CONF), version_base="1.3"):
            known = _setting_names(OmegaConf.to_container(hydra.compose("config", groups)))
        close = difflib.get_close_matches(unknown[1], known, n=1)
        return f"there is no setting {unknown[1]}" + (f": did you mean {close[0]}?" if close else "")
    return message.splitlines()[0] if isinstance(error, HydraException | OmegaConfBaseException) else message


def _setting_names(values: Any) -> list[str]:
    groups = {
        group: _setting_names(node)
        for group, node in values.items()
        if isinstance(node, dict) and group != "stage"
    }
    inner = [f"{group}.{name}" for group, names in groups.items() for name in names]
    return [*values, *inner]
