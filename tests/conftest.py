import gc
import json
import os
import pickle
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest
import torch
import toy_envs  # noqa: F401 (registers them)
from hydra.core.override_parser.overrides_parser import OverridesParser
from omegaconf import OmegaConf

from pipeline.api import settings as api_settings
from pipeline.cli import config_files
from pipeline.cli.main import main
from pipeline.common import config
from pipeline.common.settings import build
from pipeline.data.run_folder import RunFolder

TESTS = Path(__file__).parent
torch.set_num_threads(1)  # As the stages do. More threads crawl when tests run side by side.
gc.set_threshold(20_000)  # The usual 700 spends much of a long session looking through the libraries.


def result(folder):
    return json.loads((folder / "result.json").read_text())


@cache
def _composed(choices):
    return pickle.dumps(config.compose(choices))  # Far quicker to copy from than with deepcopy.


def _compose_once(choices):
    return pickle.loads(_composed(tuple(choices)))


@cache
def _parsed(path, read=config_files._read):
    return pickle.dumps(read(path))


def _read_ours_once(path, read=config_files._read):
    return pickle.loads(_parsed(path)) if path.is_relative_to(config.CONF) else read(path)


# Hundreds of calls and commands run in this process, and each would read all of conf/ again.
api_settings.compose, config_files._read = _compose_once, _read_ours_once


def compose(overrides):
    """What Hydra gives. It is slow, so it composes each choice of groups once, and values are set after."""
    choices, values = [], []
    for override in OverridesParser.create().parse_overrides(list(overrides)):
        line, is_group = override.input_line, (config.CONF / override.key_or_group).is_dir()
        is_value = (line[0].isalpha() or line.startswith("+task.kwargs.")) and not is_group
        (values if is_value else choices).append(override)
    composed = _compose_once(choice.input_line for choice in choices)
    for override in values:
        OmegaConf.update(composed, override.key_or_group, override.value(), force_add=override.is_add())
    return OmegaConf.to_container(composed, resolve=True)


@pytest.fixture(scope="session")
def default_settings():
    """A group's object, as the command line would build it."""
    return lambda group, *overrides: build(compose(overrides)[group])


@pytest.fixture(scope="session")
def run_stage(tmp_path_factory):
    """Run a stage in this process, and return its folder.

    Unless asked, it writes no report and hardly fits reward.pt, on which the policy does not depend.
    """

    def run(*overrides):
        folder = RunFolder(tmp_path_factory.mktemp("run"), "")
        stage = compose(["report.enabled=false", *overrides])["stage"]
        distillation = stage["reward"].get("distillation") if isinstance(stage.get("reward"), dict) else None
        if distillation and not any(word.startswith("reward.distillation.updates=") for word in overrides):
            distillation["updates"] = 2
        build(stage, folder=folder)
        return folder.path

    return run


@pytest.fixture
def command(tmp_path):
    """Run `python -m pipeline` in an empty folder, as a user would."""

    def run(*arguments, **environment):
        return subprocess.run(
            [sys.executable, "-m", "pipeline", *map(str, arguments)],
            cwd=tmp_path,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, (TESTS, TESTS.parent)))} | environment,
            capture_output=True,
            text=True,
            timeout=300,
        )

    return run


@pytest.fixture
def command_here(tmp_path, monkeypatch, capsys):
    """As `command`, but in this process, which spares seconds of imports. Any error is in `stderr`."""

    def run(*arguments):
        error = None
        capsys.readouterr()
        with monkeypatch.context() as patch:
            patch.chdir(tmp_path)
            patch.setenv("HYDRA_FULL_ERROR", "0")
            patch.setattr(sys, "argv", ["pipeline", *map(str, arguments)])
            try:
                main()
            except SystemExit as stop:
                error = stop.code
        return subprocess.CompletedProcess(arguments, int(bool(error)), capsys.readouterr().out, error or "")

    return run


@pytest.fixture(scope="session")
def public_file():
    def find(name):
        path = TESTS.parents[1] / "shared" / "data" / name
        if not path.exists():
            pytest.skip(f"{name} is not in ../shared/data")
        return path

    return find
