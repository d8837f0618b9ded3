"""Run a policy on unseen starts, and sum up how it did."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, dataclass, field
from math import sqrt
from operator import eq
from statistics import NormalDist, fmean
from typing import Any, TypeAlias

from pipeline.common.console import tracked
from pipeline.common.seeds import Purpose, episode_seeds
from pipeline.data.episode import BLEW_UP, Episode
from pipeline.data.task import Task
from pipeline.envs.registry import entry_for
from pipeline.envs.rollout import Policy, play
from pipeline.envs.task import TaskEnvs, make
from pipeline.learners.policies import TrainedPolicy
from pipeline.training.stage_progress import StageFollower, StageResult

Player: TypeAlias = Policy | Callable[[TaskEnvs], Policy]
"""A policy, or what makes one for the environments that it is to act in."""

DEFAULT_EPISODES = 200
EXAMPLES_PER_VERDICT = 5


@dataclass(frozen=True)
class Evaluation:
    episodes: int
    mean_return: float
    success_rate: float | None
    """None for a task that does not report success."""
    success_interval: tuple[float, float] | None
    failures: dict[str, int]
    """Episodes by cause, the commonest first."""
    measures: dict[str, float]
    """Means of the task's further figures at the last step."""
    examples: dict[int, Episode] = field(default_factory=dict, compare=False, repr=False)
    """The first few good and failed episodes, and the first of each cause, by their place in the order."""
    goal_test_rate: float | None = None
    """The share of episodes that passed the policy's learned goal test, if it has one."""
    goal_test_agreement: float | None = None
    """The share in which that test and the task's own success say the same."""
    stages: tuple[StageResult, ...] = ()
    """How far the episodes got, for a policy of several stages."""

    @property
    def weakest_stage(self) -> StageResult | None:
        """The one that loses the largest share of the episodes that reach it.

        Shares count by the low end of their intervals, so that one lost of one does not outweigh 50 of 100.
        """
        return max(
            (each for each in self.stages if each.failures),
            key=lambda each: wilson_interval(each.reached - each.passed, each.reached)[0],
            default=None,
        )

    def result(self) -> dict[str, Any]:
        """The entries of result.json that apply."""
        entries = vars(self) | self.measures
        del entries["measures"], entries["examples"]
        entries["stages"] = list(map(asdict, self.stages)) or None
        entries["weakest_stage"] = self.weakest_stage and self.weakest_stage.stage
        return {name: value for name, value in entries.items() if value is not None}


def evaluate(
    task: Task,
    player: Player,
    episodes: int | None,
    seed: int,
    label: str = "evaluating",
    most_envs: int | None = None,
) -> Evaluation:
    count = episodes or DEFAULT_EPISODES
    follower = StageFollower.of(player)
    played = play_unseen(task, follower.acting_in if follower else player, count, seed, most_envs)
    goal_test = player.passes_goal_test if isinstance(player, TrainedPolicy) else None
    return summarise(tracked(played, label, count), goal_test, follower)


def play_unseen(
    task: Task, player: Player, count: int, seed: int, most_envs: int | None = None
) -> Iterator[Episode]:
    """The same task and seed give the same starts, none of which recording or training can draw."""
    envs = make(task, min(count, most_envs or entry_for(task).max_copies))
    policy = player if isinstance(player, Policy) else player(envs)
    return play(envs, policy, episode_seeds(Purpose.EVALUATE, seed)[:count])


def summarise(
    episodes: Iterable[Episode],
    goal_test: Callable[[Episode], bool | None] | None = None,
    follower: StageFollower | None = None,
) -> Evaluation:
    returns, flags, measures, passes, endings = [], [], [], [], []
    failures: Counter[str] = Counter()
    examples: dict[int, Episode] = {}
    for index, episode in enumerate(episodes):
        returns.append(float(episode.rewards.sum()))
        flags.append(episode.success)
        measures.append(episode.measures)
        passes.append(goal_test(episode) if goal_test else None)
        if follower:
            endings.append(follower.ending(episode, passes[-1]))
        new_cause = episode.success is False and episode.verdict not in failures
        if episode.success is False:
            failures[episode.verdict] += 1
        if (
            new_cause
            or sum(kept.success == episode.success for kept in examples.values()) < EXAMPLES_PER_VERDICT
        ):
            examples[index] = episode
    judged = flags.count(None) == 0 or flags.count(None) + failures[BLEW_UP] < len(flags)
    return Evaluation(
        episodes=len(returns),
        mean_return=fmean(returns),
        success_rate=flags.count(True) / len(flags) if judged else None,
        success_interval=wilson_interval(flags.count(True), len(flags)) if judged else None,
        failures=dict(failures.most_common()),
        measures={name: fmean(figures[name] for figures in measures) for name in measures[0]},
        examples=examples,
        goal_test_rate=None if None in passes else passes.count(True) / len(passes),
        goal_test_agreement=fmean(map(eq, passes, flags)) if judged and None not in passes else None,
        stages=follower.results(endings) if follower else (),
    )


def wilson_interval(successes: int, trials: int) -> tuple[float, float]:
    """The 95% Wilson score interval of a success rate."""
    z = NormalDist().inv_cdf(0.975)
    centre = (successes + z**2 / 2) / (trials + z**2)
    spread = z * sqrt(successes * (trials - successes) / trials + z**2 / 4) / (trials + z**2)
    return max(centre - spread, 0.0), min(centre + spread, 1.0)
