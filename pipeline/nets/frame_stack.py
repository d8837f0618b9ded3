"""Frame stacking: the last few observations of each environment, for a policy that reads several."""

import numpy as np

from pipeline.common.arrays import Array
from pipeline.nets.state import Stateful


class FrameStack(Stateful):
    checkpointed = "_rows", "_begun"

    def __init__(self, history: int) -> None:
        self._history = history
        self._rows, self._begun = np.empty((0, 0), np.float32), np.zeros(0, bool)

    def reset(self, row: int | None = None) -> None:
        """An episode begins in this row, or in all."""
        self._begun[slice(None) if row is None else slice(row, row + 1)] = False

    def __call__(self, obs: Array) -> Array:
        """Each row followed by those before it. An episode's first stands in for what came earlier."""
        if self._history > 1:
            self._rows, self._begun = self.peek(obs), np.ones(len(obs), bool)
            return self._rows
        return obs

    def peek(self, obs: Array) -> Array:
        """The same, without remembering `obs`."""
        rows = np.tile(obs, self._history)
        if len(obs) == len(self._begun):
            rows[self._begun, obs.shape[1] :] = self._rows[self._begun, : -obs.shape[1]]
        return rows


def stacked_episode(obs: Array, history: int) -> Array:
    """What a frame stack gives at each of one episode's observations."""
    if history == 1:
        return obs
    stack = FrameStack(history)
    return np.concatenate([stack(row[None]) for row in obs])
