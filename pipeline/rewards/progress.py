"""The default reward: a discriminator that tells how far along a demo a state lies, and a funnel."""

from collections import deque
from dataclasses import dataclass

import numpy as np
import torch
from pydantic import PositiveFloat
from torch import Tensor

from pipeline.common.arrays import Array
from pipeline.data.trajectory import Trajectory
from pipeline.nets.mlp import RewardNet
from pipeline.nets.steps import Steps
from pipeline.rewards.adversarial import Adversarial, AdversarialSettings, blended_loss
from pipeline.rewards.base import Situation
from pipeline.rewards.funnel import Funnel, Path
from pipeline.rewards.hardening import HardeningSettings, hardened
from pipeline.rewards.pool import Pool

_LEAST_SHARE = 0.25
_GOOD_PATHS = 200  # The funnel is built from the newest. A trained policy dithers less than its demos.


@dataclass(frozen=True)
class ProgressSettings(AdversarialSettings):
    steepness: PositiveFloat
    funnel_steepness: PositiveFloat
    hardening: HardeningSettings

    def build(self, situation: Situation) -> "ProgressReward":
        return ProgressReward(situation, self)


class ProgressReward(Adversarial):
    """Demo states are labelled with their progress, the policy's with 0, and blends in between.

    Where the demos end in a goal, a policy episode that ends there too counts as a demo. Among the
    negatives, it would teach the reward to punish success. Without a goal, every demo state is a 1.
    """

    def __init__(self, situation: Situation, settings: ProgressSettings) -> None:
        self._settings, self._ending = settings, situation.ending
        self._net = RewardNet(situation.encoder, settings.hidden)
        super().__init__(situation, settings, self._net.body)
        self._telling = self._encoder.per_feature(self._ending.telling)
        self._demos = Pool.of(
            [self._labelled(demo, self._progress(demo), _worth_imitating(demo)) for demo in situation.demos]
        )
        arriving = [demo for demo in situation.demos if self._ending.reached(demo)[-1]]
        self._good = deque(map(self._path, arriving or situation.demos), _GOOD_PATHS)
        self._funnel = Funnel(self._good, settings.funnel_steepness)
        self._arrivals, self._negatives, self._seen = (Pool(situation.capacity) for _ in range(3))
        self._demo_states = Pool.of([self._telling.new_tensor(demo.obs) for demo in situation.demos])

    @property
    def never_arrived(self) -> bool:
        return self._ending.is_goal and not self._arrivals

    def score(self, steps: Steps) -> Tensor:
        features = steps.next_features * self._telling
        return (self._funnel(features) + self._net.head(features)) / 2

    def update(self, rollouts: list[Trajectory]) -> dict[str, float]:
        self._arrived = 0
        row = super().update(rollouts)
        self._funnel = Funnel(self._good, self._settings.funnel_steepness)
        return row | {"ended_like_demos": self._arrived / len(rollouts)}

    def reusable(self) -> RewardNet:
        """The discriminator has met only this policy, and may be wrong elsewhere. It only scales the pay."""

        def worth(features: Tensor) -> Tensor:
            return self._funnel(features) * (_LEAST_SHARE + (1 - _LEAST_SHARE) * self._net.head(features))

        encoder = self._encoder.blind_to(torch.as_tensor(~self._ending.telling))
        return hardened(worth, self._draw_states, encoder, self._settings.hardening)

    def _draw_states(self, count: int) -> Tensor:
        from_demos = torch.rand(count, 1, device=self._telling.device) < 0.4
        seen = (self._seen or self._demo_states).sample(count)
        return torch.where(from_demos, self._demo_states.sample(count), seen)

    def _remember(self, rollout: Trajectory) -> None:
        self._seen.add(self._telling.new_tensor(rollout.obs))
        if self._ending.reached(rollout)[-1]:
            self._arrived += 1
            self._arrivals.add(self._labelled(rollout, self._progress(rollout)))
            self._good.append(self._path(rollout))
        else:
            self._negatives.add(self._labelled(rollout, np.zeros(len(rollout.obs))))

    def _loss(self) -> Tensor:
        half = max(self._batch_size // 2, 1)
        positives = torch.cat([self._demos.sample(half), (self._arrivals or self._demos).sample(half)])
        return blended_loss(self._net.body, positives, (self._negatives or self._demos).sample(2 * half))

    def _progress(self, trajectory: Trajectory) -> Array:
        """From 0 at the start to 1 from the last arrival at the goal onwards."""
        share = np.minimum((np.arange(len(trajectory.obs)) + 1) / (self._arrival(trajectory) + 1), 1)
        return np.power(share, self._settings.steepness)

    def _arrival(self, trajectory: Trajectory) -> int:
        """The state from which it stays at the goal. Without a goal, the first."""
        away = np.flatnonzero(~self._ending.reached(trajectory)[:-1])
        return int(away[-1]) + 1 if self._ending.is_goal and away.size else 0

    def _path(self, trajectory: Trajectory) -> Path:
        steps_left = self._arrival(trajectory) - np.arange(len(trajectory.obs))
        chosen = _worth_imitating(trajectory)
        if self._ending.is_goal:  # The stay at the goal would crowd out the way there.
            chosen &= (steps_left > 0) | (steps_left % 8 == 0)
            chosen[-1] |= not chosen.any()
        return Path(self._features(trajectory)[chosen], self._telling.new_tensor(steps_left[chosen]).relu())

    def _features(self, trajectory: Trajectory) -> Tensor:
        return self._encoder.forward(self._telling.new_tensor(trajectory.obs)) * self._telling

    def _labelled(self, trajectory: Trajectory, labels: Array, chosen: Array | slice = slice(None)) -> Tensor:
        """Rows of a state's features followed by its label."""
        rows = torch.column_stack([self._features(trajectory), self._telling.new_tensor(labels)])
        return self._absorbed(trajectory, rows[chosen])


def _worth_imitating(demo: Trajectory) -> Array:
    """Its states, but for those before a takeover: what the policy did there is what needed correcting."""
    good: Array = np.r_[demo.taught | (demo.taught[::-1].cumsum()[::-1] == 0), True]
    return good
