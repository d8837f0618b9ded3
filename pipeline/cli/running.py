"""Run one stage from its composed settings. A single run and a sweep's job both come through here."""

import gc
import logging
import sys
import warnings
from collections.abc import Mapping
from typing import Any

from pydantic import NonNegativeFloat

from pipeline.common.settings import build, checked, load_target
from pipeline.data.run_folder import RunFolder


def quieten_libraries() -> None:
    logging.getLogger().addHandler(logging.NullHandler())
    if not sys.warnoptions:
        warnings.simplefilter("ignore")


def is_resumable(values: Mapping[str, Any]) -> bool:
    """Whether the stage trains, and so writes checkpoints."""
    return values["stage"]["_target_"] in (
        f"pipeline.stages.{name}.run" for name in ("bc", "irl", "rl", "distill")
    )


def call_stage(values: Mapping[str, Any], folder: RunFolder) -> None:
    # Importing torch makes so many lasting objects that looking for garbage among them slows every start.
    gc.disable()
    try:
        load_target(values["stage"])
        gc.freeze()
    finally:
        gc.enable()
    folder.checkpoint_seconds = checked("checkpoint_seconds", values["checkpoint_seconds"], NonNegativeFloat)
    build(values["stage"], folder=folder)
