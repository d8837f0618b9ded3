"""Find a task's observation keys in another tool's flat observation."""

from itertools import permutations

import numpy as np

from pipeline.common.arrays import Array, Obs

_MOST_ORDERED_KEYS = 4


def columns_of_keys(rows: Array, task_starts: Obs) -> dict[str, slice] | None:
    """Where each of the task's keys lies in a flat observation: the order under which it starts as they do.

    A key that repeats part of another, as Fetch's `achieved_goal` does, may be absent.
    """
    starts = {key: values.reshape(len(values), -1) for key, values in task_starts.items()}
    copies = {
        key: (other, offset)
        for key, other in permutations(starts, 2)
        for offset in range(starts[other].shape[1] - starts[key].shape[1] + 1)
        if starts[key].std(0).any()
        and np.array_equal(starts[other][:, offset : offset + starts[key].shape[1]], starts[key])
    }
    layouts = []
    for present in (list(starts), [key for key in starts if key not in copies]):
        if sum(starts[key].shape[1] for key in present) != rows.shape[1]:
            continue
        for order in permutations(present) if len(present) <= _MOST_ORDERED_KEYS else [tuple(present)]:
            firsts = dict(
                zip(order, np.cumsum([0, *(starts[key].shape[1] for key in order)]).tolist(), strict=False)
            )
            firsts |= {
                key: firsts[other] + offset for key, (other, offset) in copies.items() if key not in firsts
            }
            layouts.append({key: slice(first, first + starts[key].shape[1]) for key, first in firsts.items()})

    def misfit(columns: dict[str, slice]) -> float:
        read = {key: rows[:, span].astype(float) for key, span in columns.items()}
        unequal = sum(
            not np.allclose(read[other][:, offset : offset + read[key].shape[1]], read[key])
            for key, (other, offset) in copies.items()
        )
        return 100 * unequal + sum(np.log1p(oddness(read[key][:1], starts[key])).sum() for key in read)

    return min(layouts, key=misfit, default=None)


def oddness(rows: Array, usual: Array) -> Array:
    """How many standard deviations each number lies from the usual rows' mean."""
    deviations: Array = np.abs(rows - usual.mean(0)) / (usual.std(0) + 1e-2)
    return deviations
