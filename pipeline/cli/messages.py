"""One line for each error that is the user's to mend, in our words and not Hydra's."""

import difflib
import re
from collections.abc import Mapping
from typing import Any

from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from omegaconf.errors import OmegaConfBaseException

from pipeline.cli.command import Command, name_of
from pipeline.cli.config_files import config_groups
from pipeline.common.errors import InputError

USER_ERRORS = InputError, OSError, HydraException, OmegaConfBaseException
_LAUNCHER_EXTRAS = {"ray": "ray", "submitit_slurm": "slurm", "submitit_local": "slurm"}


def explain(error: Exception, command: Command) -> str:
    message = str(error)
    if isinstance(error, MissingConfigException):
        return _no_such_choice(error)
    if isinstance(error, OverrideParseException):
        return f"cannot read the setting {error.override!r}: write name=value, and quote special characters"
    if swept := re.match(r"Ambiguous value for argument '(.*)'|Sweep parameters '(.*)' requires", message):
        return f"{swept[1] or swept[2]} gives several values: add -m for a sweep, or write a list as [a,b]"
    if unknown := re.match(r"Could not override '([^']*)'", message):
        choices = [word for word in command.overrides if name_of(word) in config_groups()]
        first_choices = [word.partition(",")[0] for word in choices if "(" not in word]
        return no_such_setting(unknown[1], command.compose(first_choices, "config").values)
    if isinstance(error, HydraException | OmegaConfBaseException):
        return (message or str(error.__cause__)).splitlines()[0]
    return message


def no_such_setting(name: str, values: Mapping[str, Any]) -> str:
    others = [known for known in setting_names(values) if known.partition(".")[0] != str(name)]
    close = difflib.get_close_matches(str(name).lower(), others, n=1)
    return f"there is no setting {name}" + (f": did you mean {close[0]}?" if close else "")


def setting_names(values: Mapping[str, Any]) -> list[str]:
    groups = {name: node for name, node in values.items() if isinstance(node, dict) and name != "stage"}
    inner = [f"{group}.{name}" for group, node in groups.items() for name in setting_names(node)]
    return [*map(str, values), *inner]


def _no_such_choice(error: MissingConfigException) -> str:
    group, _, choice = str(error.missing_cfg_file).rpartition("/")
    if group == "hydra/launcher":
        if extra := _LAUNCHER_EXTRAS.get(choice):
            return f"this launcher needs the {extra} extra: pip install '.[{extra}]' in the checkout"
        return f"there is no launcher={choice}: choose from local, ray, slurm"
    if error.options:
        return f"there is no {group}={choice}: choose from {', '.join(error.options)}"
    return f"there is no {error.missing_cfg_file}.yaml in conf/, nor in a folder given as --config-dir"
