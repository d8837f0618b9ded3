"""The default reward: a discriminator that tells how far along a demo a state lies, and a phase potential."""

from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from pydantic import PositiveFloat
from torch import Tensor

from pipeline.common.arrays import Array
from pipeline.data.trajectory import Trajectory
from pipeline.nets.models import RewardNet
from pipeline.nets.steps import Steps
from pipeline.rewards.adversarial import Adversarial, AdversarialSettings, mixup_loss
from pipeline.rewards.base import RewardContext
from pipeline.rewards.distillation import DistillationSettings, distilled
from pipeline.rewards.phase_potential import GoodEpisode, PhasePotential
from pipeline.rewards.pool import Pool

_LEAST_SHARE = 0.25
_GOOD_EPISODES = 200  # The newest: a trained policy dithers less than its demos.


@dataclass(frozen=True)
class ProgressSettings(AdversarialSettings):
    steepness: PositiveFloat
    potential_steepness: PositiveFloat
    distillation: DistillationSettings

    def build(self, context: RewardContext) -> "ProgressReward":
        return ProgressReward(context, self)


class ProgressReward(Adversarial):
    """Demo states are labelled with their progress, the policy's with 0, and blends in between.

    Where the demos end in a goal, a policy episode that ends there too counts as a demo. Among the
    negatives, it would teach the reward to punish success. Without a goal, every demo state is a 1.
    """

    checkpointed = "_arrivals", "_negatives", "_seen"
    settings: ProgressSettings

    def __init__(self, context: RewardContext, settings: ProgressSettings) -> None:
        self._goal = context.spec.goal
        self._net = RewardNet(context.encoder, settings)
        super().__init__(context, settings, self._net.net)
        self._feature_mask = self.encoder.per_feature(self._goal.feature_mask)
        self._demos = Pool.of(
            [self._labelled(demo, self._progress(demo), _to_imitate(demo)) for demo in context.demos]
        )
        arriving = [demo for demo in context.demos if self._goal.reached(demo)[-1]]
        self._good = deque(map(self._good_episode, arriving or context.demos), _GOOD_EPISODES)
        self._potential = PhasePotential(self._good, settings.potential_steepness)
        self._arrivals, self._negatives, self._seen = (Pool(context.capacity) for _ in range(3))
        self._demo_states = Pool.of([self.encoder.tensor(demo.obs) for demo in context.demos])

    @property
    def never_arrived(self) -> bool:
        return self._goal.is_goal and not self._arrivals

    def score(self, steps: Steps) -> Tensor:
        features = steps.next_features * self._feature_mask
        return (self._potential(features) + self._net.head(features)) / 2

    def update(self, rollouts: list[Trajectory]) -> dict[str, float]:
        self._arrived = 0
        row = super().update(rollouts)
        self._potential = PhasePotential(self._good, self.settings.potential_steepness)
        return row | {"ended_like_demos": self._arrived / len(rollouts)}

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"good": list(self._good)}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        super().load_state_dict(state)
        self._good = deque((GoodEpisode(*each) for each in state["good"]), _GOOD_EPISODES)
        self._potential = PhasePotential(self._good, self.settings.potential_steepness)

    def reusable(self) -> RewardNet:
        """The discriminator has met only this policy, and may be wrong elsewhere. It only scales it."""

        def teacher(features: Tensor) -> Tensor:
            return self._potential(features) * (_LEAST_SHARE + (1 - _LEAST_SHARE) * self._net.head(features))

        encoder = self.encoder.ignoring(torch.as_tensor(~self._goal.feature_mask))
        return distilled(teacher, self._draw_states, encoder, self.settings.distillation)

    def _draw_states(self, count: int) -> Tensor:
        from_demos = torch.rand(count, 1, device=self._feature_mask.device) < 0.4
        seen = (self._seen or self._demo_states).sample(count)
        return torch.where(from_demos, self._demo_states.sample(count), seen)

    def remember(self, rollout: Trajectory) -> None:
        self._seen.add(self.encoder.tensor(rollout.obs))
        if self._goal.reached(rollout)[-1]:
            self._arrived += 1
            self._arrivals.add(self._labelled(rollout, self._progress(rollout)))
            self._good.append(self._good_episode(rollout))
        else:
            self._negatives.add(self._labelled(rollout, np.zeros(len(rollout.obs))))

    def loss(self) -> Tensor:
        half = max(self.settings.batch_size // 2, 1)
        positives = torch.cat([self._demos.sample(half), (self._arrivals or self._demos).sample(half)])
        return mixup_loss(self._net.net, positives, (self._negatives or self._demos).sample(2 * half))

    def _progress(self, trajectory: Trajectory) -> Array:
        """From 0 at the start to 1 from the last arrival at the goal onwards."""
        share = np.minimum((np.arange(len(trajectory.obs)) + 1) / (self._arrival(trajectory) + 1), 1)
        return np.power(share, self.settings.steepness)

    def _arrival(self, trajectory: Trajectory) -> int:
        """The state from which it stays at the goal. Without a goal, the first."""
        away = np.flatnonzero(~self._goal.reached(trajectory)[:-1])
        return int(away[-1]) + 1 if self._goal.is_goal and away.size else 0

    def _good_episode(self, trajectory: Trajectory) -> GoodEpisode:
        steps_left = self._arrival(trajectory) - np.arange(len(trajectory.obs))
        chosen = _to_imitate(trajectory)
        if self._goal.is_goal:  # The stay at the goal would crowd out the way there.
            chosen &= (steps_left > 0) | (steps_left % 8 == 0)
            chosen[-1] |= not chosen.any()
        return GoodEpisode(self._features(trajectory)[chosen], self.encoder.tensor(steps_left[chosen]).relu())

    def _features(self, trajectory: Trajectory) -> Tensor:
        return self.encoder.forward(self.encoder.tensor(trajectory.obs)) * self._feature_mask

    def _labelled(self, trajectory: Trajectory, labels: Array, chosen: Array | slice = slice(None)) -> Tensor:
        """Rows of a state's features followed by its label."""
        rows = torch.column_stack([self._features(trajectory), self.encoder.tensor(labels)])
        return self.with_absorbing(trajectory, rows[chosen])


def _to_imitate(demo: Trajectory) -> Array:
    """Its states, but for those before a takeover: what the policy did there is what needed correcting."""
    good: Array = np.r_[demo.taught | (demo.taught[::-1].cumsum()[::-1] == 0), True]
    return good
