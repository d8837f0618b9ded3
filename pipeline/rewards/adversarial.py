"""The one trainer behind every adversarial reward. A method says what it remembers, and its loss."""

from abc import abstractmethod
from dataclasses import dataclass
from statistics import fmean

import torch
from pydantic import NonNegativeFloat, PositiveFloat
from torch import Tensor
from torch.nn import functional

from pipeline.common.settings import StepCount, Width
from pipeline.data.trajectory import Trajectory
from pipeline.nets.optimiser import Optimiser
from pipeline.nets.perceptron import Perceptron
from pipeline.rewards.base import Reward, RewardSettings, Situation

_FIRST_ROUND_FACTOR = 4  # The first round starts from nothing.


@dataclass(frozen=True)
class AdversarialSettings(RewardSettings):
    """conf/reward/gail.yaml explains each."""

    hidden: Width
    lr: PositiveFloat
    batch_size: Width
    updates: StepCount
    feature_penalty: NonNegativeFloat


class Adversarial(Reward):
    learns = True

    def __init__(self, situation: Situation, settings: AdversarialSettings, *nets: Perceptron) -> None:
        self._encoder, self._horizon = situation.encoder, situation.horizon
        self._batch_size, self._updates = settings.batch_size, settings.updates
        self._optimiser = Optimiser(
            *(net.to(self._encoder.mean.device) for net in nets),
            lr=settings.lr,
            weight_decay=0.01,
            feature_penalty=settings.feature_penalty,
        )
        self._rounds = 0

    def update(self, rollouts: list[Trajectory]) -> dict[str, float]:
        with torch.no_grad():
            for rollout in rollouts:
                self._remember(rollout)
        losses = []
        for _ in range(self._updates * (1 if self._rounds else _FIRST_ROUND_FACTOR)):
            self._optimiser.minimise(loss := self._loss())
            losses.append(float(loss.detach()))
        self._rounds += 1
        return {"reward_loss": fmean(losses)}

    @abstractmethod
    def _remember(self, rollout: Trajectory) -> None:
        """Keep what the loss will need of one of the policy's episodes."""

    @abstractmethod
    def _loss(self) -> Tensor:
        """On a new batch."""

    def _absorbed(self, trajectory: Trajectory, rows: Tensor) -> Tensor:
        """An episode that terminates stays in its last row until the time limit.

        The learner is paid for that stay, so the reward has to learn what it is worth.
        """
        return held_until(rows, self._horizon) if trajectory.terminated else rows


def held_until(rows: Tensor, length: int) -> Tensor:
    """The rows, with the last repeated until there are at least `length`."""
    return rows[torch.arange(max(length, len(rows))).clamp_max(len(rows) - 1)]


def blended_loss(net: Perceptron, positives: Tensor, negatives: Tensor) -> Tensor:
    """Cross-entropy on rows that end in their label, and on random blends, which keep the slope gentle."""
    blends = negatives.lerp(positives, torch.rand(len(positives), 1, device=positives.device))
    rows = torch.cat([positives, negatives, blends])
    return functional.binary_cross_entropy_with_logits(net.forward(rows[:, :-1]).flatten(), rows[:, -1])
