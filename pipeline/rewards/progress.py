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
from pipeline.rewards.pool import StagePools

_CENTRING = 0.3  # The share of a label that is for the goal's centre.
_EDGE = 0.7  # The distance from the centre within which that share grows.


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

    Labels are up to 0.3 less away from the goal's centre, since its bounds are only a guess.
    An episode of the policy's that passes the goal test is labelled as a demo is. Among the negatives, it
    would teach the reward to punish success. With stages, each has its own network, its goal is the next
    stage, and r = stage(s') + D(s'). docs/rewards.md has the whole method.
    """

    checkpointed = "_arrivals", "_negatives", "_distillation"
    settings: ProgressSettings

    def __init__(self, context: RewardContext, settings: ProgressSettings) -> None:
        self._spec = spec = context.spec
        self._discount, self._decisive = context.discount, spec.goal.decisive(context.demos)
        if spec.stage_of.rests:  # The arm stops at the edge of these.
            self._decisive[[bound.feature for bound in spec.stage_of.milestones[-1].bounds]] = False
        encoder = Encoder.fitted(spec, vision=context.encoder.vision).to(context.encoder.device)
        ignored = torch.as_tensor(np.array([stage.context for stage in spec.stages]))
        self._discriminator = RewardNet(encoder.ignoring(ignored), settings)
        super().__init__(context, settings, self._discriminator.net)
        self._demos = StagePools(encoder.stages, sum(len(demo) + context.horizon for demo in context.demos))
        for demo in context.demos:
            self._add(self._demos, demo, self._labels(demo, spec.steps_left(demo, True)), demo.exemplary)
        self._arrivals, self._negatives = (StagePools(encoder.stages, context.capacity) for _ in range(2))
        self._distillation = Distillation(self._discriminator, context, settings.distillation)

    def score(self, steps: Steps) -> Tensor:
        return self._discriminator.within_stage(self._discriminator.encoder(steps.next_obs))

    def bonus(self, steps: Steps) -> Tensor:
        """What a stage adds to every later step is paid at once, which keeps values alike in all stages.

        That is potential-based shaping (Ng, Harada and Russell, 1999), so the best policy is the same.
        """
        if len(self._spec.stages) == 1:
            return steps.extrinsic
        before, after = steps.obs.cpu().numpy(), steps.next_obs.cpu().numpy()
        gained = (self._spec.stage_of(after) - self._spec.stage_of(before)) * ~self._spec.stage_of.spoiled(
            after
        )
        return steps.extrinsic + steps.extrinsic.new_tensor(gained / (1 - self._discount))

    def remember(self, rollout: Trajectory) -> None:
        self._distillation.remember(rollout)
        left = self._spec.steps_left(rollout)
        labels = self._labels(rollout, left)
        # A long wait at the goal would crowd out the way there.
        long_wait = np.maximum.accumulate(left == 0).cumsum() > 1 + self._spec.stages[-1].duration // 2
        self._add(self._arrivals, rollout, labels, (left >= 0) & ~long_wait)
        self._add(self._negatives, rollout, labels, left < 0)

    def loss(self) -> Tensor:
        half = max(self.settings.batch_size // 2, 1)
        positives, negatives = [], []
        for demos, arrivals, failures in zip(self._demos, self._arrivals, self._negatives, strict=True):
            if demos:
                positives.append(torch.cat([demos.sample(half), (arrivals or demos).sample(half)]))
                # Without failures, the labels alone give the slope.
                negatives.append(failures.sample(2 * half) if failures else positives[-1].flip(0))
        return mixup_loss(self._discriminator.net, torch.cat(positives), torch.cat(negatives))

    def reusable(self) -> RewardNet:
        return self._distillation.distil()

    def _labels(self, episode: Trajectory, left: Array) -> Array:
        stages = self._spec.stage_of(episode.obs)
        longest = np.bincount(stages, left > 0)[stages]
        labels: Array = (left >= 0) * (1 - left / (longest + 1)) ** self.settings.steepness
        if not self._spec.goal.ongoing:
            off_centre = self._spec.goal.off_centre(episode.obs, self._decisive)
            labels *= 1 - _CENTRING * np.where(left == 0, np.minimum(off_centre / _EDGE, 1), 1)
        return labels

    def _add(self, pools: StagePools, episode: Trajectory, labels: Array, chosen: Array) -> None:
        """For the chosen states, rows of their features followed by their label."""
        encoder = self._discriminator.encoder
        rows = torch.column_stack([encoder.along(episode.obs), encoder.tensor(labels)])[chosen]
        pools.add(self.with_absorbing(episode, rows) if chosen[-1] else rows)
