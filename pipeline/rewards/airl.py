"""Adversarial inverse RL (Fu, Luo and Levine, 2018): a reward of the state alone, beside a shaping term."""

from dataclasses import dataclass

import torch
from pydantic import PositiveFloat
from torch import Tensor
from torch.nn import functional

from pipeline.common.settings import Share
from pipeline.data.trajectory import Trajectory
from pipeline.learners.sac import Sac
from pipeline.nets.mlp import RewardNet
from pipeline.nets.perceptron import Perceptron
from pipeline.nets.steps import Steps
from pipeline.rewards.adversarial import Adversarial, AdversarialSettings
from pipeline.rewards.base import Situation
from pipeline.rewards.pool import Pool

_MOST_NATS = 2  # For each number of an action. One far outside a narrow policy would decide its batch.


@dataclass(frozen=True)
class AirlSettings(AdversarialSettings):
    needs_density = True
    scale: PositiveFloat
    discount: Share

    def build(self, situation: Situation) -> "Airl":
        return Airl(situation, self)


class Airl(Adversarial):
    """The discriminator's logit is g(s') + discount h(s') - h(s) - log pi(a | s).

    The shaping term h takes up what the dynamics explain. It changes no optimal policy, so only g is paid.
    """

    def __init__(self, situation: Situation, settings: AirlSettings) -> None:
        assert isinstance(situation.learner, Sac)
        self._learner, self._settings = situation.learner, settings
        actor = self._learner.actor
        self._net = RewardNet(actor.encoder, settings.hidden)
        self._shaping = Perceptron([actor.encoder.feature_size, settings.hidden, settings.hidden, 1])
        super().__init__(situation, settings, self._net.body, self._shaping)
        self._widths = [actor.encoder.feature_size, actor.output_size, actor.encoder.feature_size]
        self._demos = Pool.of([self._rows(demo) for demo in situation.demos])
        self._rollouts = Pool(situation.capacity)

    def score(self, steps: Steps) -> Tensor:
        return self._net.head(steps.next_features)

    def reusable(self) -> RewardNet:
        return self._net

    def _remember(self, rollout: Trajectory) -> None:
        self._rollouts.add(self._rows(rollout))

    def _loss(self) -> Tensor:
        size, settings = self._batch_size, self._settings
        rows = torch.cat([self._demos.sample(size), self._rollouts.sample(size)])
        features, action, next_features = rows.split_with_sizes(self._widths, 1)
        with torch.no_grad():
            bound = _MOST_NATS * action.shape[1]
            log_density = self._learner.log_density(features, action).clamp(-bound, bound)
        before, after = self._shaping.forward(torch.cat([features, next_features])).view(2, -1)
        logits = (
            settings.scale * self._net.head(next_features) + settings.discount * after - before - log_density
        )
        is_demo = torch.arange(2 * size, device=rows.device) < size
        return functional.binary_cross_entropy_with_logits(logits, is_demo.float())

    def _rows(self, trajectory: Trajectory) -> Tensor:
        steps = Steps.of(trajectory, self._encoder)
        rows = self._absorbed(trajectory, torch.cat(steps[:3], 1))
        rows[len(trajectory) :, : self._widths[0]] = steps.next_features[-1]
        return rows
