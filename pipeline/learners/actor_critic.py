"""What DDPG and SAC share: critics with targets, and an actor held near the policy that it starts from."""

import copy
from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import Annotated, Self

import torch
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor
from torch.nn import functional

from pipeline.common.settings import Share, Width
from pipeline.data.spaces import Spaces
from pipeline.learners.base import NeuralMethod, OffPolicyLearner
from pipeline.nets.mlp import Actor, Critics
from pipeline.nets.optimiser import Optimiser
from pipeline.nets.perceptron import Perceptron
from pipeline.nets.steps import Batch


@dataclass(frozen=True)
class LearnerSettings(NeuralMethod):
    """conf/learner/ddpg.yaml explains each."""

    hidden: Width
    critics: Annotated[int, Field(gt=0, le=32)]
    pessimism: Share
    target_noise: NonNegativeFloat
    actor_delay: PositiveInt
    target_rate: Share
    critic_lr: PositiveFloat
    actor_lr: PositiveFloat
    warmup_updates: NonNegativeInt
    cloning_weight: NonNegativeFloat
    anchor_rate: Share
    saturation_penalty: NonNegativeFloat
    feature_penalty: NonNegativeFloat
    averaging_rate: Annotated[float, Field(gt=0, le=1)]

    @classmethod
    def fits(cls, spaces: Spaces, raw_pictures: bool) -> bool:
        return not spaces.choices and not raw_pictures

    def starting(self, trust: float, scarcity: float = 1.0) -> Self:
        anchor_rate = min(self.anchor_rate * scarcity, 1)
        return replace(self, cloning_weight=trust * self.cloning_weight, anchor_rate=anchor_rate)

    @abstractmethod
    def build(self, actor: Actor) -> "ActorCritic":
        """A learner that trains this actor in place."""


class ActorCritic(OffPolicyLearner):
    """`actor` is trained and explores. `averaged_actor` follows it slowly, and is the result."""

    actor: Actor

    def __init__(self, actor: Actor, settings: LearnerSettings, *beside_actor: Perceptron) -> None:
        self.actor, self._settings = actor, settings
        sizes = actor.encoder.feature_size, actor.output_size, settings.hidden, settings.critics
        self.critics = Critics(*sizes).to(actor.device)
        self.averaged_actor, self._anchor = copy.deepcopy(actor), copy.deepcopy(actor)
        self._target_critics = copy.deepcopy(self.critics)
        self._actor_optimiser = Optimiser(
            actor.body, *beside_actor, lr=settings.actor_lr, feature_penalty=settings.feature_penalty
        )
        self._critic_optimiser = Optimiser(self.critics.body, lr=settings.critic_lr)
        self._followers: list[tuple[Tensor, Tensor, float]] = []
        self._follow(self.averaged_actor.body, actor.body, settings.averaging_rate)
        self._follow(self._anchor.body, actor.body, settings.anchor_rate)
        self._follow(self._target_critics.body, self.critics.body, settings.target_rate)
        self._updates = 0

    @property
    def result(self) -> Actor:
        return self.averaged_actor

    @property
    def warmed_up(self) -> bool:
        return self._updates > self._settings.warmup_updates

    def update(self, batch: Batch, progress: float) -> dict[str, Tensor]:
        """One step of the critics, and now and then of the actor. Rates fall in the second half."""
        self.rate_share = rate_share = min(1.0, 2.1 - 2 * progress)
        self._updates += 1
        with torch.no_grad():
            target = batch.target(self._next_value(batch.next_features))
        values = self.critics.forward(batch.features, batch.action)
        figures = {"value": target.mean()}
        if batch.weights is None:
            critic_loss = functional.mse_loss(values, target.expand_as(values))
        else:
            critic_loss, figures["errors"] = (
                batch.mean((values - target).square()),
                values.detach()[0] - target,
            )
        self._critic_optimiser.minimise(critic_loss, rate_share)

        if self._updates % self._settings.actor_delay == 0:
            if self.warmed_up:
                self._actor_optimiser.minimise(self._actor_loss(batch.features), rate_share)
            for follower, leader, rate in self._followers:
                follower.lerp_(leader, rate)
        return {"critic_loss": critic_loss.detach()} | figures

    @abstractmethod
    def _next_value(self, features: Tensor) -> Tensor:
        """What the TD target takes these states to be worth."""

    @abstractmethod
    def _act_and_value(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """The actor's noiseless actions, and the value that it is to raise."""

    def _target_value(self, features: Tensor, action: Tensor) -> Tensor:
        if self._settings.target_noise:
            noise = action.new_empty(action.shape).normal_().clamp_(-3, 3)
            action = action.add(noise, alpha=self._settings.target_noise).clamp_(-1, 1)
        values = self._target_critics.forward(features, action)
        return values.mean(0).lerp_(values.amin(0), self._settings.pessimism)

    def _actor_loss(self, features: Tensor) -> Tensor:
        action, value = self._act_and_value(features)
        loss = value.mean() / (-1e-6 - value.detach().abs().mean())
        if self._settings.saturation_penalty:
            loss = loss + self._settings.saturation_penalty * self.actor.centre(features).square().mean()
        if not self._settings.cloning_weight:
            return loss
        with torch.no_grad():
            anchor_action = self._anchor.head(features)
        straying = functional.mse_loss(action, anchor_action, reduction="sum")
        return loss.add(straying, alpha=self._settings.cloning_weight / len(action))

    def _follow(self, follower: Perceptron, leader: Perceptron, rate: float) -> None:
        """Keep one network's weights at a running average of another's."""
        self._followers.append((follower.weights.detach(), leader.weights.detach(), rate))
