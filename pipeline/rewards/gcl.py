"""Guided cost learning (Finn, Levine and Abbeel, 2016): maximum-entropy IRL by importance sampling."""

from dataclasses import dataclass
from math import log

import torch
from pydantic import NonNegativeFloat, PositiveFloat
from torch import Tensor
from torch.nn import functional

from pipeline.data.trajectory import Trajectory
from pipeline.nets.models import RewardNet
from pipeline.nets.steps import Steps
from pipeline.rewards.adversarial import Adversarial, AdversarialSettings, held_until
from pipeline.rewards.base import RewardContext
from pipeline.rewards.pool import Pool


@dataclass(frozen=True)
class GclSettings(AdversarialSettings):
    needs_density = True
    scale: PositiveFloat
    smoothness: NonNegativeFloat
    monotony: NonNegativeFloat

    def build(self, context: RewardContext) -> "Gcl":
        return Gcl(context, self)


class Gcl(Adversarial):
    """Makes the demos likely under p(episode) ~ exp(-cost), with the cost of a state scale * (1 - reward).

    The partition function is estimated from whole episodes, each weighted by 1 / q, where q is the
    density of its actions under the policy that took them.
    """

    checkpointed = ("_rollouts",)
    settings: GclSettings

    def __init__(self, context: RewardContext, settings: GclSettings) -> None:
        self._learner, self._net = context.learner, RewardNet(context.encoder, settings)
        super().__init__(context, settings, self._net.net)
        self._demos = Pool.of([self._episode(Steps.of(demo, self.encoder), 0) for demo in context.demos])
        self._rollouts = Pool(max(context.capacity // self.horizon, 1))

    def score(self, steps: Steps) -> Tensor:
        return self._net.head(steps.next_features)

    def reusable(self) -> RewardNet:
        return self._net

    def remember(self, rollout: Trajectory) -> None:
        steps = Steps.of(rollout, self.encoder)
        log_density = self._learner.log_density(steps.features, steps.action)
        self._rollouts.add(self._episode(steps, float(log_density.mean()) * self.horizon))

    def loss(self) -> Tensor:
        size, settings = self.settings.batch_size, self.settings
        episodes = torch.cat([self._demos.sample(size), self._rollouts.sample(size)])
        log_q = episodes[:, 0, -1].clone()
        # The demos join the samples, or the loss has no floor. Their own density is not known.
        log_q[:size] = log_q[size:].mean()
        rewards = self._net.head(episodes[..., :-1].flatten(0, 1)).view(2 * size, -1)
        costs = settings.scale * (1 - rewards)
        totals = costs.sum(1)
        log_partition = torch.logsumexp(-totals - log_q + log_q.mean(), 0) - log(2 * size)
        changes_of_rate = costs.diff(2).square().sum(1).mean()
        rises_along_demos = (costs[:size].diff() - 1).relu().square().sum(1).mean()
        penalty = settings.smoothness * changes_of_rate + settings.monotony * rises_along_demos
        return (totals[:size].mean() + log_partition + penalty) / self.horizon

    def _episode(self, steps: Steps, log_q: float) -> Tensor:
        """(1, horizon, features and then log q). Totals compare only at one length."""
        states = held_until(steps.next_features, self.horizon)[-self.horizon :]
        return functional.pad(states, (0, 1), value=log_q)[None]
