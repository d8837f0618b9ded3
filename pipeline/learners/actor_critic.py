"""What DDPG and SAC share: critics with targets, and an actor held near the policy that it starts from."""

import copy
from dataclasses import dataclass, field, replace
from typing import Annotated, ClassVar, Self

import torch
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor, nn

from pipeline.analysis.task_spec import TaskSpec
from pipeline.common.settings import Share
from pipeline.data.spaces import Spaces
from pipeline.learners.base import NeuralSettings, OffPolicyLearner
from pipeline.nets.mlp import Architecture
from pipeline.nets.models import Actor, Critics
from pipeline.nets.optim import SoftUpdate, adamw, group_lasso, minimise
from pipeline.nets.steps import Batch


@dataclass(frozen=True)
class ActorCriticSettings(Architecture, NeuralSettings):
    """conf/learner/ddpg.yaml explains each. The architecture is the critics'."""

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
    control_use: tuple[float, ...] = field(default=(1.0,), kw_only=True)
    """The unit of each control's distance from the anchor. It comes from the task spec."""

    @classmethod
    def fits(cls, spaces: Spaces, raw_images: bool) -> bool:
        return not spaces.choices and not raw_images

    def starting(self, trust: float, spec: TaskSpec | None = None) -> Self:
        settings = replace(self, cloning_weight=trust * self.cloning_weight)
        if not spec:
            return settings
        return replace(
            settings,
            anchor_rate=min(self.anchor_rate * spec.scarcity, 1),
            feature_penalty=self.feature_penalty * spec.selects_features,
            control_use=tuple(spec.control_use.tolist()),
        )


class ActorCritic(OffPolicyLearner):
    """`actor` is trained and explores. `averaged_actor` follows it slowly, and is the result.

    `anchor` starts as the first policy and follows more slowly still. The actor is pulled towards it.
    """

    checkpointed: ClassVar[tuple[str, ...]] = (
        *("critics", "target_critics", "averaged_actor", "anchor"),
        *("actor_optimiser", "critic_optimiser", "updates"),
    )
    actor: Actor

    def __init__(self, actor: Actor, settings: ActorCriticSettings) -> None:
        super().__init__(actor)
        self.settings, self.updates = settings, 0
        self.control_use = torch.tensor(settings.control_use, device=actor.device)
        encoder = actor.encoder
        self.critics = Critics(
            encoder.feature_size, actor.output_size, settings, settings.critics, encoder.stages
        )
        self.target_critics = copy.deepcopy(self.critics.to(actor.device)).eval()
        self.averaged_actor, self.anchor = copy.deepcopy(actor).eval(), copy.deepcopy(actor).eval()
        self.actor_optimiser = adamw(self.actor_parameters(), settings.actor_lr)
        self.critic_optimiser = adamw(self.critics.parameters(), settings.critic_lr)
        self.soft_updates = [
            SoftUpdate(self.target_critics, self.critics, settings.target_rate),
            SoftUpdate(self.averaged_actor.net, actor.net, settings.averaging_rate),
            SoftUpdate(self.anchor.net, actor.net, settings.anchor_rate),
        ]

    def actor_parameters(self) -> list[Tensor]:
        """A clone's stage of rest is left as it is. The reward is level there, so it would only drift."""
        net, rests = self.actor.net, self.actor.encoder.stage_of.rests and self.settings.cloning_weight
        trained = nn.ModuleList(list(net.children())[:-1]) if rests else net
        return list(trained.parameters())

    @property
    def result(self) -> Actor:
        return self.averaged_actor

    @property
    def warmed_up(self) -> bool:
        return self.updates > self.settings.warmup_updates

    def begin_update(self, progress: float) -> None:
        """Learning rates fall in the second half of the training."""
        self.updates += 1
        self.lr_scale = min(1.0, 2.1 - 2 * progress)

    def target_value(self, features: Tensor, action: Tensor) -> Tensor:
        """Q'(s, a + noise), between the target critics' mean and their minimum by `pessimism`."""
        if self.settings.target_noise:
            noise = self.settings.target_noise * torch.randn_like(action).clamp(-3, 3)
            action = (action + noise).clamp(-1, 1)
        values = self.target_critics.forward(features, action)
        return values.mean(0).lerp(values.amin(0), self.settings.pessimism)

    def update_critics(self, batch: Batch, target: Tensor) -> dict[str, Tensor]:
        """Minimise (Q(s, a) - target)^2 for every critic."""
        errors = self.critics.forward(batch.features, batch.action) - target
        loss = batch.mean(errors.square())
        minimise(self.critic_optimiser, loss, self.lr_scale)
        return {"critic_loss": loss.detach(), "value": target.mean(), "errors": errors.detach()[0]}

    def update_actor(self, features: Tensor, action: Tensor, value: Tensor) -> None:
        """Minimise -value / mean|value| + cloning_weight ||action - anchor(s)||^2, as in TD3+BC
        (Fujimoto and Gu, 2021). `action` is the actor's without noise.
        """
        settings = self.settings
        loss = -value.mean() / (value.detach().abs().mean() + 1e-6)
        if settings.cloning_weight:
            with torch.no_grad():
                anchor_action = self.anchor.head(features)
            distance = ((action - anchor_action) / self.control_use).square().sum()
            loss = loss + settings.cloning_weight / len(action) * distance
        if settings.saturation_penalty:
            loss = loss + settings.saturation_penalty * self.actor.centre(features).square().mean()
        loss = loss + group_lasso(self.actor.net, settings.feature_penalty)
        minimise(self.actor_optimiser, loss, self.lr_scale)

    def update_averages(self) -> None:
        for soft_update in self.soft_updates:
            soft_update()
