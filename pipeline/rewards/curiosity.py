"""The intrinsic curiosity module (Pathak et al., 2017), which adds to any other reward."""

from dataclasses import dataclass

import torch
from pydantic import NonNegativeFloat, PositiveFloat
from torch import Tensor
from torch.nn import functional

from pipeline.common.settings import StepCount, Width
from pipeline.data.trajectory import Trajectory
from pipeline.nets.encoder import Encoder
from pipeline.nets.mlp import mlp
from pipeline.nets.models import RewardNet
from pipeline.nets.optim import adamw, group_lasso, minimise
from pipeline.nets.steps import Steps
from pipeline.rewards.base import Reward
from pipeline.rewards.pool import Pool

# Times the usual error. Below the least, it is the noise of training, which a policy could farm for ever.
_LEAST_SURPRISE, _MOST_SURPRISE = 3, 30


@dataclass(frozen=True)
class CuriositySettings:
    """conf/config.yaml explains each."""

    weight: NonNegativeFloat
    hidden: Width
    features: Width
    inverse_lr: PositiveFloat
    forward_lr: PositiveFloat
    updates: StepCount
    batch_size: Width
    feature_penalty: NonNegativeFloat

    def added_to(
        self, reward: Reward, encoder: Encoder, action_size: int, discrete: bool, capacity: int
    ) -> Reward:
        return (
            Curious(reward, self, encoder.present(), action_size, discrete, capacity)
            if self.weight
            else reward
        )


class Curious(Reward):
    """Rewards the error in predicting the next state's features.

    Those are learned only by telling the action from the states around it. So they leave out whatever
    actions do not affect, such as a screen of noise, which would otherwise surprise for ever.
    """

    checkpointed = (
        *("_inner", "_embedding", "_inverse", "_forward"),
        *("_inverse_optimiser", "_forward_optimiser", "_seen", "_usual_error"),
    )

    def __init__(
        self,
        inner: Reward,
        settings: CuriositySettings,
        encoder: Encoder,
        actions: int,
        discrete: bool,
        capacity: int,
    ) -> None:
        self._inner, self._settings, self.encoder, self._discrete = inner, settings, encoder, discrete
        hidden, size = settings.hidden, settings.features
        self._embedding, self._inverse, self._forward = [
            mlp(sizes).to(encoder.device)
            for sizes in (
                [encoder.feature_size, hidden, size],
                [2 * size, hidden, actions],
                [size + actions, hidden, size],
            )
        ]
        self._inverse_optimiser = adamw(
            [*self._embedding.parameters(), *self._inverse.parameters()], settings.inverse_lr
        )
        self._forward_optimiser = adamw(self._forward.parameters(), settings.forward_lr)
        self._widths = [encoder.feature_size, actions, encoder.feature_size]
        self._seen, self._usual_error = Pool(capacity), 0.0

    def score(self, steps: Steps) -> Tensor:
        return self._inner.score(steps)

    def bonus(self, steps: Steps) -> Tensor:
        if not self._usual_error:
            return self._inner.bonus(steps)
        surprise = (self._errors(*steps[:3])[1] / self._usual_error - _LEAST_SURPRISE).clamp(
            0, _MOST_SURPRISE
        )
        return self._inner.bonus(steps) + self._settings.weight * surprise

    def update(self, rollouts: list[Trajectory]) -> dict[str, float]:
        for rollout in rollouts:
            self._seen.add(torch.cat(Steps.of(rollout, self.encoder)[:3], 1))
        for _ in range(self._settings.updates):
            rows = self._seen.sample(self._settings.batch_size)
            inverse_loss, errors = self._errors(*rows.split_with_sizes(self._widths, 1))
            lasso = group_lasso(self._embedding, self._settings.feature_penalty)
            minimise(self._inverse_optimiser, inverse_loss + lasso)
            minimise(self._forward_optimiser, errors.mean())
        error = float(errors.detach().mean()) + 1e-8
        self._usual_error = 0.8 * (self._usual_error or error) + 0.2 * error
        return self._inner.update(rollouts) | {
            "inverse_loss": float(inverse_loss.detach()),
            "forward_loss": error,
        }

    def reusable(self) -> RewardNet | None:
        return self._inner.reusable()

    def _errors(self, features: Tensor, action: Tensor, next_features: Tensor) -> tuple[Tensor, Tensor]:
        """The inverse model's loss, and the forward model's error at each step."""
        embedded = self._embedding(torch.cat([features, next_features]))
        before, after = functional.layer_norm(embedded, embedded.shape[1:]).chunk(2)
        guessed = self._inverse(torch.cat([before, after], 1))
        predicted = before.detach() + self._forward(torch.cat([before.detach(), action], 1))
        loss = functional.cross_entropy if self._discrete else functional.mse_loss
        return loss(guessed, action), (predicted - after.detach()).square().mean(1)
