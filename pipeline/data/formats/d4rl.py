"""Flat arrays with a row for each step, in HDF5 or .npz: D4RL's layout, under its names or Gymnasium's."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from pipeline.common.arrays import Array
from pipeline.common.errors import InputError
from pipeline.data.episode import Episode
from pipeline.data.files import UnusableArray
from pipeline.data.formats.boundaries import episode_ends
from pipeline.data.formats.inventory import Arrays
from pipeline.data.formats.source import Source, imported
from pipeline.data.frames import is_image, joined

_FORMAT = "D4RL"
_OBSERVATIONS = "observations", "observation", "obs", "states", "state"
_ACTIONS, _REWARDS = ("actions", "action", "acts"), ("rewards", "reward", "rews")
_DONES = "dones", "done"
TERMINALS = "terminals", "terminal", "terminations", "terminated", *_DONES
TIMEOUTS = "timeouts", "timeout", "truncations", "truncated"


def recognises(file: Arrays) -> bool:
    return bool(file.find(*_OBSERVATIONS) and file.find(*_ACTIONS))


@dataclass(frozen=True)
class _Steps:
    """The whole file's rows."""

    obs: dict[str, Any]
    after: dict[str, Any]
    """The observation after each action, if the file has it."""
    actions: Array
    rewards: Array
    flags: dict[str, Array]
    """By the file's own names."""


def read(file: Arrays) -> Source:
    whole, actions = (
        file.observations(str(file.find(*_OBSERVATIONS))),
        file.actions(str(file.find(*_ACTIONS))),
    )
    unusable = {key: values for key, values in whole.items() if isinstance(values, UnusableArray)}
    obs = {key: values for key, values in whole.items() if key not in unusable}
    if not obs:
        raise next(iter(unusable.values()), InputError(f"{file.path} holds no observations to learn from"))
    if not len(actions):
        return Source(_FORMAT, [])
    steps = _checked(file, obs, actions)
    terminal, timeout = file.find(*TERMINALS), file.find(*TIMEOUTS)

    def episodes() -> Iterator[Episode]:
        for start, stop, final_seen in _spans(steps, file.inventory.note):
            rows = {key: values[start:stop] for key, values in steps.obs.items()}
            if final_seen:
                rows = {
                    key: joined(values, steps.after[key][stop - 1 : stop]) for key, values in rows.items()
                }
            ended, timed_out = (bool(name and steps.flags[name][stop - 1]) for name in (terminal, timeout))
            taken = actions[start:stop], steps.rewards[start:stop]
            yield imported(rows | unusable, *taken, terminated=ended and not timed_out)

    return Source(_FORMAT, episodes())


def _checked(file: Arrays, obs: dict[str, Any], actions: Array) -> _Steps:
    count, after_name = len(actions), file.find(*(f"next_{name}" for name in _OBSERVATIONS))
    after = file.observations(after_name) if after_name else {}
    if after and obs.keys() - after.keys():
        raise InputError(f"{file.path}: {after_name} lacks {min(obs.keys() - after.keys())}")
    after = {key: after[key] for key in obs if after}
    reward = file.find(*_REWARDS)
    flags = {name: file.read(name) for kind in (TERMINALS, TIMEOUTS, _DONES) if (name := file.find(*kind))}
    columns = flags | ({reward: file.read(reward)} if reward else {})
    if actions.ndim > 2 and not any(values.size == count for values in columns.values()):
        raise InputError(
            f"{file.path} has actions of shape {actions.shape}, whose first axis may be episodes or steps: "
            "load it in Python, and write its episodes with pipeline.save_demos"
        )
    one_episode = not after and not any(flag[:-1].any() for flag in flags.values())
    if one_episode and all(len(values) == count + 1 for values in obs.values()):
        obs, after = ({key: values[rows] for key, values in obs.items()} for rows in (np.s_[:-1], np.s_[1:]))
    named = [("observations", values) for values in (*obs.values(), *after.values())]
    for name, values in (*named, ("actions", actions), *columns.items()):
        if len(values) != count:
            raise InputError(f"{file.path} is ragged: it has {count} actions and {len(values)} {name}")
        if values.dtype.kind not in "biuf" or (values.dtype.kind == "f" and not np.isfinite(values).all()):
            raise InputError(f"{file.path} has values in {name} that are not finite numbers")
    rewards = columns[reward].reshape(count) if reward else np.zeros(count)
    return _Steps(
        obs, after, actions, rewards, {name: flag.reshape(count) != 0 for name, flag in flags.items()}
    )


def _spans(steps: _Steps, note: Callable[[str], None]) -> list[tuple[int, int, bool]]:
    """Each episode's first row, the row after its last, and whether its final observation is known."""
    count, states = len(steps.actions), _numbers(steps.obs)
    breaks: Any = np.zeros(count - 1, bool)
    if steps.after:
        breaks = ~np.isclose(_numbers(steps.after)[:-1], states[1:]).all(1)
    inner = {name: flag[:-1] for name, flag in steps.flags.items()}
    ends = episode_ends(states, steps.actions.reshape(count, -1), inner, breaks, note)
    stops = [*(np.flatnonzero(ends) + 1).tolist(), count]
    # Many files copy it from the next row, even across a reset. A few discrete states agree by chance.
    copied = {stop for stop in stops if not steps.after or _repeats_next_row(steps.obs, steps.after, stop)}
    unseen = copied if (states % 1).any() or 2 * len(copied) > len(stops) else set()
    return [(start, stop, stop not in unseen) for start, stop in pairwise([0, *stops])]


def _numbers(obs: dict[str, Any]) -> Array:
    """All but the images, as one matrix."""
    steps = len(next(iter(obs.values())))
    parts = [rows.reshape(steps, -1) for rows in obs.values() if not is_image(rows.shape[1:], rows.dtype)]
    return np.concatenate([np.empty((steps, 0)), *parts], 1, dtype=np.float32)


def _repeats_next_row(obs: dict[str, Any], after: dict[str, Any], stop: int) -> bool:
    """The row after the last is the first, as `np.roll` has it."""
    return all(np.allclose(after[key][stop - 1], rows[stop % len(rows)]) for key, rows in obs.items())
