"""Run one stage from its composed settings. A lone run and a sweep's job both come through here."""

import gc
import logging
import sys
import warnings
from collections.abc import Iterable, Mapping
from typing import Any

from pydantic import NonNegativeFloat

from pipeline.common.settings import build, checked, load_target
from pipeline.data.run_folder import RunFolder


def quieten_libraries() -> None:
    logging.getLogger().addHandler(logging.NullHandler())
    if not sys.warnoptions:
        warnings.simplefilter("ignore")


def call_stage(values: Mapping[str, Any], overrides: Iterable[str], folder: RunFolder) -> None:
    # Importing torch makes so many lasting objects that looking for garbage among them slows every start.
    gc.disable()
    try:
        load_target(values["stage"])
        gc.freeze()
    finally:
        gc.enable()
    # A slip is named even in a group that this stage leaves unused.
    for name in {override.lstrip("+~").split(".")[0] for override in overrides} - {"stage"}:
        if isinstance(values.get(name), dict) and "_target_" in values[name]:
            build(values[name], f"{name}.")
    folder.checkpoint_seconds = checked("checkpoint_seconds", values["checkpoint_seconds"], NonNegativeFloat)
    build(values["stage"], folder=folder)
