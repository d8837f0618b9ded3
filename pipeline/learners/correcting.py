"""Cloning that changes a trained actor only where it was corrected."""

import copy
from dataclasses import dataclass

import torch
from torch import Tensor

from pipeline.analysis.task_spec import TaskSpec
from pipeline.data.trajectory import Trajectory
from pipeline.learners.bc import Cloning, CloningSettings
from pipeline.nets.models import Actor

_AMPLE_STEPS = 500


@dataclass(frozen=True)
class Rehearsal:
    features: Tensor
    """Of the states in which the actor is to go on acting as it does."""
    weight: float
    scatter: float
    """The most noise that is added to them, in deviations."""


class Correcting(Cloning):
    """Beside the corrected steps, the actor imitates its earlier self in other states s.

        loss = cloning loss + weight max(500 / corrected steps, 1) |actor(s) - earlier actor(s)|^2

    So a few corrections, whose errors do not average out, cannot outweigh what it knew.
    """

    def __init__(
        self,
        actor: Actor,
        corrections: list[Trajectory],
        spec: TaskSpec,
        settings: CloningSettings,
        rehearsal: Rehearsal,
    ) -> None:
        super().__init__(actor, corrections, spec, settings)
        self._earlier, self._rehearsal = copy.deepcopy(actor).eval(), rehearsal
        self._rehearsal_weight = rehearsal.weight * max(_AMPLE_STEPS / len(self._features), 1)
        self._control_weights = self._weights.median(0).values

    def _loss(self, features: Tensor, actions: Tensor, weights: Tensor, memory: Tensor) -> Tensor:
        rows = torch.randint(len(self._rehearsal.features), (len(features),), device=features.device)
        states = self._rehearsal.features[rows]
        states += self._rehearsal.scatter * torch.rand_like(states[:, :1]) * torch.randn_like(states)
        cloning = super()._loss(features, actions, weights, memory)
        return cloning + self._rehearsal_weight * self._change(states)

    def _change(self, features: Tensor) -> Tensor:
        """How far the actor has come from its earlier self, in the units of the cloning loss."""
        raw, logits = self._actor.proposals(features)
        with torch.no_grad():
            earlier_raw, earlier_logits = self._earlier.proposals(features)
        if self._actor.design.discrete:
            return _divergence(*(each.reshape(-1, self._actor.output_size) for each in (raw, earlier_raw)))
        change = (self._control_weights * (raw.tanh() - earlier_raw.tanh()).square()).mean()
        return change + _divergence(logits, earlier_logits) if self._actor.design.modes > 1 else change


def _divergence(logits: Tensor, target: Tensor) -> Tensor:
    return (target.softmax(1) * (target.log_softmax(1) - logits.log_softmax(1))).sum(1).mean()
