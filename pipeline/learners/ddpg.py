"""DDPG, with TD3's refinements as settings, held near the policy that it starts from."""

import copy
from dataclasses import dataclass
from typing import Annotated, NamedTuple

import torch
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor, nn

from pipeline.nets.mlp import Actor, Critics
from pipeline.nets.optimiser import Optimiser
from pipeline.settings import Share, Width


class Batch(NamedTuple):
    """Folded windows: the TD target is reward + discount * Q(next_obs)."""

    obs: Tensor
    action: Tensor
    reward: Tensor
    discount: Tensor
    next_obs: Tensor


@dataclass(frozen=True)
class DdpgSettings:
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
    feature_penalty: NonNegativeFloat
    averaging_rate: Annotated[float, Field(gt=0, le=1)]


class Ddpg:
    """`actor` is trained and explores. `averaged_actor` follows it slowly, and is the result."""

    def __init__(self, actor: Actor, action_size: int, settings: DdpgSettings) -> None:
        self.actor, self._settings = actor, settings
        self.critics = Critics(actor.encoder.feature_size, action_size, settings.hidden, settings.critics).to(
            actor.device
        )
        self.averaged_actor, self._target_actor, self._anchor = (copy.deepcopy(actor) for _ in range(3))
        self._target_critics = copy.deepcopy(self.critics)
        self._actor_optimiser = Optimiser(actor, settings.actor_lr)
        self._critic_optimiser = Optimiser(self.critics, settings.critic_lr)
        self._averaging = _Follower(self.averaged_actor, actor, settings.averaging_rate)
        self._anchoring = _Follower(self._anchor, actor, settings.anchor_rate)
        self._targets = _Follower(
            nn.ModuleList([self._target_actor, self._target_critics]),
            nn.ModuleList([actor, self.critics]),
            settings.target_rate,
        )
        self._updates = 0

    @property
    def warmed_up(self) -> bool:
        return self._updates > self._settings.warmup_updates

    def update(self, batch: Batch, progress: float) -> dict[str, Tensor]:
        """One step of the critics, and now and then of the actor. Rates fall in the second half."""
        settings = self._settings
        rate_share = min(1.0, 2.1 - 2 * progress)
        self._updates += 1
        with torch.no_grad():
            features, next_features = self.actor.encoder(batch.obs), self.actor.encoder(batch.next_obs)
            noise = torch.randn_like(batch.action).clamp_(-3, 3) * settings.target_noise
            next_values = self._target_critics(
                next_features, (self._target_actor.head(next_features) + noise).clamp_(-1, 1)
            )
            next_value = next_values.mean(0).lerp(next_values.amin(0), settings.pessimism)
            target = batch.reward + batch.discount * next_value
        critic_loss = (self.critics(features, batch.action) - target).square().mean()
        self._critic_optimiser.minimise(critic_loss, rate_share)

        if self._updates % settings.actor_delay == 0:
            if self.warmed_up:
                self._actor_optimiser.minimise(self._actor_loss(features), rate_share)
            self._targets.follow()
            self._averaging.follow()
            self._anchoring.follow()
        return {"critic_loss": critic_loss.detach(), "value": target.mean()}

    def _actor_loss(self, features: Tensor) -> Tensor:
        action = self.actor.head(features)
        value: Tensor = self.critics(features, action, first_only=True)
        with torch.no_grad():
            anchor_action = self._anchor.head(features)
        loss: Tensor = (
            -value.mean() / (value.detach().abs().mean() + 1e-6)
            + self._settings.cloning_weight * (action - anchor_action).square().sum(1).mean()
            + self._settings.feature_penalty * self.actor.feature_use()
        )
        return loss


class _Follower:
    """Keeps one module's weights at a running average of another's."""

    def __init__(self, follower: nn.Module, leader: nn.Module, rate: float) -> None:
        self._follower = [weight.detach() for weight in follower.parameters()]
        self._leader = [weight.detach() for weight in leader.parameters()]
        self._rate = rate

    def follow(self) -> None:
        torch._foreach_lerp_(self._follower, self._leader, self._rate)
