"""Behavioural cloning that allows for a demonstrator whose errors drift."""

from dataclasses import dataclass, replace
from itertools import cycle, islice
from math import ceil
from typing import Annotated, Self

import numpy as np
import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat
from torch import Tensor
from torch.nn import functional

from pipeline.analysis.milestones import even_over_stages
from pipeline.analysis.task_spec import TaskSpec
from pipeline.common.arrays import Array
from pipeline.common.settings import Width
from pipeline.data.trajectory import Trajectory
from pipeline.learners.vision import VisionSettings
from pipeline.nets.encoder import History
from pipeline.nets.mlp import Architecture
from pipeline.nets.models import Actor, Chunk, Modes
from pipeline.nets.optim import adamw, group_lasso, minimise
from pipeline.nets.state import Stateful

_FLIP_WEIGHT = 20
_MODE_SPREAD = 0.3  # The deviation of an action within one mode.
_DOUBTED_WEIGHT = 0.1
_WAIT_SHARE = 0.3  # The most that a wait at the goal counts, against the way there.
_FEWEST_UPDATES, _MOST_UPDATES = 1500, 8000
_NOISE_FACTORS, _MOST_NOISE = (1, 2.5, 0.4, 6, 0.16, 0.06), 2
_ROWS_AT_ONCE = 4096  # Drawing costs by the call, not by the row.


@dataclass(frozen=True)
class CloningSettings(Architecture):
    """conf/cloning/default.yaml explains each. The architecture is the actor's."""

    updates: Annotated[int, Field(ge=0, le=100_000_000)] | None
    batch_size: Width
    lr: PositiveFloat
    weight_decay: NonNegativeFloat
    input_noise: NonNegativeFloat
    feature_penalty: NonNegativeFloat
    error_memory: Annotated[float, Field(ge=0, lt=1)]
    history: History
    chunk: Chunk
    modes: Modes | None
    candidates: Annotated[int, Field(gt=0, le=100)]
    vision: VisionSettings

    def variants(self, spec: TaskSpec) -> list[Self]:
        """The settings of each candidate, with nothing left unset.

        The first one's lasso and drift suit the demos' noise. The others allow for more noise, and for less.
        """
        updates = int(np.clip(spec.steps / spec.length, _FEWEST_UPDATES, _MOST_UPDATES))
        # Stages have already set most features aside.
        penalty = self.feature_penalty * spec.scarcity * spec.selects_features / len(spec.stages)
        levels = [level for factor in _NOISE_FACTORS if (level := spec.shakiness * factor) <= _MOST_NOISE]
        count = ceil(self.candidates / spec.length)  # A long task's cost more, to train and to test.
        return [
            replace(
                self,
                updates=updates if self.updates is None else self.updates,
                feature_penalty=penalty * level,
                error_memory=self.error_memory * min(level, 1),
                modes=self.modes or (1 if number % 2 else spec.routes),
            )
            for number, level in enumerate(islice(cycle(levels), count))
        ]


class Cloning(Stateful):
    """Regression with autocorrelated errors, after Cochrane and Orcutt.

    A drifting error pushes the hand off course, so states that are off course come with actions that
    hardly correct, and plain regression learns too little feedback. With residual e = policy(obs) -
    action and memory m, this minimises (e[t] - m e[t-1])^2 / (1 - m^2): the error that is new at t.
    """

    checkpointed = "_actor", "_optimiser", "_batches"

    def __init__(
        self, actor: Actor, demos: list[Trajectory], spec: TaskSpec, settings: CloningSettings
    ) -> None:
        self._actor, self._settings = actor, settings
        self._optimiser = adamw(actor.net.parameters(), settings.lr, settings.weight_decay)
        actions = np.concatenate([demo.actions[demo.taught] for demo in demos])
        obs = np.concatenate([demo.obs[:-1][demo.taught] for demo in demos])
        is_correction = np.concatenate([[demo.driven is not None] * demo.taught.sum() for demo in demos])
        resting = actor.encoder.stage_of.at_rest(obs) & ~is_correction.astype(bool)
        actions[np.outer(resting, ~spec.preprocess.switches)] = 0
        follows = np.concatenate([np.r_[False, demo.taught[:-1]][demo.taught] for demo in demos])
        # A switch stays put on purpose, which is no drift.
        memory = np.outer(follows & ~resting, ~spec.preprocess.switches) * settings.error_memory
        # A control that is used seldom and gently matters as much as the others.
        weights = 1 / spec.control_use**2 / (1 - memory**2)
        # A demonstrator flips a switch once, after waiting. A clone that mostly waits never flips it.
        flips = follows[:, None] & spec.preprocess.switches & (actions * np.roll(actions, 1, 0) < 0)
        weights *= np.where(flips, _FLIP_WEIGHT, 1)
        lengths = np.array([demo.taught.sum() for demo in demos])
        chances = np.concatenate([_chances(demo, spec)[demo.taught] for demo in demos])
        chances = even_over_stages(chances, actor.encoder.stage_of(obs))
        self._chances = torch.as_tensor(chances, device=actor.device)
        # A chunk is the next few steps side by side. Past a demo's end, its last step repeats.
        last = np.repeat(lengths.cumsum() - 1, lengths)[:, None]
        ahead = np.minimum(np.arange(len(last))[:, None] + np.arange(actor.design.chunk), last)
        actions, weights = (rows[ahead].reshape(len(ahead), -1) for rows in (actions, weights))
        memory = np.tile(memory, actor.design.chunk)
        self._weights = torch.as_tensor(weights, dtype=torch.float32, device=actor.device)
        self._features = torch.cat([actor.encoder.along(demo.obs[:-1])[demo.taught] for demo in demos])
        self._actions = torch.as_tensor(actions, device=actor.device)
        self._memory = torch.as_tensor(memory, dtype=torch.float32, device=actor.device)
        self._batches: list[tuple[Tensor, ...]] = []

    def update(self, progress: float) -> float:
        """One batch, at a rate that falls to zero as `progress` reaches 1. Returns the loss."""
        self._batches = self._batches or self._draw()
        loss = self._loss(*self._batches.pop(0))
        minimise(
            self._optimiser, loss + group_lasso(self._actor.net, self._settings.feature_penalty), 1 - progress
        )
        return float(loss.detach())

    def _loss(self, features: Tensor, actions: Tensor, weights: Tensor, memory: Tensor) -> Tensor:
        actor, design = self._actor, self._actor.design
        if design.discrete:
            logits = actor.net(features[: len(weights)]).reshape(-1, actor.output_size)
            return functional.cross_entropy(logits, actions[0].view_as(logits))
        if design.modes == 1:
            now, before = actor.net(features).tanh().view_as(actions) - actions
            return (weights * torch.addcmul(now, memory, before, value=-1).square()).mean()
        # A mixture of Gaussians, in which a step and the one before it share a mode.
        raw, logits = actor.proposals(features)
        now, before = raw.tanh().view(2, -1, *raw.shape[1:]) - actions[:, :, None]
        errors = (weights[:, None] * (now - memory[:, None] * before).square()).sum(2)
        nats: Tensor = -(logits[: len(now)].log_softmax(1) - errors / (2 * _MODE_SPREAD**2)).logsumexp(1)
        return nats.mean() * 2 * _MODE_SPREAD**2 / actions.shape[2]

    def _draw(self) -> list[tuple[Tensor, ...]]:
        """Some batches of steps, each beside the step before it and with the same input noise."""
        stages = self._actor.encoder.stages
        size = self._settings.batch_size * stages
        count = max(_ROWS_AT_ONCE // size, 1)
        rows = torch.multinomial(self._chances, count * size, replacement=True).view(count, size)
        pairs = torch.stack([rows, rows - 1], 1) % len(self._chances)
        features = functional.embedding(pairs, self._features)
        noisy = features[..., int(stages > 1) :]  # Not the stage.
        noisy.add_(torch.randn_like(noisy[:, :1]), alpha=self._settings.input_noise)
        columns = (
            features.flatten(1, 2),
            functional.embedding(pairs, self._actions),
            functional.embedding(rows, self._weights),
            functional.embedding(rows, self._memory),
        )
        return list(zip(*columns, strict=True))


def _chances(demo: Trajectory, spec: TaskSpec) -> Array:
    """How often each step is drawn. Neither a demo that dithers nor a long wait outweighs the rest."""
    arrival = spec.goal.arrival(demo) or len(demo)
    on_the_way = min(spec.duration / arrival, 1)
    waiting = min(_WAIT_SHARE * spec.stages[-1].duration / max(len(demo) - arrival, 1), 1)
    return np.where(np.arange(len(demo)) < arrival, on_the_way, waiting) * np.where(
        demo.doubted, _DOUBTED_WEIGHT, 1
    )
