"""Train the vision encoder on the demos alone, with labels that hindsight gives.

Actions are noisy labels. Where the arm stood when the demonstrator worked the gripper is a far cleaner one,
and says where the object was. So the encoder learns how far each observed number is from that landmark.
It also learns the action and the progress, for what no landmark tells.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import prod
from typing import Annotated, Any

import numpy as np
import torch
from pydantic import Field, PositiveFloat
from torch import Tensor
from torch.nn import functional

from pipeline.analysis.controls import switches
from pipeline.common.arrays import Array
from pipeline.common.settings import StepCount, Width
from pipeline.data.episode import Episode
from pipeline.data.frames import blocks
from pipeline.data.spaces import Spaces
from pipeline.data.trajectory import Trajectory
from pipeline.nets.convolution import randomly_shifted
from pipeline.nets.optim import adamw, minimise
from pipeline.nets.state import Stateful
from pipeline.nets.vision import VisionEncoder

_POOL_BYTES = 2**28  # Of shrunk images. From a larger file, a new sample is drawn now and then.
_REDRAW_UPDATES = 500
_HELD_OUT_SHARE, _TESTED_ROWS = 0.12, 2048
_FINE = 0.3  # Of a landmark's deviation over the demos. Further away, errors count relatively.
_HINT_WEIGHT, _LEAST_SPREAD = 0.1, 0.01
_SELECTED_AT = 0.6  # Of the training.
# Shares of a label's variance.
_MOST_ERROR, _MOST_MEMORISED = 0.25, 0.1


@dataclass(frozen=True)
class VisionSettings:
    """conf/cloning/default.yaml explains each."""

    updates: StepCount
    batch_size: Width
    lr: PositiveFloat
    shift: Annotated[int, Field(ge=0, le=16)]
    caution: PositiveFloat


class VisionTraining(Stateful):
    """Some demos are held out at first, to tell the learned from the memorised."""

    checkpointed = "encoder", "_optimiser", "_updates", "_weights", "_held_out", "_rows"

    def __init__(
        self, episodes: Sequence[Episode], spaces: Spaces, settings: VisionSettings, device: str
    ) -> None:
        self._episodes, self._keys, self._settings = episodes, spaces.images, settings
        demos = [Trajectory.of(episode, spaces) for episode in episodes]
        landmarks = _landmarks(demos)
        self._landmark_size = landmarks.shape[1]
        state = np.concatenate([demo.obs[:-1] for demo in demos])
        lengths = [len(demo) for demo in demos]
        hints = np.concatenate([np.c_[demo.actions, np.linspace(-1, 1, len(demo))] for demo in demos])
        offsets = np.repeat(landmarks, lengths, 0) - np.tile(
            state, self._landmark_size // max(spaces.obs_size, 1)
        )
        labels = np.c_[offsets, hints].astype(np.float32)
        scale = np.maximum(np.r_[_FINE * landmarks.std(0), np.ones(hints.shape[1])], 1e-3)
        # What a guess that needs no image would miss by.
        self._variance = torch.tensor(np.r_[landmarks.var(0), hints.var(0)] + 1e-8, device=device)
        self.encoder = VisionEncoder(spaces, labels.shape[1]).to(device)
        for name, values in (
            ("mean", state.mean(0)),
            ("spread", state.std(0).clip(_LEAST_SPREAD)),
            ("scale", scale),
        ):
            getattr(self.encoder, name).copy_(torch.from_numpy(values))
        self._state, self._labels = (torch.from_numpy(rows).to(device) for rows in (state, labels))
        self._outputs = torch.arange(labels.shape[1], device=device)
        self._weights = torch.where(self._outputs < self._landmark_size, 1.0, _HINT_WEIGHT)
        self._episode_of = np.repeat(np.arange(len(demos)), lengths)
        self._step_of = np.concatenate([np.arange(length) for length in lengths])
        held_out = np.linspace(0, len(demos) - 1, round(_HELD_OUT_SHARE * len(demos))).round()
        self._held_out = np.isin(self._episode_of, held_out)
        self._optimiser = adamw(self.encoder.parameters(), settings.lr, weight_decay=0.05)
        self._capacity = _POOL_BYTES // sum(prod(camera.small_shape) for camera in self.encoder.cameras)
        self._updates = 0
        self._rows: Tensor
        self._pools: list[Tensor]
        self._fill_pool()

    def update(self, progress: float) -> float:
        self._updates += 1
        if progress >= _SELECTED_AT:
            self._select()
        if self._updates % _REDRAW_UPDATES == 0 and len(self._state) > self._capacity:
            self._fill_pool()
        drawn = torch.randint(len(self._rows), (self._settings.batch_size,))
        rows = self._rows[drawn]
        small = [randomly_shifted(pool[drawn], self._settings.shift) for pool in self._pools]
        outputs = self.encoder.train().compressed(self._state[rows], small)
        wanted = (self._labels[rows] / self.encoder.scale).asinh()
        loss = (self._weights * functional.smooth_l1_loss(outputs, wanted, reduction="none", beta=0.2)).mean()
        minimise(self._optimiser, loss, min(20 * progress + 0.05, 1 - progress))
        self.encoder.eval()
        return float(loss.detach())

    def _select(self) -> None:
        """From here on, train on all demos, and only the outputs that hold on unseen ones."""
        if self._held_out.any():
            unseen, seen = (self._error(np.flatnonzero(rows)) for rows in (self._held_out, ~self._held_out))
            is_landmark = self._outputs < self._landmark_size
            useful = torch.where(
                is_landmark, unseen < _MOST_ERROR, (unseen - seen < _MOST_MEMORISED) & (unseen < 1)
            )
            self._weights *= useful if useful.any() else ~is_landmark
            self._held_out[:] = False
            self._fill_pool()

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        super().load_state_dict(state)
        self._pools = self._load(self._rows.cpu().numpy())

    def finished(self) -> VisionEncoder:
        kept = self._weights > 0
        if self._landmark_size:
            self.encoder.replaced = kept[: self._landmark_size].view(-1, len(self.encoder.mean)).any(0)
        self.encoder.keep_only(kept)
        return self.encoder

    @torch.no_grad()
    def _error(self, rows: Array) -> Tensor:
        rows = _at_most(rows, min(_TESTED_ROWS, self._capacity))
        chunks = zip(
            torch.split(self._state[rows], 256),
            *(torch.split(small, 256) for small in self._load(rows)),
            strict=True,
        )
        outputs = torch.cat([self.encoder.compressed(state, small) for state, *small in chunks])
        return (self.encoder.scale * outputs.sinh() - self._labels[rows]).square().mean(0) / self._variance

    def _fill_pool(self) -> None:
        self._pools = []  # Freed first.
        rows = _at_most(np.flatnonzero(~self._held_out), self._capacity)
        self._rows, self._pools = torch.from_numpy(rows), self._load(rows)

    def _load(self, rows: Array) -> list[Tensor]:
        """The shrunk images of these rows, which are in order."""
        pools = [
            self._state.new_empty(len(rows), *camera.small_shape, dtype=torch.uint8)
            for camera in self.encoder.cameras
        ]
        for run in np.split(
            np.arange(len(rows)), np.flatnonzero(np.diff(rows - self._episode_of[rows]) != 1) + 1
        ):
            episode, first = self._episodes[self._episode_of[rows[run[0]]]], self._step_of[rows[run[0]]]
            for key, camera, pool in zip(self._keys, self.encoder.cameras, pools, strict=True):
                for block in blocks(np.broadcast_to(0, (len(run), *episode.obs[key].shape[1:]))):
                    images = np.array(episode.obs[key][first + block.start : first + block.stop])
                    pool[run[0] + block.start : run[0] + block.stop] = camera.shrink(torch.from_numpy(images))
        return pools


def _at_most(rows: Array, count: int, run: int = 4) -> Array:
    """A sample in order, in short runs, which are quicker to read."""
    if len(rows) <= count:
        return rows
    starts = torch.randperm(len(rows) // run)[: max(count // run, 1)].sort().values.numpy()
    chosen: Array = rows[(run * starts[:, None] + np.arange(run)).ravel()]
    return chosen


def _landmarks(demos: list[Trajectory]) -> Array:
    """For each demo, its observed numbers at the first and last flip of a switch, or else at its end."""
    is_switch = switches(demos)
    flips = [np.flatnonzero(np.diff(demo.actions[:, is_switch] > 0, axis=0).any(1)) + 1 for demo in demos]
    which = [0, -1] if np.median([len(steps) for steps in flips]) > 1 else [0]
    return np.array(
        [
            demo.obs[steps[which] if len(steps) else [-1] * len(which)].ravel()
            for demo, steps in zip(demos, flips, strict=True)
        ]
    )
