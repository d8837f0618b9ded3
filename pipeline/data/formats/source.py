"""What every reader of another tool's files gives back."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from pipeline.common.errors import InputError
from pipeline.data.episode import Episode
from pipeline.data.frames import Frames
from pipeline.data.spaces import named_parts


@dataclass
class Source:
    format: str
    episodes: Iterable[Episode]
    """As the file has them, and perhaps readable only once."""
    env_id: str | None = None
    control_rate: float | None = None
    notes: list[str] = field(default_factory=list)
    """What a user should know. More may be added as the episodes are read."""


def imported(obs: Any, actions: Any, rewards: Any = None, **labels: Any) -> Episode:
    """Observations may nest. Actions and rewards may come as (T,) or as columns."""
    actions = _regular(actions, "actions")
    rewards = np.zeros(len(actions)) if rewards is None else _regular(rewards, "rewards").ravel()
    return Episode(
        {key.replace("/", "."): _regular(values, key) for key, values in named_parts(obs).items()},
        actions.reshape(len(actions), -1) if actions.size else actions,
        rewards,
        source="imported",
        **labels,
    )


def by_number(name: object) -> list[int]:
    """A key that sorts demo_2 before demo_10."""
    return [int(digits) for digits in re.findall(r"[0-9]+", str(name))]


def _regular(values: Any, name: str) -> Any:
    try:
        return values if isinstance(values, Frames) else np.asarray(values)
    except ValueError as error:
        raise InputError(f"{name} is ragged: its rows differ in length") from error
