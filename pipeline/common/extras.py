"""Libraries that only some features need."""

from importlib import import_module
from typing import Any

from pipeline.common.errors import InputError


def import_extra(module: str, extra: str, feature: str) -> Any:
    try:
        return import_module(module)
    except ImportError as error:
        raise InputError(
            f"{feature} needs the {extra} extra: pip install '.[{extra}]' in the checkout"
        ) from error
