"""Train a learner from replay, and a reward against it, from the learner's own rollouts."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from torch import Tensor

from pipeline.common.console import console, progress_bar
from pipeline.common.errors import InputError
from pipeline.common.seeds import Purpose, episode_seeds
from pipeline.data.episode import Episode
from pipeline.envs.rollout import Rollout
from pipeline.learners.base import OffPolicyLearner
from pipeline.learners.policies import ExploringPolicy
from pipeline.nets.steps import Batch
from pipeline.rewards.base import Reward
from pipeline.training.jobs import Rows
from pipeline.training.loop import Loop, TrainingConfig
from pipeline.training.replay import Replay

_TEST_INTERVAL = 2500  # Steps of training between tests of the policy.
_VISIBLE_REWARD = 0.1  # A step. Much less is lost in a critic's own noise.
_LAST_MISS_SHARE = 0.06  # Of a streak, at the end of the budget.


class OffPolicyLoop(Loop):
    """Physics runs on another thread while the learner updates.

    The two meet at every step, so the seed still fixes the result.
    """

    checkpointed = (
        "learner",
        "_reward",
        "_rng",
        "_policy",
        "_rollout",
        "_replay",
        "_updates_owed",
        "_tested_at",
        "_reward_scale",
        "solved",
    )

    def __init__(self, config: TrainingConfig, learner: OffPolicyLearner, reward: Reward) -> None:
        super().__init__(config)
        self.learner, self._reward, self._count = learner, reward, config.env_count
        spaces, settings = config.probe.record.spaces, config.settings
        self._rng = np.random.default_rng(config.seed)
        spec = config.spec if config.goal_test else None
        self._policy = ExploringPolicy(learner, spaces, self._count, settings, self._rng, spec)
        self._rollout = Rollout(
            config.make_envs(self._count), self._policy, episode_seeds(Purpose.TRAIN, config.seed)
        )
        capacity = max(min(settings.capacity, config.steps), min(config.probe.horizon, config.steps))
        self._replay = Replay(
            learner.actor.encoder,
            spaces.unit_size,
            config.demos,
            capacity,
            reward.score,
            settings.shaping,
            reward.bonus,
        )
        # A longer task gets larger batches and fewer of them, so that a step costs the same.
        self._length = config.length if config.spec else learner.actor.encoder.stages
        self._updates_owed, self._tested_at = 0.0, self.used
        self._reward_scale = 0.0  # Until the first update.

    def run(self) -> Rows:
        config, count, rollout = self._config, self._count, self._rollout
        budget = config.steps
        episodes: list[Episode] = []
        losses: dict[str, Tensor] = {}
        batches = self._batches()
        label = "inverse RL" if self._reward.learns and config.demos else "RL"
        with ThreadPoolExecutor(1) as physics, progress_bar(label, budget, self.used) as advance:
            while self.used + count <= budget and not self.solved:
                self.used += count
                stepping = physics.submit(rollout.step, self._policy.act(rollout.obs))
                if len(self._replay):
                    self._updates_owed += count * config.settings.updates_per_step / self._length
                while self._updates_owed >= 1:
                    losses = self._update(next(batches), self.used / budget)
                if not all(loss.isfinite() for loss in losses.values()):
                    raise InputError(f"training diverged after {self.used} steps: try lower learning rates")
                episodes += self._sound(stepping.result())
                advance(count)

                full = self._round_is_full(episodes, count)
                if full or self.used + count > budget:
                    figures = {}
                    if full:
                        before = self.used
                        figures = self._end_round(episodes + self._test_policy())
                        advance(self.used - before)
                    episodes, batches = [], self._batches()
                    last = self.solved or self.used + count > budget
                    yield self._row(figures | {name: loss.item() for name, loss in losses.items()}, last)

    def _test_policy(self) -> list[Episode]:
        """Now and then, play the policy without noise until it misses the goal, or makes a whole streak.

        In the second half of the budget, ever less is left to gain, and a few misses are let pass. Any
        sooner, a policy that fails one episode in twelve would get through one of its many tests by luck.
        Returns the episodes, to learn from like any others.
        """
        config, test = self._config, self._config.goal_test
        is_due = self.used - self._tested_at >= _TEST_INTERVAL * config.length
        if not (test and self.learner.warmed_up and is_due):
            return []
        if not (streak := test.streak(config.settings.goal_streak)):
            return []
        misses = int(_LAST_MISS_SHARE * streak * max(2 * self.used / config.steps - 1, 0))
        trial = test.play(self.learner.result, streak, self.used, misses, config.steps - self.used)
        self.used += trial.steps
        self.solved, self._tested_at = trial.passed >= streak - misses, self.used
        # Nothing says what shaping terms would have given them.
        return [episode for episode in trial.episodes if not (episode.blew_up or config.extrinsic)]

    def _update(self, batch: Batch, progress: float) -> dict[str, Tensor]:
        self._updates_owed -= 1
        self._reward_scale = self._reward_scale or self._first_reward_scale()
        losses = self.learner.update(batch._replace(reward=batch.reward * self._reward_scale), progress)
        errors = losses.pop("errors", None)
        if batch.rows is not None and errors is not None:
            self._replay.prioritise(batch.rows, errors)
        return losses

    def _first_reward_scale(self) -> float:
        most = self._config.settings.most_reward_scale
        scale = float(np.clip(_VISIBLE_REWARD / max(self._replay.mean_reward, 1e-9), 1, most))
        if scale > 1:
            console.print(f"The first episodes got little reward, so the critics see it times {scale:.2g}")
        return scale

    def _end_round(self, episodes: list[Episode]) -> dict[str, float]:
        spec, weight = self._config.spec, self._config.settings.absorbing_weight
        rollouts, figures = self._update_reward(self._reward, self.learner.actor, episodes)
        if self._reward.learns:
            self._replay.rescore()
        for trajectory in map(spec.until_spoiled, rollouts) if spec else rollouts:
            self._replay.add(trajectory, np.where(spec.absorbing(trajectory) if spec else False, weight, 1))
        return figures

    def _batches(self) -> Iterator[Batch]:
        settings = self._config.settings
        correction = 0.4 + 0.6 * self.used / self._config.steps  # Schaul et al.'s schedule.
        return self._replay.batches(
            round(settings.batch_size * self._length),
            settings.demo_share,
            self._config.n_step,
            self._config.discount,
            self._rng,
            settings.priority,
            correction,
        )
