"""Deep Q-learning (Mnih et al., 2015), with Rainbow's additions (Hessel et al., 2018) as switches.

Prioritised replay and n-step returns belong to the replay buffer, and so are settings of `training`.
"""

import copy
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch.nn import functional

from pipeline.analysis.task_spec import TaskSpec
from pipeline.common.errors import InputError
from pipeline.data.spaces import Spaces
from pipeline.learners.base import NeuralSettings, OffPolicyLearner
from pipeline.learners.classic.exploration import DiscreteExploration
from pipeline.nets.encoder import Encoder
from pipeline.nets.mlp import Architecture
from pipeline.nets.models import Actor, PolicyNet
from pipeline.nets.optim import adamw, minimise
from pipeline.nets.q_network import QDesign, QNet, Quantiles, raw_image_shapes
from pipeline.nets.steps import Batch


@dataclass(frozen=True)
class DqnSettings(Architecture, DiscreteExploration, NeuralSettings):
    """conf/learner/dqn.yaml explains each."""

    names = "dqn", "rainbow"
    policy_kinds = "actor", "q"
    lr: PositiveFloat
    target_period: PositiveInt
    double: bool
    dueling: bool
    noisy: bool
    quantiles: Quantiles
    centred: bool
    cloning_weight: NonNegativeFloat

    @classmethod
    def fits(cls, spaces: Spaces, raw_images: bool) -> bool:
        return bool(spaces.choices)

    @property
    def design(self) -> QDesign:
        return QDesign(self.dueling, self.noisy, self.quantiles, self.centred)

    @property
    def title(self) -> str:
        return "Rainbow" if self.double and self.dueling and self.noisy and self.quantiles > 1 else "DQN"

    def require_usable(self, spaces: Spaces, given: PolicyNet | None, device: str) -> None:
        super().require_usable(spaces, given, device)
        if isinstance(given, QNet) and (design := replace(given.design, centred=self.centred)) != self.design:
            switches = f"dueling={design.dueling}, noisy={design.noisy} and quantiles={design.quantiles}"
            raise InputError(f"policy= has {switches.lower()}: choose a learner with the same")

    def new_policy(self, encoder: Encoder, actor: Architecture, spaces: Spaces) -> QNet:
        return QNet(encoder, self, spaces.choices, self.design, raw_image_shapes(spaces, encoder))

    def starting(self, trust: float, spec: TaskSpec | None = None) -> Self:
        return replace(self, cloning_weight=trust * self.cloning_weight)

    def build(self, actor: Actor | QNet) -> "Dqn":
        """An actor holds no values, so it is a teacher to a new network."""
        if isinstance(actor, QNet):
            return Dqn(actor, self, None)
        net = QNet(actor.encoder, self, actor.output_size, self.design).to(actor.device)
        return Dqn(net, self, actor if self.cloning_weight else None)


class Dqn(OffPolicyLearner):
    checkpointed = "_target", "_optimiser", "_rng", "_updates", "_progress"
    actor: QNet

    def __init__(self, net: QNet, settings: DqnSettings, teacher: PolicyNet | None) -> None:
        super().__init__(net)
        self._settings, self._target, self._teacher = settings, copy.deepcopy(net), teacher
        trained = nn.ModuleList([net.convolutions, net.net, net.last])  # Not a vision encoder.
        self._optimiser = adamw(trained.parameters(), settings.lr)
        self._rng = np.random.default_rng(torch.initial_seed() + 1)
        count = net.design.quantiles
        self._levels = ((torch.arange(count, device=net.device) + 0.5) / count)[:, None]
        self._updates, self._progress = 0, 0.0

    @property
    def warmed_up(self) -> bool:
        return self._updates > 0

    def explore(self, features: Tensor, *images: Tensor) -> Tensor:
        values = self.actor.quantiles(features, images).mean(2).cpu().numpy()
        chosen = self._settings.choose(values, self._progress, self._rng)
        return functional.one_hot(torch.from_numpy(chosen), values.shape[1]).float()

    def update(self, batch: Batch, progress: float) -> dict[str, Tensor]:
        """Q(s, a) regresses on y = r + gamma Q'(s', a*), where a* is best by Q', or with `double` by Q."""
        settings, rows = self._settings, torch.arange(len(batch.reward))
        self._updates, self._progress = self._updates + 1, progress
        with torch.no_grad():
            self.actor.note_backdrops(batch.images)
            onward = self._target.quantiles(batch.next_features, batch.next_images)
            judged = (
                self.actor.quantiles(batch.next_features, batch.next_images) if settings.double else onward
            )
            target = batch.target(onward[rows, judged.mean(2).argmax(1)].T).T
        every = self.actor.quantiles(batch.features, batch.images)
        taken = every[rows, batch.action.argmax(1)]

        errors = target[:, None] - taken[:, :, None]
        losses = functional.huber_loss(errors, torch.zeros_like(errors), reduction="none")
        if taken.shape[1] > 1:  # Quantile regression (Dabney et al., 2018).
            losses = 2 * losses * torch.where(errors < 0, 1 - self._levels, self._levels)
        loss = batch.mean(losses.mean((1, 2)))
        if self._teacher:
            with torch.no_grad():
                advice = self._teacher.head(batch.features).softmax(1)
            loss = loss + settings.cloning_weight * functional.cross_entropy(every.mean(2), advice)
        minimise(self._optimiser, loss, min(1.0, 2.02 - 2 * progress), max_norm=10)

        if self._updates % settings.target_period == 0:
            self._target.load_state_dict(self.actor.state_dict())
        return {"critic_loss": loss.detach(), "value": target.mean(), "errors": errors.detach().mean((1, 2))}
