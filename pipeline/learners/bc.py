"""Behavioural cloning that allows for a demonstrator whose errors drift."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated

import numpy as np
import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat
from torch import Tensor
from torch.nn import functional

from pipeline.data.trajectory import Trajectory, scarcity, switches
from pipeline.nets.mlp import Actor
from pipeline.nets.optimiser import Optimiser
from pipeline.settings import StepCount, Width

_USUAL_SPREAD, _LEAST_SPREAD = 0.3, 0.05  # Deviations of an action.
_FLIP_WEIGHT = 20
_ROWS_AT_ONCE = 4096  # Drawing costs by the call, not by the row.


@dataclass(frozen=True)
class CloningSettings:
    """conf/cloning/default.yaml explains each."""

    hidden: Width
    updates: StepCount
    batch_size: Width
    lr: PositiveFloat
    weight_decay: NonNegativeFloat
    input_noise: NonNegativeFloat
    feature_penalty: NonNegativeFloat
    error_memory: Annotated[float, Field(ge=0, lt=1)]


class Cloning:
    """Regression with autocorrelated errors, after Cochrane and Orcutt.

    A drifting error pushes the hand off course, so states that are off course come with actions that
    hardly correct, and plain regression learns too little feedback. With residual e = policy(obs) -
    action and memory m, this minimises (e[t] - m e[t-1])^2 / (1 - m^2): the error that is new at t.
    """

    def __init__(self, actor: Actor, demos: list[Trajectory], settings: CloningSettings) -> None:
        self._actor, self._settings = actor, settings
        self._optimiser = Optimiser(
            actor.body,
            lr=settings.lr,
            weight_decay=settings.weight_decay,
            feature_penalty=settings.feature_penalty * scarcity(demos),
        )
        obs = np.concatenate([demo.obs[:-1][demo.taught] for demo in demos])
        actions = np.concatenate([demo.actions[demo.taught] for demo in demos])
        follows = np.concatenate([np.r_[False, demo.taught[:-1]][demo.taught] for demo in demos])
        # A switch stays put on purpose, which is no drift.
        memory = np.outer(follows, ~switches(demos)) * settings.error_memory
        # A control that is used seldom and gently matters as much as the others.
        weights = (_USUAL_SPREAD / np.clip(actions.std(0), _LEAST_SPREAD, _USUAL_SPREAD)) ** 2 / (
            1 - memory**2
        )
        # A demonstrator flips a switch once, after waiting. A clone that mostly waits never flips it.
        flips = follows[:, None] & switches(demos) & (actions * np.roll(actions, 1, 0) < 0)
        weights *= np.where(flips, _FLIP_WEIGHT, 1)
        # A demo that dithers must not outweigh the rest.
        lengths = np.array([demo.taught.sum() for demo in demos])
        usual_length = np.median(lengths[lengths > 0])
        chances = np.repeat(usual_length / np.maximum(lengths, usual_length), lengths)
        self._chances = torch.as_tensor(chances, device=actor.device)
        self._weights = torch.as_tensor(weights, dtype=torch.float32, device=actor.device)
        self._features = actor.encoder(torch.as_tensor(obs, device=actor.device))
        self._actions = torch.as_tensor(actions, device=actor.device)
        self._memory = torch.as_tensor(memory, dtype=torch.float32, device=actor.device)
        self._batches = self._draw()

    def update(self, progress: float) -> float:
        """One batch, at a rate that falls to zero as `progress` reaches 1. Returns the loss."""
        features, actions, weights, memory = next(self._batches)
        now, before = self._actor.head(features).view_as(actions) - actions
        loss = (weights * torch.addcmul(now, memory, before, value=-1).square()).mean()
        self._optimiser.minimise(loss, 1 - progress)
        return float(loss.detach())

    def _draw(self) -> Iterator[tuple[Tensor, ...]]:
        """Endless batches of steps, each beside the step before it and with the same input noise."""
        size = self._settings.batch_size
        count = max(_ROWS_AT_ONCE // size, 1)
        while True:
            rows = torch.multinomial(self._chances, count * size, replacement=True).view(count, size)
            pairs = torch.stack([rows, rows - 1], 1) % len(self._chances)
            features = functional.embedding(pairs, self._features)
            features.add_(torch.randn_like(features[:, :1]), alpha=self._settings.input_noise)
            yield from zip(
                features.flatten(1, 2),
                functional.embedding(pairs, self._actions),
                functional.embedding(rows, self._weights),
                functional.embedding(rows, self._memory),
                strict=True,
            )
