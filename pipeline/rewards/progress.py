"""The default reward: a discriminator that tells how far along a demo a state lies."""

from dataclasses import dataclass

import numpy as np
import torch
from pydantic import PositiveFloat
from torch import Tensor

from pipeline.common.arrays import Array
from pipeline.data.trajectory import Trajectory
from pipeline.nets.encoder import Encoder
from pipeline.nets.models import RewardNet
from pipeline.nets.steps import Steps
from pipeline.rewards.adversarial import Adversarial, AdversarialSettings, mixup_loss
from pipeline.rewards.base import RewardContext
from pipeline.rewards.distillation import Distillation, DistillationSettings
from pipeline.rewards.pool import Pool


@dataclass(frozen=True)
class ProgressSettings(AdversarialSettings):
    """conf/reward/progress.yaml explains each."""

    steepness: PositiveFloat
    distillation: DistillationSettings

    def build(self, context: RewardContext) -> "ProgressReward":
        return ProgressReward(context, self)


class ProgressReward(Adversarial):
    """r(s, a, s') = D(s') = sigmoid(net(features(s'))), fitted by cross-entropy to these labels:

        ((t + 1) / (T + 1)) ** steepness    at step t of a demo that reaches the goal at step T
        1                                   at the goal, and throughout the demos of an ongoing task
        0                                   in an episode of the policy's that fails the goal test

    An episode of the policy's that passes the goal test is labelled as a demo is. Among the negatives, it
    would teach the reward to punish success. docs/rewards.md has the whole method.
    """

    checkpointed = "_arrivals", "_negatives", "_distillation"
    settings: ProgressSettings

    def __init__(self, context: RewardContext, settings: ProgressSettings) -> None:
        self._spec = context.spec
        encoder = Encoder.fitted(self._spec, vision=context.encoder.vision).to(context.encoder.device)
        self._discriminator = RewardNet(encoder.ignoring(torch.as_tensor(self._spec.context)), settings)
        super().__init__(context, settings, self._discriminator.net)
        self._demos = Pool.of([self._positives(demo, demo.exemplary) for demo in context.demos])
        self._arrivals, self._negatives = Pool(context.capacity), Pool(context.capacity)
        self._distillation = Distillation(self._discriminator, context, settings.distillation)

    def score(self, steps: Steps) -> Tensor:
        return self._discriminator.forward(steps.next_obs)

    def remember(self, rollout: Trajectory) -> None:
        self._distillation.remember(rollout)
        goal, steps = self._spec.goal, np.arange(len(rollout.obs))
        if (arrival := goal.arrival(rollout)) is None:
            self._negatives.add(self._labelled(rollout, np.zeros(len(steps)), np.ones(len(steps), bool)))
            return
        strayed = (steps > arrival) & ~goal.reached(rollout)
        long_wait = steps > arrival + self._spec.duration // 2  # It would crowd out the way there.
        self._arrivals.add(self._positives(rollout, ~strayed & ~long_wait))
        if strayed.any():
            self._negatives.add(self._labelled(rollout, np.zeros(len(steps)), strayed))

    def loss(self) -> Tensor:
        half = max(self.settings.batch_size // 2, 1)
        positives = torch.cat([self._demos.sample(half), (self._arrivals or self._demos).sample(half)])
        if not self._negatives:  # The labels alone then give the slope.
            return mixup_loss(self._discriminator.net, positives, positives.flip(0))
        return mixup_loss(self._discriminator.net, positives, self._negatives.sample(2 * half))

    def reusable(self) -> RewardNet:
        return self._distillation.distil()

    def _positives(self, episode: Trajectory, chosen: Array) -> Tensor:
        progress = np.minimum((np.arange(len(episode.obs)) + 1) / (self._spec.steps_to_goal(episode) + 1), 1)
        return self._labelled(episode, progress**self.settings.steepness, chosen)

    def _labelled(self, episode: Trajectory, labels: Array, chosen: Array) -> Tensor:
        """For the chosen states, rows of their features followed by their label."""
        encoder = self._discriminator.encoder
        rows = torch.column_stack([encoder.along(episode.obs), encoder.tensor(labels)])[chosen]
        return self.with_absorbing(episode, rows) if chosen[-1] else rows
