"""Train a policy-gradient learner on fragments of its newest steps."""

from collections.abc import Iterable
from typing import ClassVar

import numpy as np
import torch

from pipeline.common.arrays import Array
from pipeline.common.console import progress_bar
from pipeline.common.seeds import Purpose, episode_seeds
from pipeline.data.episode import Episode
from pipeline.envs.rollout import Rollout
from pipeline.envs.task import TaskEnvs
from pipeline.learners.base import OnPolicyLearner
from pipeline.learners.policies import LearningPolicy
from pipeline.learners.returns import n_step_fold
from pipeline.nets.state import Stateful
from pipeline.nets.steps import Fragment, Steps
from pipeline.rewards.base import Reward
from pipeline.training.jobs import Rows
from pipeline.training.loop import Loop, TrainingConfig


class Collector(Stateful):
    checkpointed = "_policy", "_rollout"

    def __init__(self, envs: TaskEnvs, learner: OnPolicyLearner, seeds: Iterable[int]) -> None:
        self._learner, self._policy = learner, LearningPolicy(learner, envs.record.spaces)
        self._rollout, self._count = Rollout(envs, self._policy, seeds), envs.vector.num_envs

    @torch.no_grad()
    def collect(self, room: int) -> tuple[Fragment, list[Episode]]:
        """At most `room` steps in each environment. Also returns the episodes that ended."""
        encoder, policy = self._learner.actor.encoder, self._policy
        fragment_steps, whole_episodes = self._learner.fragment_steps, self._learner.whole_episodes
        rows: list[tuple[Array, ...]] = []
        episodes, all_ended = [], np.zeros(self._count, bool)
        while len(rows) < room and (len(rows) < fragment_steps or (whole_episodes and not all_ended.all())):
            actions = policy.act(self._rollout.obs)
            ended = self._rollout.advance(actions)
            after = policy.peek(self._rollout.obs)
            rows.append((policy.numbers, policy.drawn, after, *self._rollout.last_step(), ended))
            episodes += self._rollout.collect_ended(ended)
            all_ended |= ended
        *numbers, terminated, blew_up, ended = map(np.array, zip(*rows, strict=True))
        usable = ~blew_up
        if whole_episodes:
            usable &= np.logical_or.accumulate(ended[::-1])[::-1]
        obs, drawn, next_obs, extrinsic = (
            encoder.tensor(np.nan_to_num(column, posinf=0, neginf=0)).flatten(0, 1) for column in numbers
        )
        size = encoder.obs_size
        steps = Steps(
            encoder(obs), drawn.clamp(-1, 1), encoder(next_obs), obs[:, :size], next_obs[:, :size], extrinsic
        )
        return Fragment(steps, drawn, terminated, ended, usable), episodes


class FragmentLoop(Loop):
    """What the loop in one process and the one with workers share."""

    checkpointed: ClassVar[tuple[str, ...]] = ("learner", "_reward", "_figures")

    def __init__(self, config: TrainingConfig, learner: OnPolicyLearner, reward: Reward) -> None:
        super().__init__(config)
        self.learner, self._reward, self._count = learner, reward, config.env_count
        self._waiting: list[Episode] = []
        self._figures: dict[str, float] = {}

    @torch.no_grad()
    def _rewards_for(self, steps: Steps, terminated: Array) -> Array:
        """Of the shape of `terminated`. Each step is a window of one."""
        present = steps.present(self.learner.actor.encoder)
        scores, bonuses = (
            part(present).cpu().numpy()[:, None] for part in (self._reward.score, self._reward.bonus)
        )
        lengths, discount = np.ones(terminated.size, int), self._config.discount
        return n_step_fold(scores, lengths, terminated.ravel(), discount, bonuses)[0].reshape(
            terminated.shape
        )

    def _after_fragment(self, episodes: list[Episode], losses: dict[str, float], last: bool) -> Rows:
        episodes = self._sound(episodes)
        if self._reward.learns:
            self._waiting += episodes
            if self._round_is_full(self._waiting, self._count):
                self._waiting, self._figures = (
                    [],
                    self._update_reward(self._reward, self.learner.actor, self._waiting)[1],
                )
        if last or not self._waiting:
            self._waiting = []
            yield self._row(self._figures | losses, last)


class OnPolicyLoop(FragmentLoop):
    checkpointed = ("_collector",)

    def __init__(self, config: TrainingConfig, learner: OnPolicyLearner, reward: Reward) -> None:
        super().__init__(config, learner, reward)
        self._collector = Collector(
            config.make_envs(self._count), learner, episode_seeds(Purpose.TRAIN, config.seed)
        )

    def run(self) -> Rows:
        budget, discount = self._config.steps, self._config.discount
        with progress_bar("RL", budget, self.used) as advance:
            while room := (budget - self.used) // self._count:
                fragment, episodes = self._collector.collect(room)
                rewards = self._rewards_for(fragment.steps, fragment.terminated)
                losses = self.learner.update(fragment, rewards, discount, self.used / budget)
                self.used += rewards.size
                advance(rewards.size)
                last = budget - self.used < self._count
                yield from self._after_fragment(
                    episodes, {name: loss.item() for name, loss in losses.items()}, last
                )
