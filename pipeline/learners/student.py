"""Fit a student to all the steps that a teacher has labelled so far."""

from collections.abc import Sequence
from math import prod

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from pipeline.common.arrays import Array
from pipeline.data.episode import Episode
from pipeline.data.spaces import Spaces
from pipeline.nets.optim import adamw, minimise
from pipeline.nets.state import Stateful
from pipeline.nets.student import Student

_MOST_BYTES = 2**31  # Of steps. Past that, new ones replace the oldest.
_QUADRATIC_WITHIN = 0.1  # Of a full action. Larger errors count linearly, as a teacher can be erratic.


class StudentLearner(Stateful):
    """Its steps are not checkpointed: they are far larger than what it takes to make them again."""

    checkpointed = "student", "_optimiser"

    def __init__(self, student: Student, spaces: Spaces, most_steps: int, batch_size: int, lr: float) -> None:
        self.student, self._spaces, self._batch_size = student, spaces, batch_size
        self._optimiser = adamw(student.parameters(), lr, weight_decay=0.01)
        widths = spaces.obs_size, student.memory_size, spaces.unit_size
        shapes = [(*camera.small_shape[1:], camera.small_shape[0]) for camera in student.cameras]
        capacity = min(most_steps, _MOST_BYTES // (4 * sum(widths) + sum(map(prod, shapes))))
        self._columns = [
            *(torch.empty(capacity, width, device=student.device) for width in widths),
            *(torch.empty(capacity, *shape, dtype=torch.uint8, device=student.device) for shape in shapes),
        ]
        self._capacity, self._added = capacity, 0

    @torch.no_grad()
    def add(self, episodes: Sequence[Episode], labels: Sequence[Array]) -> None:
        """Each episode has labels for its first steps."""
        spaces, device = self._spaces, self.student.device
        readings = [spaces.flatten(episode.obs)[:-1] for episode in episodes]
        taken = [
            spaces.to_unit(episode.actions, flat) for episode, flat in zip(episodes, readings, strict=True)
        ]
        memories = self._memories(readings, taken)
        for episode, flat, memory, wanted in zip(episodes, readings, memories, labels, strict=True):
            steps = len(wanted)
            images = [
                camera.shrink(torch.from_numpy(episode.obs[key])).permute(0, 2, 3, 1)
                for key, camera in zip(spaces.images, self.student.cameras, strict=True)
            ]
            values = flat, memory, spaces.to_unit(wanted, flat[:steps]), *images
            rows = (self._added + np.arange(steps)) % self._capacity
            for column, each in zip(self._columns, values, strict=True):
                column[rows] = torch.as_tensor(each[:steps], device=device)
            self._added += steps

    def update(self, lr_scale: float) -> float:
        rows = torch.randint(min(self._added, self._capacity), (self._batch_size,)).to(self.student.device)
        numbers, memory, wanted, *images = (column.index_select(0, rows) for column in self._columns)
        small = [each.permute(0, 3, 1, 2) for each in images]
        loss = _loss(self.student.head(self.student.features(numbers, small, memory)), wanted)
        minimise(self._optimiser, loss, lr_scale)
        return float(loss.detach())

    def _memories(self, readings: list[Array], taken: list[Array]) -> Tensor:
        """(episodes, steps, memory size): what the student would have remembered before each step."""
        numbers, actions = (
            pad_sequence([torch.from_numpy(rows) for rows in each]).to(self.student.device)
            for each in (readings, taken)
        )
        memories = [numbers.new_zeros(len(readings), self.student.memory_size)]
        for step in zip(numbers, actions, strict=True):
            memories.append(self.student.remember(memories[-1], *step))
        return torch.stack(memories, 1)


def _loss(outputs: Tensor, wanted: Tensor) -> Tensor:
    """Actions are clipped, so it is no error to go past a bound at which the label lies."""
    past = (outputs * wanted > 1) & (wanted.abs() > 0.99)
    return functional.smooth_l1_loss(torch.where(past, wanted, outputs), wanted, beta=_QUADRATIC_WITHIN)
