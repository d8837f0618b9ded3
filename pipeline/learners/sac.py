"""Soft actor-critic (Haarnoja et al., 2018): a squashed Gaussian policy that is rewarded for its entropy."""

from dataclasses import dataclass
from math import exp, log, pi

import torch
from pydantic import NonNegativeFloat, PositiveFloat
from torch import Tensor
from torch.nn import functional

from pipeline.learners.actor_critic import ActorCritic, ActorCriticSettings
from pipeline.nets.mlp import mlp
from pipeline.nets.models import Actor
from pipeline.nets.steps import Batch

_STD_HIDDEN = 32
_LOG_STD_RANGE = -4.0, 1.0
_EDGE = 1 - 1e-3  # A demo's action on the very bound has no density.


@dataclass(frozen=True)
class SacSettings(ActorCriticSettings):
    names = ("sac",)
    gives_density = True
    temperature: PositiveFloat
    temperature_rate: NonNegativeFloat
    target_entropy: float

    def build(self, actor: Actor) -> "Sac":
        return Sac(actor, self)


class Sac(ActorCritic):
    """The actor gives the Gaussian's mean, so it can start as a clone. Another net gives its deviation."""

    checkpointed = "std_net", "temperature"
    settings: SacSettings

    def __init__(self, actor: Actor, settings: SacSettings) -> None:
        super().__init__(actor, settings)
        self.std_net = mlp([actor.encoder.feature_size, _STD_HIDDEN, actor.output_size]).to(actor.device)
        self.actor_optimiser.add_param_group({"params": list(self.std_net.parameters())})
        self.temperature = settings.temperature

    def update(self, batch: Batch, progress: float) -> dict[str, Tensor]:
        """With actions drawn from pi and the temperature alpha, the critics regress on
        y = r + gamma (Q'(s', a') - alpha log pi(a' | s')),
        and the actor climbs Q(s, a) - alpha log pi(a | s).
        """
        self.begin_update(progress)
        with torch.no_grad():
            _, next_action, log_density = self._sample(batch.next_features)
            next_value = self.target_value(batch.next_features, next_action) - self.temperature * log_density
        figures = self.update_critics(batch, batch.target(next_value))

        if self.updates % self.settings.actor_delay == 0:
            if self.warmed_up:
                mean, action, log_density = self._sample(batch.features)
                self._update_temperature(-float(log_density.detach().mean()) / action.shape[1])
                value = self.critics.first(batch.features, action) - self.temperature * log_density
                self.update_actor(batch.features, mean.tanh(), value)
            self.update_averages()
        return figures

    def explore(self, features: Tensor, *images: Tensor) -> Tensor:
        return self._sample(features)[1]

    def log_density(self, features: Tensor, action: Tensor) -> Tensor:
        mean, log_std = self._gaussian(features)
        raw = action.clamp(-_EDGE, _EDGE).atanh()
        return _log_density(raw, (raw - mean) / log_std.exp(), log_std)

    def _update_temperature(self, entropy: float) -> None:
        """The target falls with the learning rate, as the saved policy has no noise."""
        shortfall = self.settings.target_entropy + log(self.lr_scale) - entropy
        self.temperature *= exp(self.settings.temperature_rate * max(-1, min(shortfall, 1)))

    def _gaussian(self, features: Tensor) -> tuple[Tensor, Tensor]:
        least, most = _LOG_STD_RANGE
        return self.actor.centre(features), least + (most - least) * self.std_net(features).sigmoid()

    def _sample(self, features: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The Gaussian's mean, an action, and its log density."""
        mean, log_std = self._gaussian(features)
        noise = torch.randn_like(mean)
        raw = mean + log_std.exp() * noise
        return mean, raw.tanh(), _log_density(raw, noise, log_std)


def _log_density(raw: Tensor, noise: Tensor, log_std: Tensor) -> Tensor:
    """Of tanh(raw), where raw lies `noise` deviations from the Gaussian's mean."""
    log_derivative = 2 * (log(2) - raw - functional.softplus(-2 * raw))  # log(1 - tanh(raw)^2)
    return -(noise.square() / 2 + log(2 * pi) / 2 + log_std + log_derivative).sum(1)
