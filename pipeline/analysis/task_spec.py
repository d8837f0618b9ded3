"""Every judgement about a task that is made from its demos. Nothing else looks at demos to decide."""

from dataclasses import dataclass, replace

import numpy as np

from pipeline.analysis.features import FAR, FeatureScales, Relations, with_relations
from pipeline.analysis.goal import GoalModel
from pipeline.analysis.milestones import StageModel
from pipeline.analysis.preprocessing import Preprocessing
from pipeline.analysis.stages import Stage
from pipeline.common.arrays import Array
from pipeline.data.spaces import Spaces
from pipeline.data.trajectory import Trajectory

_SIGHT = 0.7  # 1 / (1 - discount), as a share of the duration.
_STEPS_PER_WINDOW = 14  # The duration over n_step.
_STEPS_FOR_A_STAGE, _MOST_STEPS = 60_000, 400_000
_SHAKY = 0.3  # The action noise at which penalties have their full weight.
_AMPLE_STEPS = 800
_KEPT_WAIT = 1 / 3  # Of the duration.


@dataclass(frozen=True)
class TaskSpec:
    spaces: Spaces
    """With the origin of the observed numbers, and the actions that are learned as offsets."""
    preprocess: Preprocessing
    relations: Relations
    context: Array
    """The mask of features that say which episode this is. Rewards ignore them."""
    scales: FeatureScales
    goal: GoalModel
    duration: int
    """The steps that a usual demo takes to reach the goal."""
    stage_of: StageModel
    stages: tuple[Stage, ...]
    action_noise: float
    control_use: Array
    """For each control, from nearly 0 if the demos never touch it to 1. Its errors count in these units."""
    routes: int
    steps: int
    """How many the demos hold."""
    skipped_steps: int = 0
    overshoots: bool = False
    """Whether the demos go on past the goal. If so, all else is taken from their way there."""
    horizon: int | None = None
    """The steps that an episode needs, if the task's own are too few."""

    @property
    def stage_duration(self) -> int:
        """Of the longest stage. A learner need look no further ahead, as each stage has its own reward."""
        return max(stage.duration for stage in self.stages)

    @property
    def length(self) -> float:
        """How many times longer the task is than its longest stage."""
        return max(self.duration / self.stage_duration, 1)

    @property
    def budget(self) -> int:
        """The most environment steps for IRL, unless the user sets them."""
        return min(round(self.length * _STEPS_FOR_A_STAGE / 1000) * 1000, _MOST_STEPS)

    @property
    def discount(self) -> float:
        return round(float(np.clip(1 - 1 / (_SIGHT * self.stage_duration), 0.9, 0.99)), 3)

    @property
    def n_step(self) -> int:
        return int(np.clip(round(self.stage_duration / _STEPS_PER_WINDOW), 1, 6))

    @property
    def shakiness(self) -> float:
        """What a lasso is weighed by: as in any regression, it should grow with the noise's variance."""
        return float(np.clip((self.action_noise / _SHAKY) ** 2, 0.1, 1))

    @property
    def selects_features(self) -> bool:
        """Whether policies get a lasso. An ongoing task has no target to tell demos apart by."""
        return not self.goal.ongoing

    @property
    def scarcity(self) -> float:
        """How many times too few steps the demos hold for a clone to be trusted, from 1 to 4."""
        return float(np.clip(_AMPLE_STEPS / self.steps, 1, 4))

    def absorbing(self, episode: Trajectory) -> Array:
        """For each step, whether it sets out from the goal, or from far outside all that the demos show."""
        distances = np.abs(with_relations(episode.obs, self.relations) - self.scales.mean) / self.scales.scale
        absorbing: Array = (self.goal.reached(episode) | (distances[:, ~self.context] > FAR).any(1))[:-1]
        return absorbing

    def until_spoiled(self, episode: Trajectory) -> Trajectory:
        """It terminates at the first state that is spoiled."""
        if not (spoiled := self.stage_of.spoiled(episode.obs[1:])).any():
            return episode
        steps = int(spoiled.argmax()) + 1
        extrinsic = None if episode.extrinsic is None else episode.extrinsic[:steps]
        return replace(episode.until(steps), terminated=True, extrinsic=extrinsic)

    def steps_left(self, episode: Trajectory, is_demo: bool = False) -> Array:
        """For each state, the steps still spent in its stage until that was passed, or -1 if it never was.

        The last stage is passed at the goal. A demo passes all, and in an ongoing task from the start.
        """
        arrival = self.goal.arrival(episode)
        if is_demo and arrival is None:
            arrival = 0 if self.goal.ongoing else len(episode)
        stages = np.where(self.stage_of.spoiled(episode.obs), -1, self.stage_of(episode.obs))
        left = np.full(len(stages), -1)
        if arrival is not None:
            left[arrival:] = np.where(is_demo | self.goal.reached(episode)[arrival:], 0, -1)
            stages, left[arrival] = np.r_[stages[:arrival], len(self.stages)], 0
        for stage in range(len(self.stages)):
            exits = np.flatnonzero((stages[:-1] == stage) & (stages[1:] > stage))
            on_the_way = np.flatnonzero(stages[: exits.max(initial=-1) + 1] == stage)
            left[on_the_way] = np.arange(len(on_the_way), 0, -1)
        return left

    def to_goal(self, demo: Trajectory) -> Trajectory:
        """The demo without most of its wait at the goal."""
        arrival = self.goal.arrival(demo)
        return (
            demo
            if arrival is None
            else demo.until(arrival + self.goal.hold + int(_KEPT_WAIT * self.stage_duration))
        )
