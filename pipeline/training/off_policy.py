"""Train a learner and a reward against each other, from the learner's own rollouts."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from statistics import fmean
from typing import Annotated

import numpy as np
import torch
from pydantic import Field

from pipeline.console import progress_bar
from pipeline.data.ending import Ending
from pipeline.data.episode import Episode
from pipeline.data.trajectory import Trajectory
from pipeline.envs.task import TaskEnvs, make
from pipeline.errors import InputError
from pipeline.learners.actor_critic import ActorCritic
from pipeline.learners.policies import Exploration, ExploringPolicy
from pipeline.nets.eyes import sense
from pipeline.rewards.base import Reward
from pipeline.rollout import Rollout
from pipeline.seeds import Purpose, episode_seeds
from pipeline.settings import Share, StepCount, Width
from pipeline.training.replay import Replay

_MOST_ENVS = 16
_FEWEST_ROUNDS = 4


@dataclass(frozen=True)
class TrainingSettings(Exploration):
    """conf/training/default.yaml explains each."""

    round_steps: StepCount
    updates_per_step: Annotated[float, Field(gt=0, le=100)]
    batch_size: Width
    demo_share: Share
    settled_weight: Annotated[float, Field(gt=0, le=1)]
    discount: Annotated[float, Field(ge=0, lt=1)]
    shaping: Share
    n_step: Annotated[int, Field(gt=0, le=100)]
    capacity: Annotated[int, Field(ge=1000, le=10_000_000)]


def train(
    probe: TaskEnvs,
    learner: ActorCritic,
    reward: Reward,
    demos: list[Trajectory],
    ending: Ending | None,
    steps: int,
    seed: int,
    settings: TrainingSettings,
) -> Iterator[dict[str, float]]:
    """Use at most `steps` steps of environments like `probe`, and yield metrics after each round.

    Physics runs on another thread while the learner updates. The two meet at every step, so the
    seed still fixes the result.
    """
    started = time.perf_counter()
    spaces = probe.record.spaces
    count = int(np.clip(min(settings.round_steps, steps // _FEWEST_ROUNDS) // probe.horizon, 1, _MOST_ENVS))
    envs = make(probe.record.task, count)
    rng = np.random.default_rng(seed)
    policy = ExploringPolicy(learner, spaces, count, settings, rng)
    rollout = Rollout(envs, policy, episode_seeds(Purpose.TRAIN, seed))
    capacity = max(min(settings.capacity, steps), envs.horizon)
    replay = Replay(
        learner.actor.encoder, spaces.action_size, demos, capacity, reward.score, settings.shaping
    )
    draw = partial(
        replay.batches, settings.batch_size, settings.demo_share, settings.n_step, settings.discount, rng
    )
    batches = draw()

    episodes: list[Episode] = []
    losses: dict[str, torch.Tensor] = {}
    updates_owed = 0.0
    budget = steps - steps % count
    with (
        ThreadPoolExecutor(1) as physics,
        progress_bar("inverse RL" if reward.learns else "RL", budget) as advance,
    ):
        for used in range(count, budget + 1, count):
            stepping = physics.submit(rollout.step, policy.act(rollout.obs))
            updates_owed += count * settings.updates_per_step if len(replay) else 0
            while updates_owed >= 1:
                losses = learner.update(next(batches), used / budget)
                updates_owed -= 1
            if not all(loss.isfinite() for loss in losses.values()):
                raise InputError(f"training diverged after {used} steps: try lower learning rates")
            episodes += stepping.result()
            advance(count)

            row: dict[str, float] = {}
            if 2 * sum(map(len, episodes)) >= count * envs.horizon:
                rollouts = [
                    Trajectory.of(episode, spaces, sense(episode.obs, spaces, learner.actor.encoder.eyes))
                    for episode in episodes
                ]
                row = reward.update(rollouts) | _for_the_log(episodes)
                if reward.learns:
                    replay.rescore()
                for trajectory in rollouts:
                    settled = ending.settled(trajectory) if ending else False
                    replay.add(trajectory, np.where(settled, settings.settled_weight, 1))
                batches = draw()
                episodes = []
            if row or used == budget:
                clock = {"env_steps": used, "wall_seconds": round(time.perf_counter() - started, 2)}
                yield clock | row | {name: float(loss) for name, loss in losses.items()}


def _for_the_log(episodes: list[Episode]) -> dict[str, float]:
    """The environment's verdict on the exploring policy. It is written down and never acted on."""
    row = {"train_return": fmean(float(episode.rewards.sum()) for episode in episodes)}
    if episodes[0].success is not None:
        row["train_success"] = fmean(bool(episode.success) for episode in episodes)
    return row
