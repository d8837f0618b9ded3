"""Flat arrays with a row for each step, in HDF5 or .npz: D4RL's layout, under its names or Gymnasium's."""

from collections.abc import Iterator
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


def read(file: Arrays) -> Source:
    obs_name, action_name = str(file.find(*_OBSERVATIONS)), str(file.find(*_ACTIONS))
    after_name = file.find(*(f"next_{name}" for name in _OBSERVATIONS))
    whole, actions = file.observations(obs_name), file.actions(action_name)
    unusable = {key: values for key, values in whole.items() if isinstance(values, UnusableArray)}
    obs = {key: values for key, values in whole.items() if key not in unusable}
    if not obs:
        raise next(iter(unusable.values()), InputError(f"{file.path} holds no observations to learn from"))
    after = file.observations(after_name) if after_name else {}
    after = {key: after[key] for key in obs} if after else {}
    names = reward, terminal, timeout, done = [
        file.find(*kind) for kind in (_REWARDS, TERMINALS, TIMEOUTS, _DONES)
    ]
    columns = {name: file.read(name) for name in names if name}
    if actions.ndim > 2 and not any(values.size == len(actions) for values in columns.values()):
        raise InputError(
            f"{file.path} has {action_name} of shape {actions.shape}, whose first axis may count episodes or "
            "steps: load it in Python, and write its episodes with pipeline.save_demos"
        )
    flagged = any(values[:-1].any() for name, values in columns.items() if name != reward)
    if not after and not flagged and all(len(values) == len(actions) + 1 for values in obs.values()):
        ended = bool(terminal and columns[terminal][-1:].any())
        return Source(_FORMAT, [imported(whole, actions, columns.get(reward or ""), terminated=ended)])
    named = [(obs_name, values) for values in obs.values()] + [(after_name, rows) for rows in after.values()]
    for name, values in (*named, (action_name, actions), *columns.items()):
        if len(values) != len(actions):
            raise InputError(f"{file.path} is ragged: it has {len(actions)} actions and {len(values)} {name}")
        if values.dtype.kind not in "biuf" or (values.dtype.kind == "f" and not np.isfinite(values).all()):
            raise InputError(f"{file.path} has values in {name} that are not finite numbers")
    if not len(actions):
        return Source(_FORMAT, [])
    rewards = columns[reward].reshape(len(actions)) if reward else np.zeros(len(actions))
    flags = {name: columns[name].reshape(len(actions)) != 0 for name in (terminal, timeout, done) if name}
    states = _numbers(obs)
    breaks: Any = np.zeros(len(actions) - 1, bool)
    if after:
        breaks = ~np.isclose(_numbers(after)[:-1], states[1:]).all(1)
    inner = {name: flag[:-1] for name, flag in flags.items()}
    ends = episode_ends(states, actions.reshape(len(actions), -1), inner, breaks, file.inventory.note)
    stops = [*(np.flatnonzero(ends) + 1).tolist(), len(actions)]
    repeats = [stop for stop in stops if after and _repeats_next_row(obs, after, stop)]
    # Many files copy it from the next row, even across a reset. A few discrete states agree by chance.
    unseen = set(repeats) if (states % 1).any() or 2 * len(repeats) > len(stops) else set()

    def episodes() -> Iterator[Episode]:
        for start, stop in zip([0, *stops[:-1]], stops, strict=True):
            rows = {key: values[start:stop] for key, values in obs.items()}
            if after and stop not in unseen:
                rows = {key: joined(values, after[key][stop - 1 : stop]) for key, values in rows.items()}
            ended = terminal and flags[terminal][stop - 1] and not (timeout and flags[timeout][stop - 1])
            yield imported(rows | unusable, actions[start:stop], rewards[start:stop], terminated=bool(ended))

    return Source(_FORMAT, episodes())


def _numbers(obs: dict[str, Any]) -> Array:
    """All but the images, as one matrix."""
    steps = len(next(iter(obs.values())))
    parts = [rows.reshape(steps, -1) for rows in obs.values() if not is_image(rows.shape[1:], rows.dtype)]
    return np.concatenate([np.empty((steps, 0)), *parts], 1, dtype=np.float32)


def _repeats_next_row(obs: dict[str, Any], after: dict[str, Any], stop: int) -> bool:
    """The row after the last is the first, as `np.roll` has it."""
    return all(np.allclose(after[key][stop - 1], rows[stop % len(rows)]) for key, rows in obs.items())
