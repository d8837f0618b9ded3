"""The network that a teacher is distilled into. It reads cameras, and can remember its last few steps."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

import torch
from pydantic import Field
from torch import Tensor, nn

from pipeline.data.spaces import Spaces
from pipeline.nets.convolution import ConvNet
from pipeline.nets.encoder import Encoder
from pipeline.nets.mlp import mlp
from pipeline.nets.models import PolicyNet

_PER_CAMERA = 128
_CLIP = 6.0  # Deviations.
_LEAST_SPREAD = 1e-3
_CLOSE_UP = 0.25  # Of a reading's deviation.


@dataclass(frozen=True)
class StudentDesign:
    hidden: Annotated[int, Field(gt=0, le=1024)] = 256
    memory: Annotated[int, Field(ge=0, le=16)] = 0
    """How many earlier steps' readings and actions it is given."""
    kind: Literal["student"] = "student"


class Student(PolicyNet):
    """action = clip(net(readings, their recent changes, recent actions, features of each image)).

    Its memory has a slot for each earlier step, the newest first: a 1, that step's readings and its action.
    Then comes the opening: how far the hand moved in each of the episode's first steps. That shows the delay,
    which later steps hide, as a smooth motion looks the same early or late. All zeros stand for a start.
    """

    mean: Tensor
    spread: Tensor
    end: Tensor
    motion: Tensor

    def __init__(self, spaces: Spaces, design: StudentDesign) -> None:
        size = spaces.obs_size
        super().__init__(Encoder(size), None)
        self.design: StudentDesign = design
        self.reads_images, self._slot = bool(spaces.images), 1 + size + spaces.unit_size
        self._slots_size, opening = design.memory * self._slot, max(design.memory - 1, 0)
        self.memory_size = self._slots_size + opening
        self._hand = columns_of(spaces, "hand_position") if design.memory else slice(0)
        self.cameras = [ConvNet(spaces.obs_shapes[key], False, coarse=True) for key in spaces.images]
        self.convolutions = nn.ModuleList(self.cameras)
        self.summaries = nn.ModuleList(
            nn.Sequential(nn.Linear(camera.output_size, _PER_CAMERA), nn.LayerNorm(_PER_CAMERA))
            for camera in self.cameras
        )
        inputs = 2 * size + self.memory_size + opening + _PER_CAMERA * len(self.cameras)
        self.net = mlp([inputs, design.hidden, design.hidden, spaces.unit_size], "silu")
        for name in ("mean", "spread", "end", "motion"):
            self.register_buffer(name, torch.ones(size))
        self._memory = torch.zeros(0, self.memory_size)

    def fit_scales(self, episodes: Sequence[Tensor]) -> None:
        """To the readings of a teacher's episodes."""
        numbers, changes = torch.cat(list(episodes)), torch.cat([each.diff(dim=0) for each in episodes])
        self.mean.copy_(numbers.mean(0))
        self.spread.copy_(numbers.std(0).clamp(min=_LEAST_SPREAD))
        self.end.copy_(torch.stack([each[-1] for each in episodes]).mean(0))
        self.motion.copy_(changes.std(0).clamp(min=_LEAST_SPREAD))

    def step(self, numbers: Tensor, images: Sequence[Tensor], memory: Tensor) -> tuple[Tensor, Tensor]:
        """Rows of actions in [-1, 1], and the memory for the next step."""
        small = [camera.shrink(each) for camera, each in zip(self.cameras, images, strict=True)]
        actions = self.head(self.features(numbers, small, memory)).clamp(-1, 1)
        return actions, self.remember(memory, numbers, actions)

    def remember(self, memory: Tensor, numbers: Tensor, actions: Tensor) -> Tensor:
        if not self.memory_size:
            return memory
        slots, opening = memory[:, : self._slots_size], memory[:, self._slots_size :]
        filled, step = slots[:, :: self._slot], (numbers - slots[:, 1 : 1 + len(self.mean)])[:, self._hand]
        moved = (step.square().sum(1, keepdim=True) / self.motion[self._hand].square().sum()).sqrt()
        opening = opening + (filled[:, :-1] - filled[:, 1:]) * moved
        newest = torch.ones_like(moved), numbers, actions
        return torch.cat([*newest, slots[:, : self._slots_size - self._slot], opening], 1)

    def features(self, numbers: Tensor, small: Sequence[Tensor], memory: Tensor) -> Tensor:
        # The close-up lies where the teacher ends, since the last millimetres there decide a task.
        parts = [
            ((numbers - self.mean) / self.spread).clamp(-_CLIP, _CLIP),
            2 * torch.tanh((numbers - self.end) / (_CLOSE_UP * self.spread)),
        ]
        later = numbers
        for first in range(0, self._slots_size, self._slot):
            slot = memory[:, first : first + self._slot]
            filled, earlier, action = (
                slot[:, :1],
                slot[:, 1 : 1 + len(self.mean)],
                slot[:, 1 + len(self.mean) :],
            )
            parts += [filled, filled * ((later - earlier) / self.motion).clamp(-_CLIP, _CLIP), 2 * action]
            later = earlier
        if self.design.memory > 1:
            opening = memory[:, self._slots_size :]
            parts += [opening, 4 * opening / (opening.amax(1, keepdim=True) + 0.1)]
        for camera, summary, images in zip(self.cameras, self.summaries, small, strict=True):
            parts.append(summary(camera(images).to(numbers.dtype)))
        return torch.cat(parts, 1)

    def head(self, features: Tensor) -> Tensor:
        """Before they are clipped."""
        actions: Tensor = self.net(features)
        return actions

    def plan(self, obs: Tensor, images: Sequence[Tensor]) -> Tensor:
        if len(self._memory) != len(obs):
            self._memory = obs.new_zeros(len(obs), self.memory_size)
        actions, self._memory = self.step(obs, images, self._memory)
        return actions[:, None]

    def reset(self, row: int | None = None) -> None:
        self._memory[slice(None) if row is None else slice(row, row + 1)] = 0


def columns_of(spaces: Spaces, key: str) -> slice:
    """Where a reading lies in a flattened observation."""
    place = [each for each in spaces.obs_shapes if each not in spaces.images].index(key)
    return slice(sum(spaces.widths[:place]), sum(spaces.widths[: place + 1]))
