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
_WITNESSES = 3  # Corrections that must pass by a state, so that one slip of the hand settles nothing.
_LEAST_REACH = 0.01  # Deviations.


@dataclass(frozen=True)
class Rehearsal:
    features: Tensor
    """Of the states in which the actor is to go on acting as it does."""
    weight: float


def remoteness(states: Tensor, paths: list[tuple[Tensor, Tensor]], staged: bool = False) -> Tensor:
    """How far each state lies from the corrections, where up to 1 is among them.

    A path is the features before and after each step of one correction. It reaches as far as the corrections
    usually lie from one another, and at least one step, so that it has no gaps. If the first feature is
    a stage, it reaches into no other.
    """
    witnesses = min(_WITNESSES, len(paths) // 2 + 1)
    points = torch.cat([before for before, _ in paths])
    gaps = torch.stack([torch.cdist(points, before).amin(1) for before, _ in paths], 1)
    spacing = gaps.kthvalue(min(witnesses + 1, len(paths))).values.median()  # The nearest is its own.
    distances = []
    for before, after in paths:
        reach = (after - before).norm(dim=1).maximum(spacing).clamp(min=_LEAST_REACH)
        elsewhere = staged & (states[:, :1] != before[:, 0])
        distances.append((torch.cdist(states, before) / reach).masked_fill(elsewhere, torch.inf).amin(1))
    return torch.stack(distances, 1).kthvalue(witnesses).values


class Correcting(Cloning):
    """Beside the corrected steps, the actor imitates its earlier self in other states s.

        loss = cloning loss + weight max(500 shakiness / corrected steps, 1) |actor(s) - earlier actor(s)|^2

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
        self._rehearsal_weight = rehearsal.weight * max(
            _AMPLE_STEPS * spec.shakiness / len(self._features), 1
        )
        self._control_weights = self._weights.median(0).values

    def _loss(self, features: Tensor, actions: Tensor, weights: Tensor, memory: Tensor) -> Tensor:
        rows = torch.randint(len(self._rehearsal.features), (len(features),), device=features.device)
        cloning = super()._loss(features, actions, weights, memory)
        return cloning + self._rehearsal_weight * self._change(self._rehearsal.features[rows])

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
