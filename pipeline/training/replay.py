"""Stored steps, handed out as batches of folded windows."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pipeline.analysis.milestones import even_over_stages
from pipeline.common.arrays import Array
from pipeline.data.trajectory import Trajectory
from pipeline.learners.returns import n_step_fold
from pipeline.nets.encoder import Encoder
from pipeline.nets.state import Stateful
from pipeline.nets.steps import Batch, Steps

_SCORING_CHUNK = 2048
_LEAST_ERROR = 1e-3
_BATCHES_AT_ONCE = 32  # Drawing and folding cost by the call, not by the row.


class Replay(Stateful):
    """The demos, which stay, followed by a ring of the policy's trajectories.

    Steps are encoded once, and lie on the encoder's device. `shaping` weighs a potential-based term
    (Ng, Harada and Russell, 1999) whose potential is the value of staying in a state. The critics
    then learn only what moving adds.
    """

    checkpointed = (
        *("_rewards", "_rewards_before", "_bonuses", "_steps_left", "_terminated", "_weights", "_errors"),
        *("_largest_error", "_frames", "_episode_of", "_episodes_added", "_next_row", "_filled"),
    )

    def __init__(
        self,
        encoder: Encoder,
        action_size: int,
        demos: list[Trajectory],
        capacity: int,
        score: Callable[[Steps], Tensor],
        shaping: float = 0.0,
        bonus: Callable[[Steps], Tensor] = lambda steps: steps.extrinsic,
    ) -> None:
        self._encoder, self._score, self._shaping, self._bonus = encoder, score, shaping, bonus
        self._ring_start = sum(map(len, demos))
        rows = self._ring_start + capacity
        features, obs = (rows, encoder.feature_size), (rows, encoder.obs_size)
        shapes = features, (rows, action_size), features, obs, obs, (rows,)
        self._steps = Steps(*(torch.zeros(shape, device=encoder.device) for shape in shapes))
        self._rewards, self._rewards_before, self._bonuses = np.zeros((3, rows), np.float32)
        self._steps_left = np.zeros(rows, int)
        self._terminated = np.zeros(rows, bool)
        self._weights = np.zeros(rows)
        self._errors, self._largest_error = np.zeros(rows), _LEAST_ERROR
        # Each trajectory's images are kept once, under its number.
        self._frames: dict[int, tuple[Array, ...]] = {}
        self._episode_of, self._episodes_added = np.zeros(rows, int), 0
        self._next_row = self._filled = 0
        for demo in demos:
            self.add(demo)

    def __len__(self) -> int:
        """The policy's steps only."""
        return self._filled - self._ring_start

    @property
    def mean_reward(self) -> float:
        """Of the policy's steps."""
        return float(self._rewards[self._ring_start : self._filled].mean())

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"steps": self._steps}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        super().load_state_dict(state)
        self._steps = Steps(*state["steps"])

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
        self._weights[rows], self._errors[rows] = weights, self._largest_error
        if trajectory.images:
            self._episodes_added += 1
            replaced, self._episode_of[rows] = np.unique(self._episode_of[rows]), self._episodes_added
            self._frames[self._episodes_added] = trajectory.images
            for episode in replaced.tolist():
                if not (self._episode_of[rows.stop : rows.stop + 1] == episode).any():
                    self._frames.pop(episode, None)
        self._next_row, self._filled = rows.stop, max(rows.stop, self._filled)

    def rescore(self) -> None:
        """Call when the reward has changed."""
        for start in range(0, self._filled, _SCORING_CHUNK):
            self._score_rows(slice(start, min(start + _SCORING_CHUNK, self._filled)))

    def prioritise(self, rows: Array, errors: Tensor) -> None:
        self._errors[rows] = sizes = errors.abs().cpu().numpy() + _LEAST_ERROR
        self._largest_error = max(0.999 * self._largest_error, float(sizes.max()))

    def batches(
        self,
        size: int,
        demo_share: float,
        n_step: int,
        discount: float,
        rng: np.random.Generator,
        priority: float = 0.0,
        correction: float = 1.0,
    ) -> Iterator[Batch]:
        """Endless, and valid until the next `add` or `rescore`. No window crosses the end of an episode.

        With a `priority`, steps are drawn by their last TD error to that power (Schaul et al., 2016), and
        the batch's weights undo the share `correction` of the bias.
        """
        from_demos = round(size * demo_share) if self._ring_start else 0
        ring = slice(self._ring_start, self._filled)
        features, actions, next_features, *_ = self._steps
        chances = self._weights[ring]
        if self._encoder.stages > 1:
            chances = even_over_stages(chances, features[ring, 0].long().cpu().numpy())
        cumulative = chances.cumsum()
        while True:
            if priority:
                cumulative = (chances * self._errors[ring] ** priority).cumsum()
            demo_rows = rng.integers(self._ring_start or 1, size=(_BATCHES_AT_ONCE, from_demos))
            draws = np.sort(rng.random((_BATCHES_AT_ONCE, size - from_demos))) * cumulative[-1]
            first = np.c_[demo_rows, self._ring_start + cumulative.searchsorted(draws)].ravel()
            length = np.minimum(self._steps_left[first], n_step)
            last = first + length - 1
            window = first[:, None] + np.arange(n_step)
            rewards, bonuses = (column.take(window, mode="clip") for column in (self._rewards, self._bonuses))
            total, discounts = n_step_fold(rewards, length, self._terminated[last], discount, bonuses)
            rise = discounts * self._rewards[last] - self._rewards_before[first]
            total += self._shaping / (1 - discount) * rise
            columns = (
                torch.as_tensor(column, device=features.device).view(-1, size)
                for column in (first, last, total, discounts)
            )
            errors = np.where(first < self._ring_start, self._errors[first].mean(), self._errors[first])
            for index, (starts, ends, reward, onward) in enumerate(zip(*columns, strict=True)):
                batch = Batch(
                    features.index_select(0, starts),
                    actions.index_select(0, starts),
                    reward,
                    onward,
                    next_features.index_select(0, ends),
                )
                drawn = slice(index * size, (index + 1) * size)
                if self._frames:
                    batch = batch._replace(
                        images=self._images(first[drawn], 0), next_images=self._images(last[drawn], 1)
                    )
                if priority:
                    weights = reward.new_tensor(errors[drawn] ** (-priority * correction))
                    batch = batch._replace(weights=weights / weights.mean(), rows=first[drawn])
                yield batch

    def _images(self, rows: Array, ahead: int) -> tuple[Tensor, ...]:
        """Before these steps, or with `ahead` of 1 after them."""
        places = zip(
            self._episode_of[rows].tolist(), (ahead - 1 - self._steps_left[rows]).tolist(), strict=True
        )
        by_row = [[camera[from_end] for camera in self._frames[episode]] for episode, from_end in places]
        device = self._encoder.device
        return tuple(torch.as_tensor(np.stack(camera), device=device) for camera in zip(*by_row, strict=True))

    @torch.no_grad()
    def _score_rows(self, rows: slice) -> None:
        steps = Steps(*(column[rows] for column in self._steps)).present(self._encoder)
        self._rewards[rows] = self._score(steps).cpu().numpy()
        self._bonuses[rows] = self._bonus(steps).cpu().numpy()
        if self._shaping:
            self._rewards_before[rows] = self._score(steps.standing_still()).cpu().numpy()
