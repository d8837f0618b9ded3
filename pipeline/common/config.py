"""Compose the settings in conf/ from Python."""

from collections.abc import Sequence
from pathlib import Path

import hydra
from hydra import version
from hydra.core.global_hydra import GlobalHydra
from hydra.core.utils import JobRuntime
from omegaconf import DictConfig, OmegaConf

CONF = Path(__file__).resolve().parents[2] / "conf"

OmegaConf.register_new_resolver("if_set", lambda value, yes, no: yes if value else no, replace=True)


def compose(overrides: Sequence[str]) -> DictConfig:
    """Hydra keeps one global state. A program that uses Hydra itself gets its own back."""
    theirs, base, job_name = GlobalHydra.instance().hydra, version.getbase(), JobRuntime().get("name")
    GlobalHydra.instance().clear()
    try:
        with hydra.initialize_config_dir(str(CONF), version_base="1.3"):
            return hydra.compose("config", list(overrides))
    finally:
        version.VersionBase.instance().version_base = base
        JobRuntime().set("name", job_name)
        if theirs:
            GlobalHydra.instance().initialize(theirs)
