"""Proximal policy optimisation (Schulman et al., 2017): several passes, with the policy's change clipped."""

from dataclasses import dataclass
from typing import Annotated

import torch
from pydantic import Field, PositiveFloat
from torch import Tensor

from pipeline.common.settings import Width
from pipeline.learners.classic.policy_gradient import PolicyGradient, PolicyGradientSettings, Samples
from pipeline.nets.models import Actor


@dataclass(frozen=True)
class PpoSettings(PolicyGradientSettings):
    """conf/learner/ppo.yaml explains each."""

    names = ("ppo",)  # type: ignore[assignment]
    epochs: Annotated[int, Field(gt=0, le=1000)]
    batch_size: Width
    clip: PositiveFloat

    @property
    def title(self) -> str:
        return "PPO"

    def build(self, actor: Actor) -> "Ppo":
        return Ppo(actor, self)


class Ppo(PolicyGradient):
    settings: PpoSettings

    def _improve(self, samples: Samples, lr_scale: float) -> dict[str, Tensor]:
        """Maximise min(ratio A, clip(ratio, 1 - clip, 1 + clip) A): ratio = pi(a | s) / pi_old(a | s)."""
        settings = self.settings
        with torch.no_grad():
            old_log_density, _ = self._density(samples)
        count = len(samples.action)
        for _ in range(settings.epochs):
            for rows in torch.randperm(count).chunk(max(count // settings.batch_size, 1)):
                batch = Samples(*(column[rows] for column in samples))
                log_density, penalty = self._density(batch)
                ratio = (log_density - old_log_density[rows]).clamp_max(10).exp()
                clipped = ratio.clamp(1 - settings.clip, 1 + settings.clip)
                gain = torch.minimum(ratio * batch.advantage, clipped * batch.advantage).mean()
                figures = self._step(penalty - gain, batch, lr_scale)
        return figures
