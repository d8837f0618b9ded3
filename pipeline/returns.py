"""Folding windows of rewards into TD targets."""

import numpy as np

from pipeline.arrays import Array


def n_step_fold(rewards: Array, lengths: Array, terminated: Array, discount: float) -> tuple[Array, Array]:
    """Return (R, d) such that a window's TD target is R + d * Q(the state after the window).

    `rewards` is (windows, n), of which the first `lengths` count. A terminal state absorbs: it
    earns its reward for ever. Otherwise a positive reward alone would teach the policy to stay alive.
    """
    offsets = np.arange(rewards.shape[1])
    weights = np.where(offsets < lengths[:, None], discount**offsets, 0)
    onward = discount**lengths
    last = rewards[np.arange(len(rewards)), lengths - 1]
    total = (weights * rewards).sum(1) + terminated * onward * last / (1 - discount)
    return total.astype(np.float32), (onward * ~terminated).astype(np.float32)
