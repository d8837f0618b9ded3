"""How far episodes get through a policy's stages. It reads the task's verdicts, so nothing learns from it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pipeline.analysis.spec_text import Names
from pipeline.common.arrays import Array, Obs
from pipeline.data.episode import Episode
from pipeline.data.spaces import Spaces
from pipeline.envs.arm import SUCCESS, UNFINISHED, ArmSimulation
from pipeline.envs.rollout import Policy
from pipeline.envs.task import TaskEnvs
from pipeline.learners.policies import TrainedPolicy
from pipeline.nets.models import PolicyNet

_FAILS_GOAL_TEST = "failed the learned goal test"


class StagedPolicy(TrainedPolicy):
    """A trained policy that can tell its stages, of which it may have only one."""

    def __init__(self, actor: PolicyNet, spaces: Spaces) -> None:
        super().__init__(actor, spaces)
        self._stage_of = model = actor.encoder.stage_of
        self.stage_ends = Names(spaces, actor.encoder.obs_size, model.relations).stages(model.milestones)
        """In words, what ends each stage."""

    def stages(self, obs: Obs) -> Array:
        """Of each row, counted from 0. A spoiled state is in none, and gets -1."""
        numbers = self.numbers(obs)
        return np.where(self._stage_of.spoiled(numbers), -1, self._stage_of(numbers))


@dataclass(frozen=True)
class StageResult:
    stage: int
    """Counted from 1."""
    ends_when: str
    reached: int
    passed: int
    failures: dict[str, int]
    """The episodes that were lost in it, by the cause that they ended with, the commonest first."""


class StageFollower(Policy):
    """Acts as the policy does, and notes how far each episode gets while it is still sound.

    A policy may go on through its stages after a spill. The episode was lost where it spilled.
    """

    def __init__(self, policy: StagedPolicy) -> None:
        self._policy, self.ends = policy, policy.stage_ends
        self._simulation: ArmSimulation | None = None
        self._seeds: dict[int, int] = {}
        self._furthest: dict[int, int] = {}
        self._furthest_sound: dict[int, int] = {}

    @classmethod
    def of(cls, player: object) -> "StageFollower | None":
        """None for anything but a policy of several stages."""
        return cls(player) if isinstance(player, StagedPolicy) and len(player.stage_ends) > 1 else None

    def acting_in(self, envs: TaskEnvs) -> Policy:
        self._simulation = envs.simulation
        return self

    def begin(self, row: int, seed: int) -> None:
        self._seeds[row] = seed
        self._furthest[row] = self._furthest_sound[seed] = 0
        self._policy.begin(row, seed)

    def act(self, obs: Obs) -> Array:
        outcomes = self._simulation.outcomes() if self._simulation else None
        for row, stage in enumerate(self.stages(obs).tolist()):
            self._furthest[row] = max(self._furthest[row], stage)
            # A cause may pass, as when a dropped thing is picked up. Then all that came before counts.
            if outcomes is None or outcomes[row] in (SUCCESS, UNFINISHED):
                self._furthest_sound[self._seeds[row]] = self._furthest[row]
        return self._policy.act(obs)

    def stages(self, obs: Obs) -> Array:
        return self._policy.stages(obs)

    def ending(self, episode: Episode, passes_goal_test: bool | None) -> tuple[int, str | None]:
        """How many stages an episode passed, and why no more. That is None if nothing can tell."""
        assert episode.seed is not None
        if passes_goal_test if episode.success is None else episode.success:
            return len(self.ends), SUCCESS
        unjudged = None if passes_goal_test is None else _FAILS_GOAL_TEST
        return self._furthest_sound[episode.seed], unjudged if episode.success is None else episode.verdict

    def results(self, endings: Sequence[tuple[int, str | None]]) -> tuple[StageResult, ...]:
        """Without the last stage, if neither the task nor a goal test can tell who passed it."""
        judged = all(cause for _, cause in endings)
        results = []
        for stage, words in enumerate(self.ends if judged else self.ends[:-1]):
            lost = Counter(cause or UNFINISHED for passed, cause in endings if passed == stage)
            reached = sum(passed >= stage for passed, _ in endings)
            results.append(
                StageResult(stage + 1, words, reached, reached - lost.total(), dict(lost.most_common()))
            )
        return tuple(results)
