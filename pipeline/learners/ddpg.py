"""DDPG (Lillicrap et al., 2015), with TD3's refinements as settings."""

import copy
from dataclasses import dataclass

from torch import Tensor

from pipeline.learners.actor_critic import ActorCritic, LearnerSettings
from pipeline.nets.mlp import Actor


@dataclass(frozen=True)
class DdpgSettings(LearnerSettings):
    names = ("ddpg",)

    def build(self, actor: Actor) -> "Ddpg":
        return Ddpg(actor, self)


class Ddpg(ActorCritic):
    def __init__(self, actor: Actor, settings: DdpgSettings) -> None:
        super().__init__(actor, settings)
        self._target_actor = copy.deepcopy(actor)
        self._follow(self._target_actor.body, actor.body, settings.target_rate)

    def explore(self, features: Tensor, *pictures: Tensor) -> Tensor:
        return self.actor.head(features)

    def _next_value(self, features: Tensor) -> Tensor:
        return self._target_value(features, self._target_actor.head(features))

    def _act_and_value(self, features: Tensor) -> tuple[Tensor, Tensor]:
        action = self.actor.head(features)
        return action, self.critics.forward(features, action, only_first=True)
