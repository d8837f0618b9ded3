"""Stored steps, handed out as short windows."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pipeline.arrays import Array
from pipeline.data.trajectory import Trajectory

_SCORING_CHUNK = 4096


class Windows(NamedTuple):
    """Runs of up to n steps, none of which crosses the end of an episode."""

    obs: Array
    action: Array
    rewards: Array
    """(windows, n); only the first `length` count."""
    length: Array
    next_obs: Array
    """After the window's last step."""
    terminated: Array


class Replay:
    """A ring of whole trajectories. Rewards are whatever `rescore` last made them."""

    def __init__(self, capacity: int, obs_size: int, action_size: int) -> None:
        self._obs = np.zeros((capacity, obs_size), np.float32)
        self._next_obs = np.zeros((capacity, obs_size), np.float32)
        self._actions = np.zeros((capacity, action_size), np.float32)
        self._rewards = np.zeros(capacity, np.float32)
        self._steps_left = np.zeros(capacity, int)
        self._terminated = np.zeros(capacity, bool)
        self._weights = np.zeros(capacity)
        self._cumulative_weights: Array | None = None
        self._capacity = capacity
        self._added = 0

    def __len__(self) -> int:
        return min(self._added, self._capacity)

    def add(self, trajectory: Trajectory, weights: Array | float = 1.0) -> None:
        """Each step is sampled in proportion to its weight."""
        count = len(trajectory)
        rows = (self._added + np.arange(count)) % self._capacity
        self._obs[rows], self._next_obs[rows] = trajectory.obs[:-1], trajectory.obs[1:]
        self._actions[rows] = trajectory.actions
        self._steps_left[rows] = np.arange(count, 0, -1)
        self._terminated[rows] = trajectory.terminated & (self._steps_left[rows] == 1)
        self._weights[rows], self._cumulative_weights = weights, None
        self._added += count

    def rescore(self, score: Callable[[Array], Array]) -> None:
        """Give each step the score of the state that it led to."""
        for start in range(0, len(self), _SCORING_CHUNK):
            rows = slice(start, start + _SCORING_CHUNK)
            self._rewards[rows] = score(self._next_obs[rows])

    def sample(self, count: int, n_step: int, rng: np.random.Generator) -> Windows:
        if self._cumulative_weights is None:
            self._cumulative_weights = self._weights[: len(self)].cumsum()
        first = self._cumulative_weights.searchsorted(rng.random(count) * self._cumulative_weights[-1])
        length = np.minimum(self._steps_left[first], n_step)
        last = (first + length - 1) % self._capacity
        rewards = self._rewards[(first[:, None] + np.arange(n_step)) % self._capacity]
        return Windows(
            self._obs[first],
            self._actions[first],
            rewards,
            length,
            self._next_obs[last],
            self._terminated[last],
        )
