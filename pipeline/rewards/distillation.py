"""The network of reward.pt, which must also guide a new policy through states that training never met.

A discriminator is flat far from its data. So one network is fitted to a phase potential, which slopes towards
the demos from anywhere, times a factor from the discriminator.
"""

from dataclasses import dataclass, replace

import numpy as np
import torch
from pydantic import PositiveFloat
from torch import Tensor
from torch.nn import functional

from pipeline.common.settings import StepCount
from pipeline.data.trajectory import Trajectory
from pipeline.nets.mlp import Architecture
from pipeline.nets.models import RewardNet
from pipeline.nets.optim import adamw, minimise
from pipeline.nets.state import Stateful
from pipeline.rewards.base import RewardContext
from pipeline.rewards.phase_potential import PhasePotential
from pipeline.rewards.pool import Pool

_BATCH_SIZE, _LR = 512, 4e-3
_REUSE = 16  # How often each labelled state is trained on.
_CHUNK = 2048
_LEAST_FACTOR = 0.25
_GOOD_EPISODES = 200  # The newest: a trained policy dithers less than its demos.
# Phases count down to a goal this many times as wide. Otherwise a last approach takes many of them, such as
# a hand's retreat, and the risky step before it gains too little to be worth trying.
_NEARLY = 2
_DEMO_SHARE = 0.4  # Of the states that are drawn.


@dataclass(frozen=True)
class DistillationSettings(Architecture):
    """conf/reward/progress.yaml explains each."""

    updates: StepCount
    steepness: PositiveFloat


class Distillation(Stateful):
    checkpointed = "_seen", "_good"

    def __init__(
        self, discriminator: RewardNet, context: RewardContext, settings: DistillationSettings
    ) -> None:
        self._discriminator, self._spec, self._settings = discriminator, context.spec, settings
        self._encoder = discriminator.encoder
        self._nearly = replace(self._spec, goal=self._spec.goal.widened(_NEARLY))
        self._demos = Pool.of([self._encoder.tensor(demo.obs) for demo in context.demos])
        self._seen = Pool(context.capacity)
        self._good = [self._path(demo) for demo in context.demos if demo.exemplary.any()]

    def remember(self, rollout: Trajectory) -> None:
        self._seen.add(self._encoder.tensor(rollout.obs))
        if self._spec.goal.arrival(rollout) is not None:
            self._good = [*self._good[1 - _GOOD_EPISODES :], self._path(self._spec.to_goal(rollout))]

    def distil(self) -> RewardNet:
        settings, potential = self._settings, PhasePotential(self._good, self._settings.steepness)
        parts = []
        with torch.no_grad():
            for _ in range(0, settings.updates * _BATCH_SIZE // _REUSE + 1, _CHUNK):
                features = self._encoder(self._in_and_around())
                factor = _LEAST_FACTOR + (1 - _LEAST_FACTOR) * self._discriminator.head(features)
                parts.append(torch.column_stack([features, (potential(features) * factor).log()]))
        rows = torch.cat(parts)
        net = RewardNet(self._encoder, settings).to(rows.device)
        optimiser = adamw(net.net.parameters(), _LR)
        for update in range(settings.updates):
            batch = rows.index_select(0, torch.randint(len(rows), (_BATCH_SIZE,), device=rows.device))
            # In logarithms: a new policy gets a hundredth of the most, and needs the gradient there as much.
            fitted = functional.logsigmoid(net.logits(batch[:, :-1]))
            loss = functional.smooth_l1_loss(fitted, batch[:, -1], beta=0.3)
            minimise(optimiser, loss, 1 - update / settings.updates)
        return net

    def _path(self, episode: Trajectory) -> Tensor:
        """Rows of a good episode's features, each followed by the steps that it had left."""
        steps_left = np.maximum(self._nearly.steps_to_goal(episode) - np.arange(len(episode.obs)), 0)
        rows = torch.column_stack([self._encoder.along(episode.obs), self._encoder.tensor(steps_left)])
        return rows[episode.exemplary]

    def _in_and_around(self) -> Tensor:
        """Observations as they were seen, and as many crossed with others, carried past them, and shaken."""
        count, device = _CHUNK // 4, self._encoder.device

        def uniform(*shape: int) -> Tensor:
            return torch.rand(shape, device=device)

        from_demos, from_policy = self._demos.sample(5 * count), (self._seen or self._demos).sample(5 * count)
        drawn = torch.where(uniform(5 * count, 1) < _DEMO_SHARE, from_demos, from_policy)
        seen, crossed, carried, shaken, other = drawn.chunk(5)
        some = uniform(*seen.shape) < uniform(count, 1)
        sizes = 3 * 0.03 ** uniform(count, 1) * self._encoder.tensor(self._spec.preprocess.scale)
        return torch.cat(
            [
                seen,
                torch.where(some, crossed, other),
                carried.lerp(other, 3 * uniform(count, 1) - 1),
                shaken + some * sizes * torch.randn_like(shaken),
            ]
        )
