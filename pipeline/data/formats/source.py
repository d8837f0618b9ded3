"""What every reader of another tool's files gives back."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from pipeline.common.errors import InputError
from pipeline.data.episode import Episode
from pipeline.data.files import RAGGED, UnusableArray
from pipeline.data.frames import Frames
from pipeline.data.spaces import named_parts
from pipeline.data.task import TaskRecord

TRUTH_WORDS = dict.fromkeys(("true", "yes", "y", "success", "succeeded"), True) | dict.fromkeys(
    ("false", "no", "n", "failure", "failed", "fail"), False
)


@dataclass
class Source:
    format: str
    episodes: Iterable[Episode]
    """As the file has them, and perhaps readable only once. An observation may be an `UnusableArray`."""
    env_id: str | None = None
    control_rate: float | None = None
    env_kwargs: dict[str, Any] = field(default_factory=dict)
    """With which another tool made the environment."""
    record: TaskRecord | None = None
    """If this program wrote it."""
    packages: dict[str, str] = field(default_factory=dict)
    columns: tuple[str, ...] = ()
    """The names of the observed numbers and of the actions, if each has one."""
    notes: list[str] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)
    """The files and arrays that were not read. This and `notes` are whole once the episodes have been."""


class UnknownFormat(InputError):
    def __init__(self, path: Path, content: str | Iterable[str]) -> None:
        if not isinstance(content, str):
            names = list(content)
            content = (", ".join(names[:8]) or "nothing") + f" and {len(names) - 8} more" * (len(names) > 8)
        super().__init__(
            f"{path} is in no known format of demos: it holds {content}. "
            "Load it in Python, and write its episodes with pipeline.save_demos"
        )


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


def as_label(value: Any, name: str) -> bool | None:
    """A yes or no as people and tools store one. `bool` would take the text "False" for a yes."""
    cells = np.ravel(value).tolist()
    cell = cells[0] if len(cells) == 1 else cells
    if isinstance(cell, bytes | str):
        text = (cell.decode(errors="replace") if isinstance(cell, bytes) else cell).strip().lower()
        words = TRUTH_WORDS | {"1": True, "1.0": True, "0": False, "0.0": False, "": None, "none": None}
        cell = words.get(text, text)
    if cell is None or cell != cell:  # NaN is how tables say "unknown".
        return None
    if cell not in (0, 1):
        raise InputError(f"{name} is {str(cell)[:40]!r}, which is neither true nor false")
    return bool(cell)


def as_seed(value: Any) -> int | None:
    return int(value) if isinstance(value, int | np.integer) and 0 <= value < 2**63 else None


def by_number(name: object) -> tuple[list[int], str]:
    """A key that sorts demo_2 before demo_10."""
    return [int(digits) for digits in re.findall(r"[0-9]+", str(name))], str(name)


def _regular(values: Any, name: str) -> Any:
    try:
        return values if isinstance(values, Frames | UnusableArray) else np.asarray(values)
    except ValueError as error:
        raise InputError(f"{name} {RAGGED}") from error
