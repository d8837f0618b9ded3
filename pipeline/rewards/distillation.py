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

from pipeline.common.arrays import Array
from pipeline.common.settings import StepCount
from pipeline.data.trajectory import Trajectory
from pipeline.nets.mlp import Architecture, ByStage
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
        self._good: list[list[Tensor]] = [[] for _ in self._spec.stages]
        for demo in context.demos:
            self._keep(demo, demo.exemplary, is_demo=True)

    def remember(self, rollout: Trajectory) -> None:
        self._seen.add(self._encoder.tensor(rollout.obs))
        rollout = self._spec.to_goal(rollout)
        self._keep(rollout, self._spec.steps_left(rollout) >= 0)

    def distil(self) -> RewardNet:
        settings, parts = self._settings, []
        potentials = [PhasePotential(paths, settings.steepness) for paths in self._good]
        potential = ByStage(potentials) if len(potentials) > 1 else potentials[0]
        with torch.no_grad():
            for _ in range(0, settings.updates * _BATCH_SIZE // _REUSE + 1, _CHUNK):
                features = self._encoder(self._in_and_around())
                factor = _LEAST_FACTOR + (1 - _LEAST_FACTOR) * self._discriminator.within_stage(features)
                parts.append(torch.column_stack([features, (potential(features).flatten() * factor).log()]))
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

    def _keep(self, episode: Trajectory, good: Array, is_demo: bool = False) -> None:
        """For each stage, rows of the good states' features, each followed by the steps that it had left."""
        if not good.any():
            return
        steps_left = self._nearly.steps_left(episode, is_demo).clip(0)
        rows = torch.column_stack([self._encoder.along(episode.obs), self._encoder.tensor(steps_left)])
        stages = self._spec.stage_of(episode.obs)
        for stage in np.unique(stages[good]):
            self._good[stage] = [*self._good[stage][1 - _GOOD_EPISODES :], rows[good & (stages == stage)]]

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
