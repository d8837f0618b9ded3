"""A ring of rows to draw batches from."""

from collections.abc import Iterator, Mapping
from typing import Any

import torch
from torch import Tensor

from pipeline.nets.state import Stateful


class Pool(Stateful):
    checkpointed = "_rows", "_added"

    def __init__(self, capacity: int) -> None:
        self._capacity, self._rows, self._added = capacity, torch.empty(0), 0

    @classmethod
    def of(cls, parts: list[Tensor]) -> "Pool":
        pool = cls(sum(map(len, parts)))
        pool.add(torch.cat(parts))
        return pool

    def __len__(self) -> int:
        return min(self._added, self._capacity)

    def add(self, rows: Tensor) -> None:
        rows = rows[-self._capacity :]
        if len(self._rows) < (needed := min(self._added + len(rows), self._capacity)):
            grown = rows.new_zeros(min(needed * 3 // 2, self._capacity), *rows.shape[1:])
            if self._added:
                grown[: len(self._rows)] = self._rows
            self._rows = grown
        self._rows[torch.arange(self._added, self._added + len(rows)) % self._capacity] = rows
        self._added += len(rows)

    def sample(self, count: int) -> Tensor:
        return self._rows.index_select(0, torch.randint(len(self), (count,), device=self._rows.device))


class StagePools:
    """A pool for each stage. With several, a row's first number says which it belongs to."""

    def __init__(self, stages: int, capacity: int) -> None:
        self._pools = [Pool(capacity) for _ in range(stages)]

    def __iter__(self) -> Iterator[Pool]:
        return iter(self._pools)

    def add(self, rows: Tensor) -> None:
        for stage, pool in enumerate(self._pools):
            if len(own := rows[rows[:, 0] == stage] if len(self._pools) > 1 else rows):
                pool.add(own)

    def state_dict(self) -> dict[str, Any]:
        return {str(stage): pool.state_dict() for stage, pool in enumerate(self._pools)}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        for stage, pool in enumerate(self._pools):
            pool.load_state_dict(state[str(stage)])
