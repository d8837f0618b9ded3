"""Deep Q-learning (Mnih et al., 2015), with Rainbow's additions (Hessel et al., 2018) as switches.

Prioritised replay and n-step returns belong to the replay buffer, and so are settings of `training`.
"""

import copy
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor
from torch.nn import functional

from pipeline.common.settings import Width
from pipeline.data.spaces import Spaces
from pipeline.learners.base import NeuralMethod, OffPolicyLearner
from pipeline.learners.choosing import Choosing
from pipeline.nets.mlp import Actor, PolicyNet
from pipeline.nets.optimiser import Optimiser
from pipeline.nets.q_network import QDesign, QNet, Quantiles
from pipeline.nets.steps import Batch


@dataclass(frozen=True)
class DqnSettings(Choosing, NeuralMethod):
    """conf/learner/dqn.yaml explains each."""

    names = "dqn", "rainbow"
    hidden: Width
    lr: PositiveFloat
    target_period: PositiveInt
    double: bool
    dueling: bool
    noisy: bool
    quantiles: Quantiles
    cloning_weight: NonNegativeFloat

    @classmethod
    def fits(cls, spaces: Spaces, raw_pictures: bool) -> bool:
        return bool(spaces.choices)

    @property
    def design(self) -> QDesign:
        return QDesign(self.dueling, self.noisy, self.quantiles)

    def starting(self, trust: float, scarcity: float = 1.0) -> Self:
        return replace(self, cloning_weight=trust * self.cloning_weight)

    def build(self, actor: Actor | QNet) -> "Dqn":
        """An actor holds no values, so it is a teacher to a new network."""
        if isinstance(actor, QNet):
            return Dqn(actor, self, None)
        net = QNet(actor.encoder, self.hidden, actor.output_size, self.design).to(actor.device)
        return Dqn(net, self, actor if self.cloning_weight else None)


class Dqn(OffPolicyLearner):
    actor: QNet

    def __init__(self, net: QNet, settings: DqnSettings, teacher: PolicyNet | None) -> None:
        self.actor, self._target, self._teacher = net.train(), copy.deepcopy(net), teacher
        self._settings, self._optimiser = (
            settings,
            Optimiser(net.convolutions, net.body, net.last, lr=settings.lr, longest_gradient=10),
        )
        self._weights = [[each.detach() for each in one.parameters()] for one in (self._target, net)]
        self._rng = np.random.default_rng(torch.initial_seed() + 1)
        count = net.design.quantiles
        self._levels = ((torch.arange(count, device=net.device) + 0.5) / count)[:, None]
        self._updates, self._progress = 0, 0.0

    @property
    def warmed_up(self) -> bool:
        return self._updates > 0

    def explore(self, features: Tensor, *pictures: Tensor) -> Tensor:
        values = self.actor.quantiles(features, pictures).mean(2).cpu().numpy()
        chosen = self._settings.choose(values, self._progress, self._rng)
        return functional.one_hot(torch.from_numpy(chosen), values.shape[1]).float()

    def update(self, batch: Batch, progress: float) -> dict[str, Tensor]:
        settings, rows = self._settings, torch.arange(len(batch.reward))
        self._updates, self._progress = self._updates + 1, progress
        with torch.no_grad():
            onward = self._target.quantiles(batch.next_features, batch.next_pictures)
            judged = (
                self.actor.quantiles(batch.next_features, batch.next_pictures) if settings.double else onward
            )
            target = batch.target(onward[rows, judged.mean(2).argmax(1)].T).T
        every = self.actor.quantiles(batch.features, batch.pictures)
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
        self._optimiser.minimise(loss, min(1.0, 2.02 - 2 * progress))

        if self._updates % settings.target_period == 0:
            torch._foreach_copy_(self._weights[0], self._weights[1])
        return {"critic_loss": loss.detach(), "value": target.mean(), "errors": errors.detach().mean((1, 2))}
