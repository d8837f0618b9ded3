"""Play a policy without noise, and count the episodes that pass the learned goal test.

This is how training chooses between policies and when to stop. It reads observations alone, and never the
environment's reward or success flag.
"""

import sys
from dataclasses import dataclass, replace
from functools import cached_property

from pipeline.analysis.goal import GoalModel
from pipeline.analysis.task_spec import TaskSpec
from pipeline.common.arrays import Array, Obs
from pipeline.common.seeds import Purpose, episode_seeds
from pipeline.data.episode import Episode
from pipeline.data.spaces import Spaces
from pipeline.envs.rollout import Rollout
from pipeline.envs.task import TaskEnvs, make
from pipeline.learners.policies import TrainedPolicy
from pipeline.learners.watches import GoalWatch
from pipeline.nets.models import PolicyNet

_ENVS = 5  # Few, since all go on stepping until the last episode has ended.
_SHARE = 0.05  # Of the budget, for one trial.
_STREAK_SHARE, _SHORTEST_STREAK = 0.15, 10


@dataclass(frozen=True)
class Trial:
    episodes: list[Episode]
    passed: int
    steps: int
    """Of all environments."""


class GoalTest:
    def __init__(self, probe: TaskEnvs, spec: TaskSpec, budget: int, seed: int) -> None:
        self._probe, self._goal, self._budget = probe, spec.goal, budget
        seeds = episode_seeds(Purpose.TRAIN, seed)
        self._seeds = seeds[len(seeds) // 2 :]  # Exploration takes them from the first.

    def affordable(self, episodes: int, share: float = _SHARE) -> int:
        """As many of these episodes as surely fit in a share of the budget."""
        return min(episodes, int(share * self._budget / self._probe.horizon) // _ENVS * _ENVS)

    def streak(self, episodes: int) -> int:
        """How many of these episodes a policy must pass in a row, or 0 if the budget allows too few."""
        affordable = self.affordable(episodes, _STREAK_SHARE)
        return affordable if affordable >= min(episodes, _SHORTEST_STREAK) else 0

    def most_steps(self, episodes: int) -> int:
        return episodes * self._probe.horizon

    def play(
        self,
        net: PolicyNet,
        episodes: int,
        first: int,
        misses: int = sys.maxsize,
        steps: int = sys.maxsize,
        linger: int = 0,
    ) -> Trial:
        """The same `first` gives the same starts. It gives up after more than `misses`, or after `steps`.

        An episode goes on for `linger` steps after it has passed.
        """
        policy = _UntilTheGoal(net, self._probe.record.spaces, self._goal, linger)
        rollout = Rollout(self._envs, policy, self._seeds[first : first + episodes])
        played: list[Episode] = []
        passed = used = 0
        while len(played) < episodes and len(played) - passed <= misses and used + _ENVS <= steps:
            ended = rollout.step(policy.act(rollout.obs))
            played, used = played + ended, used + _ENVS
            passed += sum(map(bool, map(policy.passes_goal_test, ended)))
        return Trial(played, passed, used)

    @cached_property
    def _envs(self) -> TaskEnvs:
        return replace(make(self._probe.record.task, _ENVS), record=self._probe.record)


class _UntilTheGoal(TrainedPolicy):
    def __init__(self, net: PolicyNet, spaces: Spaces, goal: GoalModel, linger: int) -> None:
        super().__init__(net, spaces)
        self.goal, self._watch = goal, GoalWatch(goal, _ENVS, linger)

    def begin(self, row: int, seed: int) -> None:
        super().begin(row, seed)
        self._watch.begin(row)

    def act(self, obs: Obs) -> Array:
        self._watch.see(self.numbers(obs))
        return super().act(obs)

    def finished(self) -> Array:
        return self._watch.done
