"""Behavioural cloning that allows for a demonstrator whose errors drift."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat

from pipeline.data.trajectory import Trajectory, switches
from pipeline.nets.mlp import Actor
from pipeline.nets.optimiser import Optimiser
from pipeline.settings import StepCount, Width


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
        self._optimiser = Optimiser(actor, settings.lr, settings.weight_decay)
        obs = np.concatenate([demo.obs[:-1][demo.taught] for demo in demos])
        actions = np.concatenate([demo.actions[demo.taught] for demo in demos])
        follows = np.concatenate([np.r_[False, demo.taught[:-1]][demo.taught] for demo in demos])
        # A switch stays put on purpose, which is no drift.
        memory = np.outer(follows, ~switches(demos)) * settings.error_memory
        self._features = actor.encoder(torch.as_tensor(obs, device=actor.device))
        self._actions = torch.as_tensor(actions, device=actor.device)
        self._memory = torch.as_tensor(memory, dtype=torch.float32, device=actor.device)

    def update(self, progress: float) -> float:
        """One batch, at a rate that falls to zero as `progress` reaches 1. Returns the loss."""
        settings = self._settings
        rows = torch.randint(len(self._actions), (settings.batch_size,), device=self._actor.device)
        pairs = torch.stack([rows, rows - 1])
        features = self._features[pairs]
        features += settings.input_noise * torch.randn_like(features[0])
        now, before = self._actor.head(features) - self._actions[pairs]
        memory = self._memory[rows]
        loss = ((now - memory * before).square() / (1 - memory.square())).mean()
        self._optimiser.minimise(loss + settings.feature_penalty * self._actor.feature_use(), 1 - progress)
        return float(loss.detach())
