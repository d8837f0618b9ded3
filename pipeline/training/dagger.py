"""DAgger (Ross et al., 2011): a student drives, and learns what its teacher would have done there."""

import copy
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from math import ceil
from statistics import fmean, median
from typing import Annotated, Any

import numpy as np
import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat

from pipeline.common.console import progress_bar
from pipeline.common.errors import InputError
from pipeline.common.seeds import Purpose, episode_seeds
from pipeline.common.settings import EpisodeCount, Width
from pipeline.data.spaces import Spaces, Target
from pipeline.data.task import Task, TaskRecord
from pipeline.envs.actions import CONTROL_PERIOD
from pipeline.envs.task import make
from pipeline.learners.policies import TrainedPolicy
from pipeline.learners.student import StudentLearner
from pipeline.nets.student import Student, StudentDesign, columns_of
from pipeline.training.jobs import Job, Rows
from pipeline.training.labelling import Labelled, labelled_episodes
from pipeline.training.learned import LearnedPolicy

_EPISODES = 480
_TEACHER_ROUNDS = 2
_EPISODES_PER_ENV = 8  # In a round. With fewer, more environments would idle at its end.
_PATIENCE = 1.6  # Of the teacher's median episode. A student that takes longer is stuck.
_EXTRA_MEMORY = 2  # Steps beyond the longest delay, which show how long this one is.
_LAST_ROUND_LENGTH = 2
_WARM_UP = 0.02  # Of the training.


@dataclass(frozen=True)
class DistillSettings:
    """conf/distill/default.yaml explains each."""

    enabled: bool
    episodes: EpisodeCount | None
    rounds: Annotated[int, Field(gt=0, le=100)]
    noise: NonNegativeFloat
    updates_per_step: Annotated[float, Field(gt=0, le=100)] | None
    batch_size: Width | None
    lr: PositiveFloat
    hidden: Annotated[int, Field(gt=0, le=1024)]


class Dagger(Job):
    """While the student learns from one round, the next is played on another thread, by a copy of it.

    A checkpoint holds those copies and no steps. A resumed run plays the rounds again.
    """

    checkpointed = "_learner", "_drivers", "_updates"

    def __init__(
        self, teacher: LearnedPolicy, task: Task, settings: DistillSettings, seed: int, device: str
    ) -> None:
        self._teacher, self._settings = teacher, settings
        self._round_size = ceil((settings.episodes or _EPISODES * (1 + bool(task.faults))) / settings.rounds)
        self._updates_per_step = settings.updates_per_step or (0.2 if task.cameras else 0.1)
        self._seeds = episode_seeds(Purpose.TRAIN, seed)[::-1]  # The teacher trained on the first.
        count = min(ceil(self._round_size / _EPISODES_PER_ENV), 64)
        self._envs = make(task, count)
        # The teacher cannot drive with a delay.
        self._prompt_envs = make(replace(task, faults=replace(task.faults, delay=(0, 0))), count)
        self._most_steps, self.env_steps, self._updates = self._envs.horizon, 0, 0
        self._drivers: list[dict[str, torch.Tensor]] = []
        """The student's weights as each finished round began."""

        first = self._play(0, None)
        if not first:
            raise InputError("the simulation blew up in every episode that the teacher drove")
        self._most_steps = ceil(_PATIENCE * median(len(each.episode) for each in first))
        longest_delay = ceil(task.faults.delay[1] / CONTROL_PERIOD)
        spaces = _with_joint_offsets(self._envs.record.spaces, first, 1 + longest_delay)
        self.record: TaskRecord = replace(self._envs.record, spaces=spaces)
        memory = longest_delay + _EXTRA_MEMORY if task.faults else 0
        self.student = Student(spaces, StudentDesign(settings.hidden, memory))
        self.student.fit_scales([torch.from_numpy(spaces.flatten(each.episode.obs)) for each in first])
        most_steps = settings.rounds * self._round_size * self._envs.horizon
        batch_size = settings.batch_size or (64 if task.cameras else 256)
        self._learner = StudentLearner(self.student.to(device), spaces, most_steps, batch_size, settings.lr)
        self._new_steps = self._add(first)

    def run(self) -> Rows:
        rounds = self._settings.rounds
        with progress_bar("distilling", rounds, len(self._drivers)) as advance, ThreadPoolExecutor(1) as pool:
            for number in range(len(self._drivers), rounds):
                weights = copy.deepcopy(self.student.state_dict())
                playing = pool.submit(self._play, number + 1, self._driver(weights))
                loss = self._learn(number)
                played = playing.result()
                self._new_steps = self._add(played)
                self._drivers.append(weights)
                advance(1)
                row = {"distill_updates": self._updates, "distill_loss": loss}
                flags = [each.episode.success for each in played if each.episode.success is not None]
                driven = flags and number + 1 >= _TEACHER_ROUNDS
                yield row | ({"student_success": fmean(flags)} if driven else {})

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        super().load_state_dict(state)
        for number, weights in enumerate(self._drivers, 1):
            self._new_steps = self._add(self._play(number, self._driver(weights)))

    def _driver(self, weights: Mapping[str, torch.Tensor]) -> TrainedPolicy:
        student = copy.deepcopy(self.student)
        student.load_state_dict(weights)
        return TrainedPolicy(student, self.record.spaces)

    def _play(self, number: int, student: TrainedPolicy | None) -> list[Labelled]:
        if number == self._settings.rounds:
            return []
        envs, driver = (self._prompt_envs, None) if number < _TEACHER_ROUNDS else (self._envs, student)
        seeds = self._seeds[number * self._round_size :][: self._round_size]
        return labelled_episodes(envs, self._teacher, driver, seeds, self._settings.noise, self._most_steps)

    def _add(self, played: list[Labelled]) -> int:
        if played:
            self._learner.add([each.episode for each in played], [each.labels for each in played])
        steps = sum(len(each.episode) for each in played)
        self.env_steps += steps
        return steps

    def _learn(self, number: int) -> float:
        """The learning rate falls to 0 over all rounds, of which the last is longer."""
        length = _LAST_ROUND_LENGTH if number == self._settings.rounds - 1 else 1
        updates = max(round(length * self._updates_per_step * self._new_steps), 1)
        whole = self._settings.rounds - 1 + _LAST_ROUND_LENGTH
        progress = (number + length * (np.arange(updates) + 0.5) / updates) / whole
        loss = fmean(self._learner.update(min(done / _WARM_UP, 1 - done)) for done in progress.tolist())
        if not np.isfinite(loss):
            raise InputError("distilling diverged: try a lower distill.lr")
        self._updates += updates
        return loss


def _with_joint_offsets(spaces: Spaces, played: list[Labelled], steps_ahead: int) -> Spaces:
    """Where actions are joint targets, the student gives them as offsets from the joints' readings."""
    if "joint_positions" not in spaces.obs_shapes:
        return spaces
    first = columns_of(spaces, "joint_positions").start
    (count,) = spaces.obs_shapes["joint_positions"]
    offsets = np.concatenate(
        [each.labels[:, :count] - each.episode.obs["joint_positions"][: len(each.labels)] for each in played]
    )
    reach = steps_ahead * np.maximum(np.quantile(np.abs(offsets), 0.99, axis=0), 1e-3)
    targets = []
    for joint in range(count):
        low, high = spaces.action_low[joint], spaces.action_high[joint]
        slope = 2 / (high - low)
        targets.append(Target(joint, first + joint, slope, -1 - slope * low, float(slope * reach[joint])))
    return replace(spaces, targets=tuple(targets))
