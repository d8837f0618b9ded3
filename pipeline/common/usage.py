"""Which settings a stage uses.

A stage gets only its own node of the configuration, which reads the rest through interpolations. So a setting
is used exactly if that node cannot be resolved to the same values without it.
"""

import copy
from typing import Any

from omegaconf import MISSING, OmegaConf
from omegaconf.errors import OmegaConfBaseException


def is_used(name: str, written: dict[str, Any], values: dict[str, Any]) -> bool:
    """`written` is a whole configuration with its interpolations, and `values` is the same one resolved."""
    without = copy.deepcopy(written) | {"out": values.get("out")}  # Its default is a new name each time.
    parts = [name] if name in without else name.split(".")
    parent: dict[str, Any] = without
    while len(parts) > 1 and isinstance(parent.get(parts[0]), dict):
        parent = parent[parts.pop(0)]
    parent[parts[0]] = MISSING
    try:
        stage = OmegaConf.to_container(OmegaConf.create(without).stage, resolve=True, throw_on_missing=True)
    except OmegaConfBaseException:
        return True
    return bool(stage != values["stage"])
