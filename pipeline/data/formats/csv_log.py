"""A robot's log as CSV: a row for each step, under a header that says what each column is."""

import codecs
import re
from dataclasses import dataclass
from fnmatch import fnmatchcase
from itertools import pairwise
from pathlib import Path
from typing import Literal

import numpy as np

from pipeline.common.arrays import Array
from pipeline.common.errors import InputError
from pipeline.data.episode import Episode
from pipeline.data.formats.boundaries import episode_ends
from pipeline.data.formats.csv_table import Column, Table, read_table
from pipeline.data.formats.d4rl import TERMINALS, TIMEOUTS
from pipeline.data.formats.inventory import Inventory
from pipeline.data.formats.source import Source, imported

FORMAT = "CSV"
_SEPARATORS = {"comma": ",", "semicolon": ";", "tab": "\t", "bar": "|", "space": " "}
_COUNTER = "(_?(id|idx|index|no|nr|num|number))?"
_NAMES = {
    "episode": f"(episode|ep|demo|demonstration|trajectory|traj|trial|run|rollout){_COUNTER}",
    "time": f"t|(sim_|wall_|elapsed_)?time_?(stamp|step)?(_(s|sec|secs|seconds|ms|us|ns))?"
    f"|(step|frame|tick){_COUNTER}",
    "reward": "(next_)?(rewards?|rew)",
    "success": "(next_|is_)?(success|successful|succeeded)",
    "terminal": f"(next_|is_)?({'|'.join(TERMINALS)})",
    "timeout": f"(next_|is_)?({'|'.join(TIMEOUTS)})",
    "actions": "(?!(prev|previous|last|next)_)(.*_)?actions?(_.*|[0-9]+)?",
}
"""What a header must match, as `_plain` spells it, to have each role."""
_USES = {
    "observations": "observed, as `state` (csv.observations)",
    "actions": "taken for the action (csv.actions)",
    "episode": "names the episode (csv.episode)",
    "time": "gives the order of the rows, and is not observed (csv.time)",
    "reward": "taken for the reward (csv.reward)",
    "success": "labels an episode, by its last value (csv.success)",
    "terminal": "marks the end of an episode",
    "timeout": "marks a time-out",
}
_NOT_OBSERVED = re.compile(
    r"|id|idx|index|row|seq|seed|unnamed_[0-9]+|elapsed|seconds|(.*_)?(date|datetime|stamp|timestamp)(_.*)?"
    r"|(next|prev|previous|last)_.*"
)


@dataclass(frozen=True)
class CsvSettings:
    """conf/csv/default.yaml explains each."""

    actions: str | list[str] | None = None
    observations: str | list[str] | None = None
    episode: str | None = None
    time: str | None = None
    reward: str | None = None
    success: str | None = None
    separator: Literal["comma", "semicolon", "tab", "bar", "space"] | None = None
    decimal: Literal["point", "comma"] | None = None
    encoding: str = "utf-8-sig"

    def __post_init__(self) -> None:
        try:
            codecs.lookup(self.encoding)
        except LookupError:
            raise InputError(f"csv.encoding={self.encoding} is no encoding: try utf-16 or cp1252") from None

    def patterns(self, role: str) -> list[str] | None:
        """None leaves the role to the header. `none` says that no column has it."""
        given = getattr(self, role, None)
        return (
            None if given is None else [] if given == "none" else [given] if isinstance(given, str) else given
        )


def read(path: Path, inventory: Inventory, settings: CsvSettings) -> Source:
    def is_heading(cell: str) -> bool:
        if patterns := settings.patterns("actions"):
            return any(_matches(cell, pattern) for pattern in patterns)
        return bool(re.fullmatch(_NAMES["actions"], _plain(cell)))

    separator = _SEPARATORS.get(settings.separator or "")
    decimal = {"point": ".", "comma": ","}.get(settings.decimal or "")
    table = read_table(inventory.use(path), settings.encoding, separator, decimal, is_heading)
    roles = _roles(table, settings)
    used = [column for columns in roles.values() for column in columns]
    names = [column.name.casefold() for column in used]
    if twice := [name for name in names if names.count(name) > 1]:
        raise InputError(f"{path} has the column {twice[0]} twice, or it is given two roles")
    for number, column in enumerate(table.columns, 1):
        if column not in used and (column.name or column.texts or _has_numbers(column)):
            inventory.mark_left_out(
                path, column.name or f"column {number}", "" if _has_numbers(column) else "no numbers"
            )
    if table.skipped:
        inventory.note(
            f"{len(table.skipped)} lines of titles or comments are skipped, from line {table.skipped[0]}"
        )
    for role, columns in roles.items():
        if columns:
            inventory.note(f"{_USES[role]}: {', '.join(column.name for column in columns)}")
    layout = tuple(_plain(column.name) for column in (*roles["observations"], *roles["actions"]))
    return Source(FORMAT, _episodes(table, roles, inventory), columns=layout)


def _plain(name: str) -> str:
    """`Time (s)`, `actionX` and `ACTION[0]` as `time`, `action_x` and `action_0`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", re.sub(r"[(\[][^0-9)\]][^)\]]*[)\]]$", "", name))
    return re.sub(r"[\W_]+", "_", spaced.casefold()).strip("_")


def _matches(name: str, pattern: str) -> bool:
    """Only `*` is special, since names such as q[0] are common."""
    return fnmatchcase(name.casefold(), re.sub(r"[\[?]", r"[\g<0>]", pattern.casefold()))


def _has_numbers(column: Column) -> bool:
    """Also ones that are spelled wrongly, such as `5 mm`, which must be refused and not passed over."""
    first = next(iter(column.texts.values()), "")
    return bool(
        np.isfinite(column.values).any() or re.fullmatch(r"[-+]?[0-9][0-9.,' ]*\s*[^\W0-9_]{0,4}%?", first)
    )


def _roles(table: Table, settings: CsvSettings) -> dict[str, list[Column]]:
    """The columns of each role: first those that the settings name, and then by their headers."""
    listed = ", ".join(column.name for column in table.columns[:40] if column.name)
    roles: dict[str, list[Column]] = {}
    for role in _USES:
        if (patterns := settings.patterns(role)) is not None:
            roles[role] = []
            for pattern in patterns:
                if not (found := [column for column in table.columns if _matches(column.name, pattern)]):
                    raise InputError(f"csv.{role}: {table.path} has no column {pattern}. It has {listed}")
                roles[role] += found
    taken = {column for columns in roles.values() for column in columns}
    free = [column for column in table.columns if column not in taken]
    for role, expression in _NAMES.items():
        found = [column for column in free if re.fullmatch(expression, _plain(column.name))]
        free = [column for column in free if column not in found]
        roles.setdefault(role, list(filter(_has_numbers, found))[:1] if role == "time" else found)
    rest = [column for column in free if not _NOT_OBSERVED.fullmatch(_plain(column.name))]
    roles.setdefault("observations", list(filter(_has_numbers, rest)))
    for role in ("actions", "observations"):
        if not roles[role]:
            raise InputError(
                f"the header of {table.path} does not say which are the {role}: name them in stage=import, "
                f"as in 'csv.{role}=[first,second]' or 'csv.{role}=joint_*'. It has {listed}"
            )
    for role in ("episode", "time", "reward", "success"):
        if len(roles[role]) > 1:
            both = " or ".join(column.name for column in roles[role])
            raise InputError(f"the {role} in {table.path} could be {both}: choose one with csv.{role}=")
    return {role: roles[role] for role in _USES}


def _episodes(table: Table, roles: dict[str, list[Column]], inventory: Inventory) -> list[Episode]:
    count = len(table.lines)
    obs = _matrix(table, roles["observations"], np.zeros(count, bool))
    # An episode's last row may hold only its final observation.
    idle = np.all([_is_empty(column) for column in roles["actions"]], 0)
    actions, rewards = _matrix(table, roles["actions"], idle), _matrix(table, roles["reward"], idle).sum(1)
    flags = {
        column.name: _matrix(table, [column], _is_empty(column))[:, 0] != 0
        for column in (*roles["terminal"], *roles["timeout"])
    }
    ends = _marked_ends(table, roles, idle)
    if not roles["episode"] and not ends.any():
        ends = episode_ends(
            obs, actions, {name: flag[:-1] for name, flag in flags.items()}, ends, inventory.note
        )
    obs, actions = _whole(obs), _whole(actions)
    labels = [_matrix(table, [column], _is_empty(column), np.nan)[:, 0] for column in roles["success"]]
    if labels and (wrong := ~np.isin(np.nan_to_num(labels[0]), (0, 1))).any():
        raise table.fault(wrong.argmax(), f"{roles['success'][0].name} is neither true nor false")
    episodes = []
    for start, stop in pairwise([0, *(np.flatnonzero(ends) + 1).tolist(), count]):
        steps = slice(start, stop - int(idle[stop - 1]))
        known = [value for column in labels for value in column[start:stop] if not np.isnan(value)]
        terminal, timeout = (
            any(flags[column.name][steps.stop - 1 : stop].any() for column in roles[role])
            for role in ("terminal", "timeout")
        )
        ending = {"success": bool(known[-1]) if known else None, "terminated": terminal and not timeout}
        episodes.append(imported(obs[start:stop], actions[steps], rewards[steps], **ending))
    return episodes


def _marked_ends(table: Table, roles: dict[str, list[Column]], idle: Array) -> Array:
    """For each row but the last, whether the episode's name, the clock or the layout says that one ends."""
    count = len(table.lines)
    back = np.zeros(count - 1, bool)
    for column in roles["time"]:
        back = np.diff(np.where(np.isfinite(column.values), column.values, np.nan)) < 0
    if roles["episode"]:
        ends = _changes(table, roles["episode"][0])
    else:  # A clock that mostly falls does not start again: the rows are in the wrong order.
        ends = (back & (2 * back.sum() <= count)) | idle[:-1] | np.isin(np.arange(1, count), table.sections)
    if (wrong := back & ~ends).any():
        raise table.fault(
            wrong.argmax() + 1,
            "the time runs backward within an episode: sort the rows, or add csv.time=none",
        )
    if (wrong := idle[:-1] & ~ends).any():
        raise table.fault(
            wrong.argmax(), "the action is empty, which it may be only in an episode's last row"
        )
    return ends


def _is_empty(column: Column) -> Array:
    empty: Array = np.isnan(column.values)
    empty[[row for row, text in column.texts.items() if text.lower() != "nan"]] = False
    return empty


def _matrix(table: Table, columns: list[Column], excused: Array, fill: float = 0.0) -> Array:
    """The columns side by side. Only the `excused` rows may lack a number."""
    for column in columns:
        if (wrong := ~np.isfinite(column.values) & ~excused).any():
            text = column.texts.get(int(wrong.argmax()))
            what = f"is {text[:40]!r}, which is not a plain number" if text else "is empty"
            raise table.fault(
                wrong.argmax(), f"{column.name} {what}: mend it, or name the columns to use with csv.*"
            )
    values = np.column_stack([np.empty((len(excused), 0)), *(column.values for column in columns)])
    return np.where(np.isfinite(values), values, fill)


def _whole(matrix: Array) -> Array:
    """One column of whole numbers is kept as integers, since it may be a discrete state or action."""
    is_whole = matrix.shape[1] == 1 and not (matrix % 1).any() and np.abs(matrix).max() < 2**53
    return matrix.astype(np.int64) if is_whole else matrix


def _changes(table: Table, column: Column) -> Array:
    """For each row but the last, whether the next one names another episode."""
    if column.texts and np.isfinite(column.values).any():
        row, text = next(iter(column.texts.items()))
        raise table.fault(row, f"{column.name} is {text[:40]!r}, and in other rows a number")
    names = [
        column.texts.get(row, "").casefold() or value for row, value in enumerate(column.values.tolist())
    ]
    seen: set[object] = set()
    for row, name in enumerate(names):
        if name != name:
            raise table.fault(row, f"{column.name} is empty")
        if name in seen and name != names[row - 1]:
            raise table.fault(row, f"this {column.name} came before: keep each one's rows together")
        seen.add(name)
    return np.array([before != after for before, after in pairwise(names)], bool)
