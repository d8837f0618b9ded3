"""Adversarial inverse RL (Fu, Luo and Levine, 2018): a reward of the state alone, beside a shaping term."""

from dataclasses import dataclass

import torch
from pydantic import PositiveFloat
from torch import Tensor
from torch.nn import functional

from pipeline.data.trajectory import Trajectory
from pipeline.nets.models import RewardNet
from pipeline.nets.steps import Steps
from pipeline.rewards.adversarial import Adversarial, AdversarialSettings
from pipeline.rewards.base import RewardContext
from pipeline.rewards.pool import Pool

_MOST_NATS = 2  # For each number of an action. One far outside a narrow policy would decide its batch.


@dataclass(frozen=True)
class AirlSettings(AdversarialSettings):
    needs_density = True
    scale: PositiveFloat

    def build(self, context: RewardContext) -> "Airl":
        return Airl(context, self)


class Airl(Adversarial):
    """The discriminator's logit is g(s') + discount h(s') - h(s) - log pi(a | s).

    The shaping term h absorbs what the dynamics explain, and changes no optimal policy. Only g is the reward.
    """

    checkpointed = ("_rollouts",)
    settings: AirlSettings

    def __init__(self, context: RewardContext, settings: AirlSettings) -> None:
        self._learner, features = context.learner, context.encoder.feature_size
        self._net, self._shaping = RewardNet(context.encoder, settings), settings.module(features, 1)
        super().__init__(context, settings, self._net.net, self._shaping)
        self._widths = [features, context.demos[0].actions.shape[1], features]
        self._demos = Pool.of([self._rows(demo) for demo in context.demos])
        self._rollouts, self._discount = Pool(context.capacity), context.discount

    def score(self, steps: Steps) -> Tensor:
        return self._net.head(steps.next_features)

    def reusable(self) -> RewardNet:
        return self._net

    def remember(self, rollout: Trajectory) -> None:
        self._rollouts.add(self._rows(rollout))

    def loss(self) -> Tensor:
        size, settings = self.settings.batch_size, self.settings
        rows = torch.cat([self._demos.sample(size), self._rollouts.sample(size)])
        features, action, next_features = rows.split_with_sizes(self._widths, 1)
        with torch.no_grad():
            bound = _MOST_NATS * action.shape[1]
            log_density = self._learner.log_density(features, action).clamp(-bound, bound)
        before, after = self._shaping(torch.cat([features, next_features])).view(2, -1)
        logits = (
            settings.scale * self._net.head(next_features) + self._discount * after - before - log_density
        )
        is_demo = torch.arange(2 * size, device=rows.device) < size
        return functional.binary_cross_entropy_with_logits(logits, is_demo.float())

    def _rows(self, trajectory: Trajectory) -> Tensor:
        steps = Steps.of(trajectory, self.encoder)
        rows = self.with_absorbing(trajectory, torch.cat(steps[:3], 1))
        rows[len(trajectory) :, : self._widths[0]] = steps.next_features[-1]
        return rows
