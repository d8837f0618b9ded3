"""Generative adversarial imitation (Ho and Ermon, 2016), off-policy as in Kostrikov et al. (2019)."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from pipeline.data.trajectory import Trajectory
from pipeline.nets.steps import Steps
from pipeline.rewards.adversarial import Adversarial, AdversarialSettings, mixup_loss
from pipeline.rewards.base import RewardContext
from pipeline.rewards.pool import Pool


@dataclass(frozen=True)
class GailSettings(AdversarialSettings):
    reads_actions = True

    def build(self, context: RewardContext) -> "Gail":
        return Gail(context, self)


class Gail(Adversarial):
    """D(s, a) tells demos from the policy, whose reward is -log(1 - D). There is no reward to save."""

    checkpointed = ("_rollouts",)

    def __init__(self, context: RewardContext, settings: GailSettings) -> None:
        inputs = context.encoder.feature_size + context.demos[0].actions.shape[1]
        self._discriminator = settings.module(inputs, 1)
        super().__init__(context, settings, self._discriminator)
        self._demos = Pool.of([self._rows(demo, 1) for demo in context.demos])
        self._rollouts = Pool(context.capacity)

    def score(self, steps: Steps) -> Tensor:
        logits = self._discriminator(torch.cat([steps.features, steps.action], 1))
        return functional.softplus(logits.flatten())

    def remember(self, rollout: Trajectory) -> None:
        self._rollouts.add(self._rows(rollout, 0))

    def loss(self) -> Tensor:
        size = self.settings.batch_size
        return mixup_loss(self._discriminator, self._demos.sample(size), self._rollouts.sample(size))

    def _rows(self, trajectory: Trajectory, label: float) -> Tensor:
        features, action, *_ = Steps.of(trajectory, self.encoder)
        return self.with_absorbing(
            trajectory, functional.pad(torch.cat([features, action], 1), (0, 1), value=label)
        )
