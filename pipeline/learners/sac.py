"""Soft actor-critic (Haarnoja et al., 2018): a squashed Gaussian policy that is paid for its entropy."""

from dataclasses import dataclass
from math import exp, log, pi

import torch
from pydantic import NonNegativeFloat, PositiveFloat
from torch import Tensor
from torch.nn import functional

from pipeline.learners.actor_critic import ActorCritic, LearnerSettings
from pipeline.nets.mlp import Actor
from pipeline.nets.perceptron import Perceptron

_SPREAD_HIDDEN = 32
_LOG_SPREADS = -4.0, 1.0  # The range of the log of the Gaussian's deviation.
_EDGE = 1 - 1e-3  # A demo's action on the very bound has no density.


@dataclass(frozen=True)
class SacSettings(LearnerSettings):
    names = ("sac",)
    temperature: PositiveFloat
    temperature_rate: NonNegativeFloat
    target_entropy: float

    def build(self, actor: Actor) -> "Sac":
        return Sac(actor, self)


class Sac(ActorCritic):
    """The actor gives the Gaussian's centre, so it can start as a clone. Another net gives its spread."""

    def __init__(self, actor: Actor, settings: SacSettings) -> None:
        self._spread = Perceptron([actor.encoder.feature_size, _SPREAD_HIDDEN, actor.output_size])
        super().__init__(actor, settings, self._spread.to(actor.device))
        self.temperature, self._temperature_rate = settings.temperature, settings.temperature_rate
        self._target_entropy = settings.target_entropy

    def explore(self, features: Tensor, *pictures: Tensor) -> Tensor:
        return self._sample(features)[1]

    def log_density(self, features: Tensor, action: Tensor) -> Tensor:
        centre, log_spread = self._gaussian(features)
        raw = action.clamp(-_EDGE, _EDGE).atanh()
        return _log_density(raw, (raw - centre) / log_spread.exp(), log_spread)

    def _next_value(self, features: Tensor) -> Tensor:
        _, action, log_density = self._sample(features)
        return self._target_value(features, action) - self.temperature * log_density

    def _act_and_value(self, features: Tensor) -> tuple[Tensor, Tensor]:
        centre, action, log_density = self._sample(features)
        target = self._target_entropy + log(self.rate_share)  # The saved policy has no noise.
        shortfall = target + float(log_density.detach().mean()) / action.shape[1]
        self.temperature *= exp(self._temperature_rate * max(-1, min(shortfall, 1)))
        value = self.critics.forward(features, action, only_first=True)
        return centre.tanh(), value.sub(log_density, alpha=self.temperature)

    def _gaussian(self, features: Tensor) -> tuple[Tensor, Tensor]:
        least, most = _LOG_SPREADS
        log_spread = least + (most - least) * self._spread.forward(features).squeeze(0).sigmoid()
        return self.actor.centre(features), log_spread

    def _sample(self, features: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The Gaussian's centre, an action, and its log density."""
        centre, log_spread = self._gaussian(features)
        noise = centre.new_empty(centre.shape).normal_()
        raw = torch.addcmul(centre, log_spread.exp(), noise)
        return centre, raw.tanh(), _log_density(raw, noise, log_spread)


def _log_density(raw: Tensor, noise: Tensor, log_spread: Tensor) -> Tensor:
    """Of tanh(raw), where raw lies `noise` deviations from the Gaussian's centre."""
    log_slope = 2 * (log(2) - raw - functional.softplus(-2 * raw))
    return -(noise.square() / 2 + log(2 * pi) / 2 + log_spread + log_slope).sum(1)
