"""DDPG (Lillicrap et al., 2015), with TD3's refinements (Fujimoto et al., 2018) as settings."""

import copy
from dataclasses import dataclass

import torch
from torch import Tensor

from pipeline.learners.actor_critic import ActorCritic, ActorCriticSettings
from pipeline.nets.models import Actor
from pipeline.nets.optim import SoftUpdate
from pipeline.nets.steps import Batch


@dataclass(frozen=True)
class DdpgSettings(ActorCriticSettings):
    names = ("ddpg",)

    def build(self, actor: Actor) -> "Ddpg":
        return Ddpg(actor, self)


class Ddpg(ActorCritic):
    checkpointed = ("target_actor",)

    def __init__(self, actor: Actor, settings: DdpgSettings) -> None:
        super().__init__(actor, settings)
        self.target_actor = copy.deepcopy(actor).eval()
        self.soft_updates.append(SoftUpdate(self.target_actor.net, actor.net, settings.target_rate))

    def update(self, batch: Batch, progress: float) -> dict[str, Tensor]:
        """The critics regress on y = r + gamma Q'(s', pi'(s')), and the actor climbs Q(s, pi(s))."""
        self.begin_update(progress)
        with torch.no_grad():
            next_action = self.target_actor.head(batch.next_features)
            target = batch.target(self.target_value(batch.next_features, next_action))
        figures = self.update_critics(batch, target)

        if self.updates % self.settings.actor_delay == 0:
            if self.warmed_up:
                action = self.actor.head(batch.features)
                self.update_actor(batch.features, action, self.critics.first(batch.features, action))
            self.update_averages()
        return figures
