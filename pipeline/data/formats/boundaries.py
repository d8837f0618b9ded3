"""Where episodes end in one long table of steps. Flags are often wrong, so the states are asked too.

A reset shows as a step whose next state a linear model of the ordinary steps misses by far.
"""

from collections.abc import Callable

import numpy as np

from pipeline.common.arrays import Array

_FITTED_STEPS = 20_000
_LEAST_STEPS = 10  # For each number that the model is given.
_CLEAR = 4  # A reset is this many times as surprising as a lively step, which is the 90th percentile.
_LEAP = 8  # With no flags at all, most numbers must each be missed by this many times their lively miss.
_LIKE_A_START = 2  # Deviations of the known starts, as a root mean square.


def episode_ends(
    states: Array, actions: Array, flags: dict[str, Array], breaks: Array, note: Callable[[str], None]
) -> Array:
    """For each row but the last, whether an episode ends with it.

    `breaks` are the rows that certainly end one. Flags that are one row off are moved, in place.
    """
    ends: Array = np.any([breaks, *flags.values()], 0)
    certain = breaks.any()
    if not (states % 1).any():  # Among discrete states, a reset can look like any step.
        return ends
    states = states[:, np.ptp(states, axis=0) > 0]
    misses = _misses(states, actions, ends | np.roll(ends, 1) | np.roll(ends, -1))
    shown = None
    if misses is not None:
        for name, flag in flags.items():
            if shift := _offset(misses, flag):
                flag[:] = np.roll(np.pad(flag, 1), shift)[1:-1]
                note(f"{name} fires one row {'before' if shift > 0 else 'after'} the state jumps: moved")
        if not ends.any():
            breaks = _leaps(states, misses, note)
        shown = _resets(states, actions, [*flags.values(), breaks])
    flagged = np.any([np.zeros_like(breaks), *flags.values()], 0)
    if shown is None:  # Flags are then believed, unless breaks show which of them are true.
        shown = flagged & ~(flagged & breaks).any()
    ends = shown | breaks
    for name, flag in flags.items():
        if inside := int((flag & ~ends).sum()):
            note(f"{name} fires {inside} times inside an episode, where the state goes on: ignored")
    if unflagged := int((ends & ~flagged).sum()):
        note(f"{unflagged} episodes end with no flag, where the state jumps")
    if not flagged.any() and not certain:
        note("no flag marks where episodes end, so only clear jumps in the state do: check their lengths")
    return ends


def _misses(states: Array, actions: Array, suspect: Array) -> Array | None:
    """For each step and number, the model's error in units of its usual one. None if steps are too few."""
    rows = np.flatnonzero(~suspect)
    if not states.size or len(rows) < _LEAST_STEPS * (states.shape[1] + actions.shape[1]):
        return None
    rows = rows[:: len(rows) // _FITTED_STEPS + 1]
    given = np.hstack([states - states.mean(0), actions, np.ones((len(states), 1))], dtype=states.dtype)[:-1]
    moves, floor = np.diff(states, axis=0), 1e-3 * states.std(0) + 1e-9
    errors = moves[rows] - given[rows] @ np.linalg.lstsq(given[rows], moves[rows])[0]
    size = np.linalg.norm(errors / (errors.std(0) + floor), axis=1)
    rows = rows[size <= np.percentile(size, 95)]  # Resets that have no flag would bend the fit.
    errors = moves - given @ np.linalg.lstsq(given[rows], moves[rows])[0]
    scaled: Array = np.abs(errors) / (errors[~suspect].std(0) + floor)
    return scaled


def _offset(misses: Array, flag: Array) -> int:
    """By how many rows the flags must move to lie on clear jumps: -1, 0 or 1."""
    rows = np.flatnonzero(flag[1:-1]) + 1
    if not len(rows):
        return 0
    surprise = np.linalg.norm(misses, axis=1)
    usual = {shift: np.median(surprise[rows + shift]) for shift in (0, -1, 1)}
    best = max(usual, key=usual.__getitem__)
    return best if usual[best] > _CLEAR * max(usual[0], np.percentile(surprise, 90)) else 0


def _leaps(states: Array, misses: Array, note: Callable[[str], None]) -> Array:
    """Steps in which most of the state leaps, over halfway back to the first row."""
    lively = np.percentile(misses, 90, axis=0) + 1e-2
    leaps = (misses > _LEAP * lively).mean(1) > 0.5
    distance = np.linalg.norm((states - states[0]) / states.std(0), axis=1)
    resets: Array = leaps & (distance[1:] < distance[:-1] / 2)
    if leaps.any() and not resets.any():
        note(
            f"the state jumps {leaps.sum()} times, first after row {leaps.argmax()}, with no flag: not split"
        )
    return resets


def _resets(states: Array, actions: Array, kinds: list[Array]) -> Array | None:
    """The marked steps that show as resets, and unmarked ones that look the same. None if no reset shows."""
    marked: Array = np.any(kinds, 0)
    if not marked.any() or (misses := _misses(states, actions, marked)) is None:
        return None
    surprise = np.linalg.norm(misses, axis=1)
    lively, wild = np.percentile(surprise[~marked], (90, 99))
    jumps = [surprise[kind & (surprise > _CLEAR * lively)] for kind in kinds]
    usual = [np.median(jump) for jump, kind in zip(jumps, kinds, strict=True) if len(jump) > kind.sum() / 5]
    if not usual:
        return None
    resets: Array = marked & (surprise > min(min(usual) / 2, 3 * wild))
    as_large = surprise > max(min(usual) / 2, _CLEAR * lively)
    while True:  # Each start that is found says more about what starts are like.
        starts = states[np.r_[True, resets]]
        oddness = np.sqrt((((states - starts.mean(0)) / (starts.std(0) + 0.05 * states.std(0))) ** 2).mean(1))
        before, after = oddness[:-1], oddness[1:]
        # A flag needs less evidence to be believed than an unmarked step does.
        returns = np.where(
            marked, before > 1.5 * after, (before > _CLEAR * _LIKE_A_START) & (surprise > lively)
        )
        found = ~resets & (after < _LIKE_A_START) & (as_large | returns)
        resets |= found
        if found.sum() <= resets.sum() / 20:
            return resets
