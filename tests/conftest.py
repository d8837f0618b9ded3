import json
import os
import subprocess
import sys
from pathlib import Path

import hydra
import pytest
import torch
import toy_envs  # noqa: F401 (registers them)
from omegaconf import OmegaConf

from pipeline.cli.main import CONF
from pipeline.common.settings import build
from pipeline.data.run_folder import RunFolder

TESTS = Path(__file__).parent
torch.set_num_threads(1)  # As the stages do. More threads crawl when tests run side by side.


def result(folder):
    return json.loads((folder / "result.json").read_text())


def compose(overrides):
    with hydra.initialize_config_dir(str(CONF), version_base="1.3"):
        return OmegaConf.to_container(hydra.compose("config", list(overrides)), resolve=True)


@pytest.fixture(scope="session")
def default_settings():
    """A group's object, as the command line would build it."""
    return lambda group, *overrides: build(compose(overrides)[group])


@pytest.fixture(scope="session")
def run_stage(tmp_path_factory):
    """Run a stage in this process, and return its folder."""

    def run(*overrides):
        folder = RunFolder(tmp_path_factory.mktemp("run"), "")
        build(compose(["report.enabled=false", *overrides])["stage"], folder=folder)
        return folder.path

    return run


@pytest.fixture
def command(tmp_path):
    """Run `python -m pipeline` in an empty folder, as a user would."""

    def run(*arguments, **environment):
        return subprocess.run(
            [sys.executable, "-m", "pipeline", *map(str, arguments)],
            cwd=tmp_path,
            env=os.environ | {"PYTHONPATH": str(TESTS)} | environment,
            capture_output=True,
            text=True,
            timeout=300,
        )

    return run


@pytest.fixture(scope="session")
def public_file():
    def find(name):
        path = TESTS.parents[1] / "shared" / "data" / name
        if not path.exists():
            pytest.skip(f"{name} is not in ../shared/data")
        return path

    return find
