"""Statistics of more rows than memory holds."""

import numpy as np

from pipeline.common.arrays import Array

_PERCENTILES = 1, 10, 50, 90, 99
_SAMPLED_NUMBERS, _LEAST_SAMPLED_ROWS = 2**18, 1000


class RunningStatistics:
    """For each column. The quantiles come from a uniform sample of the rows, and the rest is exact."""

    def __init__(self, width: int) -> None:
        self._count, self._mean, self._squares = 0, np.zeros(width), np.zeros(width)
        self._least, self._most = np.full(width, np.inf), np.full(width, -np.inf)
        self._sample = np.empty((max(_SAMPLED_NUMBERS // width, _LEAST_SAMPLED_ROWS), width))
        self._rng = np.random.default_rng(0)

    def add(self, rows: Array) -> None:
        rows = rows.reshape(len(rows), -1).astype(float)
        before, self._count = self._count, self._count + len(rows)
        # Chan's update, which stays exact for numbers that lie far from 0.
        shift = rows.mean(0) - self._mean
        self._mean += shift * len(rows) / self._count
        self._squares += len(rows) * (rows.var(0) + shift**2 * before / self._count)
        self._least, self._most = np.minimum(self._least, rows.min(0)), np.maximum(self._most, rows.max(0))
        # Reservoir sampling: once the sample is full, row n takes a random place among n.
        numbers, room = np.arange(before, self._count), len(self._sample)
        places = np.where(numbers < room, numbers, self._rng.integers(numbers + 1))
        self._sample[places[places < room]] = rows[places < room]

    def summary(self) -> dict[str, Array]:
        quantiles = np.percentile(self._sample[: self._count], _PERCENTILES, 0)
        spread = np.sqrt(self._squares / self._count)
        return {"min": self._least, "max": self._most, "mean": self._mean, "std": spread} | {
            f"q{percent:02}": row for percent, row in zip(_PERCENTILES, quantiles, strict=True)
        }
