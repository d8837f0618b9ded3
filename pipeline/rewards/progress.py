"""The default reward: a discriminator whose labels say how far along a demo a state lies."""

from dataclasses import dataclass

import numpy as np
import torch
from pydantic import NonNegativeFloat, PositiveFloat
from torch import Tensor
from torch.nn import functional

from pipeline.arrays import Array
from pipeline.data.ending import Ending
from pipeline.data.trajectory import Trajectory
from pipeline.nets.encoder import Encoder
from pipeline.nets.mlp import RewardNet
from pipeline.nets.optimiser import Optimiser
from pipeline.rewards.base import Reward
from pipeline.settings import StepCount, Width

_FIRST_ROUND_FACTOR = 4  # The first round starts from nothing.


@dataclass(frozen=True)
class ProgressSettings:
    """conf/reward/progress.yaml explains each."""

    hidden: Width
    lr: PositiveFloat
    batch_size: Width
    updates: StepCount
    feature_penalty: NonNegativeFloat
    steepness: PositiveFloat

    def build(self, encoder: Encoder, demos: list[Trajectory], capacity: int) -> Reward:
        return ProgressReward(encoder, demos, capacity, self)


class ProgressReward(Reward):
    """Demo states are labelled with their progress, the policy's with 0, and blends in between.

    Where the demos end in a goal, a policy episode that ends there too counts as a demo. Among the
    negatives, it would teach the reward to punish success. Without a goal, every demo state is a 1.
    """

    net: RewardNet

    def __init__(
        self, encoder: Encoder, demos: list[Trajectory], capacity: int, settings: ProgressSettings
    ) -> None:
        self._settings = settings
        self._ending = Ending.of(demos)
        self.net = RewardNet(encoder, settings.hidden).to(encoder.mean.device)
        self._optimiser = Optimiser(self.net, settings.lr, weight_decay=0.01)
        self._demos = _Pool(sum(len(demo.obs) for demo in demos), encoder)
        self._arrivals, self._negatives = _Pool(capacity, encoder), _Pool(capacity, encoder)
        for demo in demos:
            # In a correction, what the policy did before a takeover is what needed correcting.
            good = np.r_[demo.taught | (demo.taught[::-1].cumsum()[::-1] == 0), True]
            self._demos.add(demo.obs[good], self._progress(demo)[good])
        self._rounds = 0

    @property
    def never_arrived(self) -> bool:
        return self._ending.is_goal and not self._arrivals

    def score(self, obs: Array) -> Array:
        with torch.no_grad():
            scores: Array = self.net(torch.as_tensor(obs, device=self.net.device)).sigmoid().cpu().numpy()
        return scores

    def update(self, rollouts: list[Trajectory]) -> dict[str, float]:
        arrived = [bool(self._ending.reached(rollout.obs[-1])) for rollout in rollouts]
        for rollout, has_arrived in zip(rollouts, arrived, strict=True):
            if has_arrived:
                self._arrivals.add(rollout.obs, self._progress(rollout))
            else:
                self._negatives.add(rollout.obs, np.zeros(len(rollout.obs)))
        count = self._settings.updates * (1 if self._rounds else _FIRST_ROUND_FACTOR)
        self._rounds += 1
        loss = np.mean([self._train_on_batch() for _ in range(count)])
        return {"reward_loss": float(loss), "ended_like_demos": float(np.mean(arrived))}

    def _progress(self, trajectory: Trajectory) -> Array:
        """From 0 at the start to 1 from the last arrival at the goal onwards."""
        if not self._ending.is_goal:
            return np.ones(len(trajectory.obs))
        away = np.flatnonzero(~self._ending.reached(trajectory.obs[:-1]))
        arrival = away[-1] + 1 if away.size else 0
        share = np.minimum((np.arange(len(trajectory.obs)) + 1) / (arrival + 1), 1)
        return np.power(share, self._settings.steepness)

    def _train_on_batch(self) -> float:
        half = self._settings.batch_size
        rows = torch.cat([self._demos.sample(half), (self._arrivals or self._demos).sample(half)])
        if self._negatives:
            negatives = self._negatives.sample(len(rows))
            blends = negatives.lerp(rows, torch.rand(len(rows), 1, device=rows.device))
            rows = torch.cat([rows, negatives, blends])
        loss = functional.binary_cross_entropy_with_logits(self.net.head(rows[:, :-1]), rows[:, -1])
        self._optimiser.minimise(loss + self._settings.feature_penalty * self.net.feature_use())
        return float(loss.detach())


class _Pool:
    """A ring of rows, each a state's features followed by its label."""

    def __init__(self, capacity: int, encoder: Encoder) -> None:
        self._encoder = encoder
        self._rows = torch.empty(capacity, encoder.feature_size + 1, device=encoder.mean.device)
        self._added = 0

    def __len__(self) -> int:
        return min(self._added, len(self._rows))

    def add(self, obs: Array, labels: Array) -> None:
        places = torch.arange(self._added, self._added + len(obs), device=self._rows.device) % len(self._rows)
        self._rows[places, :-1] = self._encoder(self._rows.new_tensor(obs))
        self._rows[places, -1] = self._rows.new_tensor(labels)
        self._added += len(obs)

    def sample(self, count: int) -> Tensor:
        return self._rows[torch.randint(len(self), (count,), device=self._rows.device)]
