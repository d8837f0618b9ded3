"""The one TD target and the one discounted scan, and what is built on them."""

from typing import Any

import numpy as np

from pipeline.common.arrays import Array


def td_target(reward: Any, discount: Any, next_value: Any) -> Any:
    """For numbers, arrays or tensors. The discount is 0 where the episode terminated."""
    return reward + discount * next_value


def discounted_scan(values: Array, discounts: Array) -> Array:
    """Along the first axis: sums[t] = values[t] + discounts[t] * sums[t + 1]."""
    sums = np.array(values, float)
    for step in reversed(range(len(sums) - 1)):
        sums[step] = td_target(sums[step], discounts[step], sums[step + 1])
    return sums


def advantages(errors: Array, ended: Array, discount: float, trace: float) -> Array:
    """Generalised advantage estimates from TD errors, in time order (Schulman et al., 2016).

    A `trace` of 0 leaves the one-step error. At 1 it is the return up to the end of the episode or of the
    array, with the critic's value standing in for the rest, minus the critic's value now.
    """
    return discounted_scan(errors, discount * trace * ~ended)


def n_step_fold(
    rewards: Array, lengths: Array, terminated: Array, discount: float, bonuses: Array | None = None
) -> tuple[Array, Array]:
    """Return (R, d) such that a window's TD target is R + d * Q(the state after the window).

    `rewards` is (windows, n), of which the first `lengths` count. A terminal state is absorbing (Kostrikov
    et al., 2019): its reward r goes on for ever, which is worth r / (1 - discount). Otherwise a positive
    learned reward would teach the policy to stay alive. `bonuses` are added, and end with the episode.
    """
    offsets = np.arange(rewards.shape[1])
    weights = np.where(offsets < lengths[:, None], discount**offsets, 0)
    onward = discount**lengths
    last = rewards[np.arange(len(rewards)), lengths - 1]
    per_step = rewards if bonuses is None else rewards + bonuses
    total = (weights * per_step).sum(1) + terminated * onward * last / (1 - discount)
    return total.astype(np.float32), (onward * ~terminated).astype(np.float32)
