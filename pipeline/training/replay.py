"""Stored steps, handed out as batches of folded windows."""

from collections.abc import Callable, Iterator

import numpy as np
import torch
from torch import Tensor

from pipeline.arrays import Array
from pipeline.data.trajectory import Trajectory
from pipeline.nets.encoder import Encoder
from pipeline.nets.steps import Batch, Steps
from pipeline.returns import n_step_fold

_SCORING_CHUNK = 2048
_BATCHES_AT_ONCE = 32  # Drawing and folding cost by the call, not by the row.


class Replay:
    """The demos, which stay, followed by a ring of the policy's trajectories.

    Steps are encoded once, and lie on the encoder's device. `shaping` weighs a potential-based term
    (Ng, Harada and Russell, 1999) whose potential is what staying in a state would earn. The critics
    then learn only what moving adds.
    """

    def __init__(
        self,
        encoder: Encoder,
        action_size: int,
        demos: list[Trajectory],
        capacity: int,
        score: Callable[[Steps], Tensor],
        shaping: float = 0.0,
    ) -> None:
        self._encoder, self._score, self._shaping = encoder, score, shaping
        self._ring_start = sum(map(len, demos))
        rows = self._ring_start + capacity
        sizes = encoder.feature_size, action_size, encoder.feature_size, *[len(encoder.mean)] * 2
        self._steps = Steps(*(encoder.mean.new_empty(rows, size) for size in sizes))
        self._rewards, self._rewards_before = np.zeros((2, rows), np.float32)
        self._steps_left = np.zeros(rows, int)
        self._terminated = np.zeros(rows, bool)
        self._weights = np.zeros(rows)
        self._next_row = self._filled = 0
        for demo in demos:
            self.add(demo)

    def __len__(self) -> int:
        """The policy's steps only."""
        return self._filled - self._ring_start

    def add(self, trajectory: Trajectory, weights: Array | float = 1.0) -> None:
        """Each step is drawn in proportion to its weight."""
        count = len(trajectory)
        if self._next_row + count > len(self._rewards):  # No trajectory wraps, so no window does.
            self._next_row = self._ring_start
        rows = slice(self._next_row, self._next_row + count)
        for column, values in zip(self._steps, Steps.of(trajectory, self._encoder), strict=True):
            column[rows] = values
        self._score_rows(rows)
        self._steps_left[rows] = np.arange(count, 0, -1)
        self._terminated[rows] = trajectory.terminated & (self._steps_left[rows] == 1)
        self._weights[rows] = weights
        self._next_row, self._filled = rows.stop, max(rows.stop, self._filled)

    def rescore(self) -> None:
        """Call when the reward has changed."""
        for start in range(0, self._filled, _SCORING_CHUNK):
            self._score_rows(slice(start, min(start + _SCORING_CHUNK, self._filled)))

    def batches(
        self, size: int, demo_share: float, n_step: int, discount: float, rng: np.random.Generator
    ) -> Iterator[Batch]:
        """Endless, and valid until the next `add` or `rescore`. No window crosses the end of an episode."""
        from_demos = round(size * demo_share) if self._ring_start else 0
        cumulative = self._weights[self._ring_start : self._filled].cumsum()
        features, actions, next_features, *_ = self._steps
        while True:
            demo_rows = rng.integers(self._ring_start or 1, size=(_BATCHES_AT_ONCE, from_demos))
            draws = np.sort(rng.random((_BATCHES_AT_ONCE, size - from_demos))) * cumulative[-1]
            first = np.c_[demo_rows, self._ring_start + cumulative.searchsorted(draws)].ravel()
            length = np.minimum(self._steps_left[first], n_step)
            last = first + length - 1
            rewards = self._rewards.take(first[:, None] + np.arange(n_step), mode="clip")
            total, discounts = n_step_fold(rewards, length, self._terminated[last], discount)
            rise = discounts * self._rewards[last] - self._rewards_before[first]
            total += self._shaping / (1 - discount) * rise
            columns = (
                torch.as_tensor(column, device=features.device).view(-1, size)
                for column in (first, last, total, discounts)
            )
            for starts, ends, reward, onward in zip(*columns, strict=True):
                yield Batch(
                    features.index_select(0, starts),
                    actions.index_select(0, starts),
                    reward,
                    onward,
                    next_features.index_select(0, ends),
                )

    @torch.no_grad()
    def _score_rows(self, rows: slice) -> None:
        steps = Steps(*(column[rows] for column in self._steps)).present()
        self._rewards[rows] = self._score(steps).cpu().numpy()
        if self._shaping:
            self._rewards_before[rows] = self._score(steps.standing_still()).cpu().numpy()
