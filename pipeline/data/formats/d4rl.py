"""D4RL's flat HDF5 files. Their flags are often wrong, so each is checked against the states around it."""

from pathlib import Path

import h5py
import numpy as np

from pipeline.common.arrays import Array
from pipeline.common.errors import InputError
from pipeline.data.formats.source import Source, imported
from pipeline.data.frames import joined
from pipeline.data.guarded_hdf5 import read_array

_FITTED_STEPS, _LEAST_STEPS = 20_000, 10
_CLEAR = 4  # A reset is this many times as surprising as a lively step.


def read(file: h5py.File, path: Path) -> Source:
    names = "observations", "actions", "rewards", "terminals", "timeouts", "next_observations"
    columns = {name: read_array(file[name], path) for name in names if name in file}
    obs, actions, after = columns["observations"], columns["actions"], columns.get("next_observations")
    for name, values in columns.items():
        if len(values) != len(actions):
            raise InputError(f"{path} is ragged: it has {len(actions)} actions and {len(values)} {name}")
        if isinstance(values, np.ndarray) and not np.isfinite(values).all():
            raise InputError(f"{path} has values in {name} that are not finite numbers")
    if not len(actions):
        return Source("D4RL", [])
    rewards, terminals, timeouts = (
        columns.get(name, np.zeros(len(actions))).reshape(len(actions)) for name in names[2:5]
    )
    flags = {"terminals": terminals[:-1] != 0, "timeouts": timeouts[:-1] != 0}
    ends, notes = flags["terminals"] | flags["timeouts"], []
    # Among discrete states, a reset can look like any step.
    if isinstance(obs, np.ndarray) and (obs % 1).any():
        states = obs.reshape(len(obs), -1).astype(np.float32)
        breaks = None if after is None else ~np.isclose(after.reshape(states.shape)[:-1], states[1:]).all(1)
        if breaks is not None and breaks.any():
            ends = breaks
        else:
            after = None if ends.any() else after  # It only repeats the next row, even across a reset.
            ends = _resets(states, actions.reshape(len(actions), -1), list(flags.values()))
        for name, flagged in flags.items():
            if inside := int((flagged & ~ends).sum()):
                notes.append(
                    f"{name} fires {inside} times inside an episode, where the state goes on: ignored"
                )
        if unflagged := int((ends & ~flags["terminals"] & ~flags["timeouts"]).sum()):
            notes.append(f"{unflagged} episodes end with no flag, where the state jumps")
    stops = [*(np.flatnonzero(ends) + 1).tolist(), len(actions)]
    episodes = (
        imported(
            obs[start:stop] if after is None else joined(obs[start:stop], after[stop - 1 : stop]),
            actions[start:stop],
            rewards[start:stop],
            terminated=bool(terminals[stop - 1] and not timeouts[stop - 1]),
        )
        for start, stop in zip([0, *stops[:-1]], stops, strict=True)
    )
    return Source("D4RL", episodes, notes=notes)


def _resets(states: Array, actions: Array, kinds: list[Array]) -> Array:
    """The flagged steps whose next state a linear model misses by far. Where no reset shows, all of them."""
    flagged: Array = np.any(kinds, 0)
    ordinary = np.flatnonzero(~flagged)
    if len(ordinary) < _LEAST_STEPS * (states.shape[1] + actions.shape[1]):
        return flagged
    ordinary = ordinary[:: len(ordinary) // _FITTED_STEPS + 1]
    rows = np.r_[ordinary, np.flatnonzero(flagged)]
    given = np.c_[states[rows], actions[rows], np.ones(len(rows))]
    fit = np.linalg.lstsq(given[: len(ordinary)], states[ordinary + 1])[0]
    errors = states[rows + 1] - given @ fit
    scale = errors[: len(ordinary)].std(0) + 1e-3 * states[rows].std(0) + 1e-9
    surprise = np.zeros(len(flagged))
    surprise[rows] = np.linalg.norm(errors / scale, axis=1)
    lively, wild = np.percentile(surprise[ordinary], (90, 99))
    jumps = [surprise[kind & (surprise > _CLEAR * lively)] for kind in kinds]
    usual = [np.median(jump) for jump, kind in zip(jumps, kinds, strict=True) if len(jump) > kind.sum() / 5]
    return flagged & (surprise > min(min(usual) / 2, 3 * wild)) if usual else flagged
