"""REINFORCE with a baseline (Williams, 1992), and the actor-critics A2C and A3C (Mnih et al., 2016).

They share one gradient. They differ in the critic's target, and in who gathers the steps.
"""

import copy
from dataclasses import dataclass, replace
from typing import Annotated, Literal, NamedTuple, Self

import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat
from torch import Tensor, nn
from torch.nn import functional

from pipeline.analysis.task_spec import TaskSpec
from pipeline.common.arrays import Array
from pipeline.common.errors import InputError
from pipeline.common.settings import Share
from pipeline.data.spaces import Spaces
from pipeline.learners.base import NeuralSettings, OnPolicyLearner
from pipeline.learners.classic.parameter_noise import ParameterNoise
from pipeline.learners.returns import advantages, td_target
from pipeline.nets.mlp import Architecture
from pipeline.nets.models import Actor, PolicyNet
from pipeline.nets.optim import adamw, minimise
from pipeline.nets.steps import Fragment


@dataclass(frozen=True)
class PolicyGradientSettings(Architecture, NeuralSettings):
    """conf/learner/a2c.yaml explains each. The architecture is the critic's."""

    names = "reinforce", "a2c", "a3c"
    actor_lr: PositiveFloat
    critic_lr: PositiveFloat
    target: Literal["monte_carlo", "td", "n_step", "gae"]
    trace: Share
    fragment_steps: Annotated[int, Field(gt=0, le=100_000)]
    workers: Annotated[int, Field(ge=0, le=64)]
    entropy_weight: NonNegativeFloat
    parameter_noise: NonNegativeFloat
    advantage_floor: PositiveFloat
    spread: PositiveFloat
    clone_spread: PositiveFloat
    cloning_weight: NonNegativeFloat

    @property
    def title(self) -> str:
        return "A3C" if self.workers else "REINFORCE" if self.target == "monte_carlo" else "A2C"

    @classmethod
    def fits(cls, spaces: Spaces, raw_images: bool) -> bool:
        return not raw_images

    def require_usable(self, spaces: Spaces, given: PolicyNet | None, device: str) -> None:
        super().require_usable(spaces, given, device)
        if self.workers and (self.target == "monte_carlo" or device != "cpu"):
            raise InputError("workers need device=cpu, and another learner.target than monte_carlo")

    def starting(self, trust: float, spec: TaskSpec | None = None) -> Self:
        if not trust:
            return replace(self, cloning_weight=0)
        weight = trust * self.cloning_weight
        return replace(self, spread=self.clone_spread, parameter_noise=0, cloning_weight=weight)

    def build(self, actor: Actor) -> "PolicyGradient":
        return PolicyGradient(actor, self)


class Samples(NamedTuple):
    """The usable steps of a fragment, a row each."""

    features: Tensor
    action: Tensor
    noise: Tensor
    """What parameter noise added to the actor's outputs."""
    advantage: Tensor
    target: Tensor
    """For the critic."""


class PolicyGradient(OnPolicyLearner):
    """Discrete actions follow a softmax, and others a Gaussian around the actor's."""

    checkpointed = "_critic", "_log_std", "_actor_optimiser", "_critic_optimiser", "_reward_sums", "_noise"
    actor: Actor

    def __init__(self, actor: Actor, settings: PolicyGradientSettings) -> None:
        super().__init__(actor)
        self.settings, self._anchor = settings, copy.deepcopy(actor).eval()
        self.fragment_steps, self.workers = settings.fragment_steps, settings.workers
        self.whole_episodes = settings.target == "monte_carlo"
        self._critic = settings.module(actor.encoder.feature_size, 1, layer_norm=True).to(actor.device)
        log_std = torch.full((actor.output_size,), settings.spread, device=actor.device).log()
        self._log_std = nn.ParameterList([] if actor.design.discrete else [log_std])
        self._actor_optimiser = adamw([*actor.net.parameters(), *self._log_std], settings.actor_lr)
        self._critic_optimiser = adamw(self._critic.parameters(), settings.critic_lr)
        self._reward_sums = torch.zeros(2, dtype=torch.float64)  # A tensor, so that workers share it.
        self._noise = ParameterNoise(actor, settings.parameter_noise * actor.design.discrete)

    def before_sharing(self) -> None:
        """Adam makes its running means at its first step. One with no gradient changes no weight."""
        for optimiser in (self._actor_optimiser, self._critic_optimiser):
            if not optimiser.state:
                for parameter in optimiser.param_groups[0]["params"]:
                    parameter.grad = torch.zeros_like(parameter)
                optimiser.step()
            optimiser.zero_grad()

    def explore(self, features: Tensor, *images: Tensor) -> Tensor:
        centre = self.actor.head(features) + self._noise(features[None])[0]
        if self.actor.design.discrete:
            drawn = (centre - torch.empty_like(centre).exponential_().log_()).argmax(1)
            return functional.one_hot(drawn, centre.shape[1]).float()
        return torch.addcmul(centre, self._log_std[0].exp(), torch.randn_like(centre))

    def update(
        self, fragment: Fragment, rewards: Array, discount: float, progress: float
    ) -> dict[str, Tensor]:
        rows = self._advantages(fragment, rewards, discount)
        self._noise.advance(fragment.ended, progress)
        return self._improve(rows, 1.01 - progress) if len(rows.action) else {}

    def _improve(self, samples: Samples, lr_scale: float) -> dict[str, Tensor]:
        """Maximise A log pi(a | s), with the advantage A, while V(s) regresses on its target."""
        log_density, penalty = self._density(samples)
        return self._step(-(samples.advantage * log_density).mean() + penalty, samples, lr_scale)

    def _step(self, actor_loss: Tensor, samples: Samples, lr_scale: float) -> dict[str, Tensor]:
        critic_loss = functional.mse_loss(self._critic(samples.features).flatten(), samples.target)
        minimise(self._critic_optimiser, critic_loss, lr_scale)
        minimise(self._actor_optimiser, actor_loss, lr_scale, max_norm=1)
        return {"critic_loss": critic_loss.detach()}

    def _density(self, samples: Samples) -> tuple[Tensor, Tensor]:
        """Each action's log density up to a constant, and a penalty for low entropy and for straying."""
        features, action = samples.features, samples.action
        centre = self.actor.head(features) + samples.noise
        if self.actor.design.discrete:
            logs = centre.log_softmax(1)
            log_density, entropy = (logs * action).sum(1), -(logs.exp() * logs).sum(1).mean()
        else:
            entropy = self._log_std[0].sum()
            log_density = -((action - centre) / self._log_std[0].exp()).square().sum(1) / 2 - entropy
        penalty = -self.settings.entropy_weight * entropy
        if self.settings.cloning_weight:
            with torch.no_grad():
                anchor = self._anchor.head(features)
            penalty = penalty + self.settings.cloning_weight * (centre - anchor).square().sum(1).mean()
        return log_density, penalty

    @torch.no_grad()
    def _advantages(self, fragment: Fragment, rewards: Array, discount: float) -> Samples:
        """With the advantages standardised."""
        steps, usable = fragment.steps, fragment.usable
        self._reward_sums += torch.tensor([(rewards[usable] ** 2).sum(), usable.sum()], dtype=torch.float64)
        # In these units, values stay within about 10 whatever the size of the task's rewards.
        unit = (
            float((self._reward_sums[0] / self._reward_sums[1].clamp_min(1) / (1 - discount)).sqrt()) or 1.0
        )
        both = self._critic(torch.cat([steps.features, steps.next_features]))
        values, next_values = both.cpu().numpy().reshape(2, *usable.shape)
        errors = td_target(rewards / unit, discount * ~fragment.terminated, next_values) - values
        trace = {"td": 0.0, "gae": self.settings.trace}.get(self.settings.target, 1.0)
        advantage = advantages(errors * usable, fragment.ended, discount, trace)[usable]
        target = advantage + values[usable]
        if (
            len(advantage) > 1
        ):  # Where all steps are as good, only the floor keeps noise from being scaled up.
            advantage = (advantage - advantage.mean()) / max(advantage.std(), self.settings.advantage_floor)
        chosen = torch.from_numpy(usable.ravel())
        return Samples(
            steps.features[chosen],
            fragment.drawn[chosen],
            self._noise(steps.features.view(*usable.shape, -1)).flatten(0, 1)[chosen],
            both.new_tensor(advantage),
            both.new_tensor(target),
        )
