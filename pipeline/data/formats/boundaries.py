"""Where episodes end in one long table of steps. Flags are often wrong, so the states are asked too."""

from collections.abc import Callable

import numpy as np

from pipeline.common.arrays import Array

_FITTED_STEPS, _LEAST_STEPS = 20_000, 10
_CLEAR = 4  # A reset is this many times as surprising as a lively step.
_LEAP = 8  # With no flag to suggest one, most of the state must move this many times as far as it then does.


def episode_ends(
    states: Array, actions: Array, flags: dict[str, Array], breaks: Array, note: Callable[[str], None]
) -> Array:
    """For each row but the last, whether an episode ends with it.

    `breaks` are the rows that certainly end one. A flag that is one row off is moved, in place.
    """
    flagged: Array = np.any([np.zeros_like(breaks), *flags.values()], 0)
    if not (states % 1).any():  # Among discrete states, a reset can look like any step.
        ends: Array = flagged | breaks
        return ends
    resets, others = _leaps(states, flagged | breaks)
    for name, flag in flags.items():
        if moved := _move_onto(flag, resets):
            note(f"{name} fires {moved} times one row away from a jump in the state: moved there")
    flagged = np.any([np.zeros_like(breaks), *flags.values()], 0)
    shown = _shown_resets(states, actions, [*flags.values(), breaks | resets])
    if shown is None:  # Flags are then believed, unless breaks show which of them are true.
        shown = flagged & ~(flagged & breaks).any()
    ends = shown | breaks | resets
    for name, flag in flags.items():
        if inside := int((flag & ~ends).sum()):
            note(f"{name} fires {inside} times inside an episode, where the state goes on: ignored")
    if unflagged := int((ends & ~flagged).sum()):
        note(f"{unflagged} episodes end with no flag, where the state jumps")
    if others.any():
        note(
            f"the state jumps {others.sum()} times with no flag, first after row {others.argmax()}, "
            "but not back to a start: no episode is ended there"
        )
    return ends


def _leaps(states: Array, known: Array) -> tuple[Array, Array]:
    """Unmarked steps in which most of the state leaps: those back toward the known starts, and the rest."""
    resets = np.zeros_like(known)
    spread = states.std(0)
    scaled = states[:, spread > 1e-6] / spread[spread > 1e-6]
    if (~known).sum() < 3 * _LEAST_STEPS or not scaled.size:
        return resets, resets
    # A low median, so that one wrapping angle or one closing gripper is no leap.
    moves = np.quantile(np.abs(np.diff(scaled, axis=0)), 0.5, axis=1, method="lower")
    leaps = ~known & (moves > max(_LEAP * np.percentile(moves[~known], 90), 0.5))
    for start in (scaled[0], np.median(scaled[np.r_[True, known]], 0)):  # The flags may all be misplaced.
        before, after = (np.linalg.norm(rows[leaps] - start, axis=1) for rows in (scaled[:-1], scaled[1:]))
        resets[leaps] |= after < before / 2
    return resets, leaps & ~resets


def _move_onto(flag: Array, resets: Array) -> int:
    moved = 0
    for row in np.flatnonzero(resets):
        for beside in (row + 1, row - 1):
            if 0 <= beside < len(flag) and flag[beside] and not flag[row]:
                flag[beside], flag[row], moved = False, True, moved + 1
    return moved


def _shown_resets(states: Array, actions: Array, kinds: list[Array]) -> Array | None:
    """The marked steps whose next state a linear model misses by far. None if no reset shows."""
    marked: Array = np.any(kinds, 0)
    ordinary = np.flatnonzero(~marked)
    if len(ordinary) < _LEAST_STEPS * (states.shape[1] + actions.shape[1]):
        return None
    ordinary = ordinary[:: len(ordinary) // _FITTED_STEPS + 1]
    rows = np.r_[ordinary, np.flatnonzero(marked)]
    given = np.c_[states[rows], actions[rows], np.ones(len(rows))]
    fit = np.linalg.lstsq(given[: len(ordinary)], states[ordinary + 1])[0]
    errors = states[rows + 1] - given @ fit
    scale = errors[: len(ordinary)].std(0) + 1e-3 * states[rows].std(0) + 1e-9
    surprise = np.zeros(len(marked))
    surprise[rows] = np.linalg.norm(errors / scale, axis=1)
    lively, wild = np.percentile(surprise[ordinary], (90, 99))
    jumps = [surprise[kind & (surprise > _CLEAR * lively)] for kind in kinds]
    usual = [np.median(jump) for jump, kind in zip(jumps, kinds, strict=True) if len(jump) > kind.sum() / 5]
    return marked & (surprise > min(min(usual) / 2, 3 * wild)) if usual else None
