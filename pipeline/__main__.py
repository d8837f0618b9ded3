"""The command line: compose the configuration, build the stage, call it."""

import difflib
import logging
import os
import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from pipeline.errors import InputError
from pipeline.run_folder import RunFolder, new_run_name
from pipeline.settings import UserPath, build, checked

CONF = Path(__file__).resolve().parent.parent / "conf"
_PATH_SETTINGS = ("demos", "policy", "source", "out")

OmegaConf.register_new_resolver("run_name", new_run_name, use_cache=True, replace=True)


@contextmanager
def _one_line_errors() -> Iterator[None]:
    try:
        yield
    except (InputError, OSError, HydraException, OmegaConfBaseException) as error:
        sys.exit(f"error: {' '.join(_explain(error).split())}")


@hydra.main(config_path=str(CONF), config_name="config", version_base="1.3")
def run_stage(config: DictConfig) -> None:
    with _one_line_errors():  # Here too, or Hydra adds a line of its own.
        job = HydraConfig.get()
        values: Any = OmegaConf.to_container(config, resolve=True)
        # A slip is named even in a group that this stage leaves unused.
        for name in {override.lstrip("+~").split(".")[0] for override in job.overrides.task} - {"stage"}:
            if isinstance(values.get(name), dict) and "_target_" in values[name]:
                build(values[name], f"{name}.")
        out = job.runtime.output_dir if job.mode is RunMode.MULTIRUN else values["out"]
        folder = RunFolder(checked("out", out, UserPath), OmegaConf.to_yaml(config, resolve=True))
        build(values["stage"], folder=folder)


def main() -> None:
    os.environ["HYDRA_FULL_ERROR"] = "1"  # Hydra then raises its errors, for us to shorten.
    logging.getLogger().addHandler(logging.NullHandler())
    if not sys.warnoptions:
        warnings.simplefilter("ignore")
    for group in (argument.removesuffix("=null") for argument in sys.argv[1:] if argument.endswith("=null")):
        if (CONF / group).is_dir():
            sys.exit(f"error: {group} cannot be null: leave it out for the default")
    sweeping = not {"-m", "--multirun"}.isdisjoint(sys.argv)
    sys.argv[1:] = [_quote_path(argument, sweeping) for argument in sys.argv[1:]]
    try:
        with _one_line_errors():
            run_stage()
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        sys.exit(130)


def _quote_path(argument: str, sweeping: bool) -> str:
    """Hydra's grammar rejects many characters that paths hold. In a sweep, commas still separate."""
    name, _, value = argument.partition("=")
    if name not in _PATH_SETTINGS or value in ("", "null") or value[0] in "'\"":
        return argument
    paths = value.split(",") if sweeping and name != "out" else [value]
    paths = [str(checked(name, path, UserPath)).replace("${", "\\${") for path in paths]
    # Backslashes escape only before a quote.
    escaped = (
        re.sub(r"(\\*)('|$)", lambda found: found[1] * 2 + ("\\'" if found[2] else ""), path)
        for path in paths
    )
    return f"{name}=" + ",".join(f"'{path}'" for path in escaped)


def _explain(error: Exception) -> str:
    message = str(error)
    if isinstance(error, MissingConfigException) and error.options:
        group, _, choice = str(error.missing_cfg_file).rpartition("/")
        return f"there is no {group}={choice}: choose from {', '.join(error.options)}"
    if isinstance(error, OverrideParseException):
        return f"cannot read the setting {error.override!r}: write name=value, and quote special characters"
    if unknown := re.match(r"Could not override '([^']*)'", message):
        with hydra.initialize_config_dir(str(CONF), version_base="1.3"):
            known = _setting_names(OmegaConf.to_container(hydra.compose("config")))
        close = difflib.get_close_matches(unknown[1], known, n=1)
        return f"there is no setting {unknown[1]}" + (f": did you mean {close[0]}?" if close else "")
    return message.splitlines()[0] if isinstance(error, HydraException | OmegaConfBaseException) else message


def _setting_names(values: Any) -> list[str]:
    inner = [f"{group}.{name}" for group, node in values.items() if isinstance(node, dict) for name in node]
    return [*values, *inner]


if __name__ == "__main__":
    main()
