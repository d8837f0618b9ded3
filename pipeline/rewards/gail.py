"""Generative adversarial imitation (Ho and Ermon, 2016), off-policy as in Kostrikov et al. (2019)."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from pipeline.data.trajectory import Trajectory
from pipeline.nets.perceptron import Perceptron
from pipeline.nets.steps import Steps
from pipeline.rewards.adversarial import Adversarial, AdversarialSettings, blended_loss
from pipeline.rewards.base import Situation
from pipeline.rewards.pool import Pool


@dataclass(frozen=True)
class GailSettings(AdversarialSettings):
    def build(self, situation: Situation) -> "Gail":
        return Gail(situation, self)


class Gail(Adversarial):
    """D(s, a) tells demos from the policy, which earns -log(1 - D). There is no reward to save."""

    def __init__(self, situation: Situation, settings: GailSettings) -> None:
        inputs = situation.encoder.feature_size + situation.demos[0].actions.shape[1]
        self._discriminator = Perceptron([inputs, settings.hidden, settings.hidden, 1])
        super().__init__(situation, settings, self._discriminator)
        self._demos = Pool.of([self._rows(demo, 1) for demo in situation.demos])
        self._rollouts = Pool(situation.capacity)

    def score(self, steps: Steps) -> Tensor:
        logits = self._discriminator.forward(torch.cat([steps.features, steps.action], 1))
        return functional.softplus(logits.flatten())

    def _remember(self, rollout: Trajectory) -> None:
        self._rollouts.add(self._rows(rollout, 0))

    def _loss(self) -> Tensor:
        size = self._batch_size
        return blended_loss(self._discriminator, self._demos.sample(size), self._rollouts.sample(size))

    def _rows(self, trajectory: Trajectory, label: float) -> Tensor:
        features, action, *_ = Steps.of(trajectory, self._encoder)
        return self._absorbed(
            trajectory, functional.pad(torch.cat([features, action], 1), (0, 1), value=label)
        )
