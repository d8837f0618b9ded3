"""A command without -m: one new run, or one that `resume=` continues."""

from omegaconf import OmegaConf

from pipeline.cli.command import Command
from pipeline.cli.config_files import config_groups
from pipeline.cli.resuming import stored_settings
from pipeline.cli.running import call_stage
from pipeline.cli.unused import given_names, require_all_used, require_hydra_unchanged, require_known_names
from pipeline.common.settings import UserPath, checked
from pipeline.data.run_folder import RunFolder


def run_once(command: Command) -> None:
    run = command.compose([*command.overrides, *command.launcher])
    require_known_names(run)
    require_hydra_unchanged(command, run)
    values = run.values
    if values["resume"] is None:
        require_all_used(command, run)
        folder = RunFolder(checked("out", values["out"], UserPath), OmegaConf.to_yaml(values))
    else:
        path = checked("resume", values["resume"], UserPath)
        chosen = [group for group in config_groups() if group in command.names or group == "task"]
        values = stored_settings(path, values, given_names(command, run, chosen))
        folder = RunFolder(path, OmegaConf.to_yaml(values), resuming=True)
    call_stage(values, folder)
