"""Refuse settings that would have no effect, whether they were typed or are in a config file."""

import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from pipeline.cli.command import Command, Composition, name_of
from pipeline.cli.config_files import config_groups, root_config
from pipeline.cli.messages import no_such_setting
from pipeline.cli.running import is_resumable
from pipeline.common.config import CONF
from pipeline.common.errors import InputError

_ABSENT = object()
_OWN = "out", "resume", "jobs", "checkpoint_seconds"  # The command line reads these itself.


def require_all_used(command: Command, run: Composition) -> None:
    ours = {"stage", *_OWN}
    if not command.sweeping:
        ours.remove("jobs")
    if not is_resumable(run.values):
        ours.remove("checkpoint_seconds")
    # A choice such as task=door brings defaults for other stages too, which the user did not ask for.
    read = [group for group in config_groups() if run.uses(group)] if _has_experiment(command, run) else []
    unused = [
        name
        for name in given_names(command, run, read)
        if name.partition(".")[0] not in ours and not run.uses(name)
    ]
    if unused:
        stage = f"stage={run.choices['stage']}" if "stage" in run.choices else "this stage"
        listed = ", ".join(_described(name, name in command.names) for name in unused)
        raise InputError(f"{stage} does not use {listed}")


def require_known_names(run: Composition) -> None:
    """Hydra lets a file add any name, so a slip in one would change nothing."""
    for group in (name for name in config_groups() if not isinstance(run.values.get(name, {}), dict)):
        raise InputError(f"{group} is a group of settings: choose one with {group}=, or set {group}.<name>")
    if "_target_" not in run.values.get("stage", {}):
        raise InputError("the settings name no stage: a config of your own starts with 'defaults: [config]'")
    for name in (name for name in _OWN if name not in run.values):
        raise InputError(f"the setting {name} cannot be removed")
    known = {*root_config(), *config_groups()}
    for name in (name for name in run.written if name not in known and not run.uses(name)):
        if name in run.choices:
            raise InputError(f"{name}/{run.choices[name]}.yaml needs the line '# @package _global_'")
        if name == "experiment":
            raise InputError("there is no folder experiment in conf/: give its parent as --config-dir")
        raise InputError(no_such_setting(name, run.values))


def require_hydra_unchanged(command: Command, run: Composition) -> None:
    """Runs have their own folder and process, so Hydra's settings for those would do nothing."""
    for part, name in (("run", "dir"), ("sweep", "dir"), ("job", "chdir"), ("job", "env_set")):
        if run.hydra[part][name] != root_config()["hydra"][part].get(name, {}):
            advice = ": out names the folder" * (name == "dir")
            raise InputError(f"hydra.{part}.{name} is not used{advice}")
    if command.sweeping:
        return
    if command.launcher or run.hydra["runtime"]["choices"]["hydra/launcher"] != "basic":
        raise InputError("launcher= is for sweeps: add -m")
    if run.hydra["sweeper"].get("params"):
        raise InputError("hydra.sweeper.params is for sweeps: add -m")


def given_names(command: Command, run: Composition, groups: Collection[str]) -> list[str]:
    """What was typed, and what experiment files change from the defaults of these groups' choices."""
    names = [name_of(override) for override in run.overrides if override not in command.implied]
    if _has_experiment(command, run):
        plain = command.compose(
            [f"{group}={run.choices[group]}" for group in groups if run.choices.get(group)], "config"
        )
        chosen = [group for group in config_groups() if run.choices.get(group) != plain.choices[group]]
        others = {name: value for name, value in run.written.items() if name not in chosen}
        names += [*chosen, *_changed(others, plain.written)]
    return [name for name in dict.fromkeys(names) if name.partition(".")[0] in run.written]


def _has_experiment(command: Command, run: Composition) -> bool:
    added = (group for group in run.choices if group not in config_groups() and "tuning/" not in group)
    return command.config_name != "config" or any(added)


def _changed(node: Mapping[str, Any], default: Mapping[str, Any]) -> Iterator[str]:
    for name, value in node.items():
        usual = default.get(name, _ABSENT)
        if isinstance(value, Mapping) and isinstance(usual, Mapping):
            yield from (f"{name}.{inner}" for inner in _changed(value, usual))
        elif value != usual:
            yield name


def _described(name: str, typed: bool) -> str:
    reads = rf"\$\{{({re.escape(name)}|{re.escape(name.partition('.')[0])})\}}"
    files = sorted((CONF / "stage").glob("*.yaml"))
    stages = [file.stem for file in files if re.search(reads, file.read_text("utf-8"))]
    remarks = ["set in a config file"] * (not typed)
    remarks += [f"for stage={', '.join(stages)}"] if stages else ["for sweeps: add -m"] * (name == "jobs")
    return name + f" ({'; '.join(remarks)})" * bool(remarks)
