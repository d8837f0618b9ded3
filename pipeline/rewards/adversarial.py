"""The training loop of every adversarial reward. A method says what it remembers, and gives its loss."""

from abc import abstractmethod
from dataclasses import dataclass
from statistics import fmean
from typing import ClassVar

import torch
from pydantic import NonNegativeFloat, PositiveFloat
from torch import Tensor, nn
from torch.nn import functional

from pipeline.common.settings import StepCount, Width
from pipeline.data.trajectory import Trajectory
from pipeline.nets.mlp import Architecture
from pipeline.nets.optim import adamw, group_lasso, minimise
from pipeline.rewards.base import Reward, RewardContext, RewardSettings

_FIRST_ROUND_FACTOR = 4  # The first round starts from nothing.
_WEIGHT_DECAY = 0.01


@dataclass(frozen=True)
class AdversarialSettings(Architecture, RewardSettings):
    """conf/reward/gail.yaml explains each. The architecture is the discriminator's."""

    lr: PositiveFloat
    batch_size: Width
    updates: StepCount
    feature_penalty: NonNegativeFloat


class Adversarial(Reward):
    checkpointed: ClassVar[tuple[str, ...]] = ("nets", "optimiser", "rounds")

    def __init__(self, context: RewardContext, settings: AdversarialSettings, *nets: nn.Module) -> None:
        """It trains `nets`, with a group lasso on the inputs of the first."""
        self.encoder, self.horizon, self.settings = context.encoder, context.horizon, settings
        self.nets = nn.ModuleList(nets).to(self.encoder.device).eval()
        self.optimiser = adamw(self.nets.parameters(), settings.lr, _WEIGHT_DECAY)
        self.rounds = 0

    def update(self, rollouts: list[Trajectory]) -> dict[str, float]:
        with torch.no_grad():
            for rollout in rollouts:
                self.remember(rollout)
        losses = []
        self.nets.train()
        for _ in range(self.settings.updates * (1 if self.rounds else _FIRST_ROUND_FACTOR)):
            loss = self.loss()
            minimise(self.optimiser, loss + group_lasso(self.nets[0], self.settings.feature_penalty))
            losses.append(float(loss.detach()))
        self.nets.eval()
        self.rounds += 1
        return {"reward_loss": fmean(losses)}

    @abstractmethod
    def remember(self, rollout: Trajectory) -> None:
        """Keep what the loss will need of one of the policy's episodes."""

    @abstractmethod
    def loss(self) -> Tensor:
        """On a new batch."""

    def with_absorbing(self, trajectory: Trajectory, rows: Tensor) -> Tensor:
        """An episode that terminates stays in its last row until the time limit.

        The learner is rewarded for that stay, so the reward has to learn its value.
        """
        return held_until(rows, self.horizon) if trajectory.terminated else rows


def held_until(rows: Tensor, length: int) -> Tensor:
    """The rows, with the last repeated until there are at least `length`."""
    return rows[torch.arange(max(length, len(rows))).clamp_max(len(rows) - 1)]


def mixup_loss(net: nn.Module, positives: Tensor, negatives: Tensor) -> Tensor:
    """Cross-entropy on rows that end in their label, and on random blends of the two kinds.

    The blends (mixup; Zhang et al., 2018) keep the discriminator's gradient gentle between them.
    """
    blends = negatives.lerp(positives, torch.rand(len(positives), 1, device=positives.device))
    rows = torch.cat([positives, negatives, blends])
    return functional.binary_cross_entropy_with_logits(net(rows[:, :-1]).flatten(), rows[:, -1])
