"""Decide, by the goal test, whether IRL's result is its trained policy or the one that it began with."""

from math import sqrt
from typing import NamedTuple

from pipeline.nets.models import PolicyNet
from pipeline.training.cloning import Start
from pipeline.training.goal_test import GoalTest
from pipeline.training.loop import Loop, TrainingSettings

_COMPARED_EPISODES = 50
_FEWEST_COMPARED = 5, 0.125  # Long episodes may take this share of the budget, for each policy.
_REWARD_STEPS = 2000  # That a reward is learned from, where the policy has nothing to gain.


class Verdict(NamedTuple):
    keeps_start: bool
    steps: int
    """Of the whole run."""
    reason: str | None = None


class Judge:
    """`spent` steps are gone before training, which may go on up to `budget`."""

    def __init__(
        self, test: GoalTest, first: PolicyNet, start: Start, settings: TrainingSettings, steps: int
    ) -> None:
        self._test, self._first, self._steps, self.spent = test, first, steps, start.steps
        self._name = "clone" if start.name == "cloning" else start.name
        self._guards = bool(start.name) and settings.keep_better
        self._streak = self._guards * (not start.missed) * test.streak(settings.goal_streak)
        self._flawless = False
        if self._streak:
            trial = test.play(first, self._streak, steps, misses=0)
            self.spent, self._flawless = self.spent + trial.steps, trial.passed == self._streak
        self._compared = self._guards * (
            test.affordable(_COMPARED_EPISODES) or test.affordable(*_FEWEST_COMPARED)
        )
        self.budget = steps - 2 * test.most_steps(self._compared)
        if self._flawless:
            self.budget = min(self.spent + max(_REWARD_STEPS, test.most_steps(8)), steps)

    def verdict(self, trained: PolicyNet, loop: Loop) -> Verdict:
        if self._flawless:  # Training could only harm it, in ways that the test cannot see.
            passed = f"it passed the goal test {self._streak} times in a row"
            return Verdict(True, loop.used, f"The {self._name} is kept: {passed}, so nothing is left to gain")
        if loop.solved:
            return Verdict(
                False,
                loop.used,
                f"Stopped after {loop.used} steps: by the goal test, nothing is left to gain",
            )
        if not self._compared:
            too_few = f"steps={self._steps} leaves too few episodes to compare with the {self._name}"
            return Verdict(False, loop.used, too_few if self._guards else None)
        before, after = (self._test.play(net, self._compared, self._steps) for net in (self._first, trained))
        keeps = not has_gained(after.passed, before.passed, self._compared)
        reason = (
            f"The budget ran out. The goal test passed {after.passed} of {self._compared} episodes after "
            f"IRL, and {before.passed} before it" + f": no clear gain, so the {self._name} is kept" * keeps
        )
        return Verdict(keeps, loop.used + before.steps + after.steps, reason)


def has_gained(after: int, before: int, episodes: int) -> bool:
    """From how many episodes the trained policy and the first one each passed.

    Training aims at the goal test, and so finds where that is wrong. A policy that only equals a good clone
    there may be far worse at the task, so it has to lead by a standard error.
    """
    if 2 * before < episodes:
        return after >= before
    passed = after + before
    return after - before > sqrt(passed * (1 - passed / (2 * episodes)))
