"""Train a policy-gradient learner on fragments of its newest steps."""

from collections.abc import Iterable

import numpy as np
import torch

from pipeline.common.arrays import Array
from pipeline.common.console import progress_bar
from pipeline.common.seeds import Purpose, episode_seeds
from pipeline.data.episode import Episode
from pipeline.envs.rollout import Rollout
from pipeline.envs.task import TaskEnvs
from pipeline.learners.policies import LearningPolicy
from pipeline.learners.policy_gradient import PolicyGradient
from pipeline.learners.returns import absorbed
from pipeline.nets.steps import Fragment, Steps
from pipeline.rewards.base import Reward
from pipeline.training.course import Course, Loop
from pipeline.training.jobs import Rows


class Collector:
    def __init__(self, envs: TaskEnvs, learner: PolicyGradient, seeds: Iterable[int]) -> None:
        self._learner, self._policy = learner, LearningPolicy(learner, envs.record.spaces)
        self._rollout, self._count = Rollout(envs, self._policy, seeds), envs.vector.num_envs

    @torch.no_grad()
    def collect(self, room: int) -> tuple[Fragment, list[Episode]]:
        """At most `room` steps in each environment. Also returns the episodes that ended."""
        settings, encoder, policy = self._learner.settings, self._learner.actor.encoder, self._policy
        whole_episodes = settings.target == "monte_carlo"
        rows: list[tuple[Array, ...]] = []
        episodes, all_ended = [], np.zeros(self._count, bool)
        while len(rows) < room and (
            len(rows) < settings.fragment_steps or (whole_episodes and not all_ended.all())
        ):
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
        obs, drawn, next_obs, earned = (
            encoder.mean.new_tensor(np.nan_to_num(column, posinf=0, neginf=0)).flatten(0, 1)
            for column in numbers
        )
        size = len(encoder.mean)
        steps = Steps(
            encoder(obs), drawn.clamp(-1, 1), encoder(next_obs), obs[:, :size], next_obs[:, :size], earned
        )
        return Fragment(steps, drawn, terminated, ended, usable), episodes


@torch.no_grad()
def rewards_for(steps: Steps, terminated: Array, reward: Reward, discount: float) -> Array:
    """Of the shape of `terminated`."""
    scores, bonuses = (
        pay(steps.present()).cpu().numpy().reshape(terminated.shape) for pay in (reward.score, reward.bonus)
    )
    return np.asarray(scores + bonuses + terminated * discount * absorbed(scores, discount))


class PolicyGradientLoop(Loop):
    """What the loop in one process and the one with workers share."""

    def __init__(self, course: Course, learner: PolicyGradient, reward: Reward) -> None:
        super().__init__(course)
        self.learner, self._reward, self._count = learner, reward, course.env_count
        self._waiting: list[Episode] = []
        self._figures: dict[str, float] = {}

    def _after_fragment(self, episodes: list[Episode], losses: dict[str, float], last: bool) -> Rows:
        episodes = self._sound(episodes)
        if self._reward.learns:
            self._waiting += episodes
            if self._round_is_full(self._waiting, self._count):
                self._waiting, self._figures = (
                    [],
                    self._teach(self._reward, self.learner.actor, self._waiting)[1],
                )
        if last or not self._waiting:
            self._waiting = []
            yield self._row(self._figures | losses, last)


class OnPolicyLoop(PolicyGradientLoop):
    def __init__(self, course: Course, learner: PolicyGradient, reward: Reward) -> None:
        super().__init__(course, learner, reward)
        self._collector = Collector(
            course.make_envs(self._count), learner, episode_seeds(Purpose.TRAIN, course.seed)
        )

    def run(self) -> Rows:
        budget, discount = self._course.steps, self._course.settings.discount
        with progress_bar("RL", budget, self.used) as advance:
            while room := (budget - self.used) // self._count:
                fragment, episodes = self._collector.collect(room)
                rewards = rewards_for(fragment.steps, fragment.terminated, self._reward, discount)
                losses = self.learner.update(fragment, rewards, discount, self.used / budget)
                self.used += rewards.size
                advance(rewards.size)
                last = budget - self.used < self._count
                yield from self._after_fragment(
                    episodes, {name: float(loss) for name, loss in losses.items()}, last
                )
