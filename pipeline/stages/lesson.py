"""The demos that a stage learns from: loaded, checked against the task, and tidied."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import ceil
from pathlib import Path
from statistics import median

import numpy as np

from pipeline.analysis.context import Layout
from pipeline.analysis.goal import Ending, survive, usual_ends
from pipeline.analysis.preprocessing import sped_up, without_fall, without_pauses
from pipeline.common.console import console
from pipeline.common.errors import InputError
from pipeline.common.seeds import Purpose, episode_seeds
from pipeline.data.episode import Episode
from pipeline.data.hdf5 import DemoFile
from pipeline.data.task import NO_TASK, TaskChoice, TaskRecord
from pipeline.data.trajectory import Trajectory
from pipeline.envs.locations import demos_to_read
from pipeline.envs.task import TaskEnvs, make
from pipeline.nets.eyes import Eyes, sense
from pipeline.training.demo_input import load_demos
from pipeline.training.inputs import OnTask, Saved, on_task

_PACE = 0.4  # Slow demos are sped up by a whole factor, to no less than this share of the horizon.
_HORIZON_MARGIN = 1.25
_SURVEYED_STARTS = 100


@dataclass(frozen=True)
class Lesson(OnTask):
    """Its environment has a horizon that fits the demos."""

    path: Path
    file: DemoFile
    episodes: list[Episode]
    """Those of the file that are learned from."""
    speed_up: int = 1

    def tidied(self, eyes: Eyes | None = None) -> tuple[list[Trajectory], Ending]:
        """The demos as learners get them, and so not one for each episode, and where they end."""
        spaces = self.record.spaces
        demos = without_pauses(
            [Trajectory.of(each, spaces, sense(each.obs, spaces, eyes)) for each in self.episodes]
        )
        surviving = bool(self.envs and survive(demos, self.envs.horizon))
        if surviving:
            demos = list(map(without_fall, demos))
        is_usual = usual_ends(demos) | surviving
        usual = [demo for demo, fits in zip(demos, is_usual, strict=True) if fits]
        # An odd end that is labelled a success is learned from, but does not widen the goal.
        odd = [demos[index] for index in np.flatnonzero(~is_usual) if self.episodes[index].success]
        if failed := len(demos) - len(usual) - len(odd):
            console.print(f"Leaving out {failed} unlabelled demos that end far from where the rest do")
        layout = self._layout(usual, eyes)
        usual, odd = sped_up(usual, self.speed_up), odd and sped_up(odd, self.speed_up)
        return usual + odd, Ending.of(usual, layout, surviving)

    def _layout(self, demos: list[Trajectory], eyes: Eyes | None) -> Layout | None:
        spaces = self.record.spaces
        if eyes:
            placed = np.r_[eyes.replaced.cpu().numpy(), np.zeros(len(eyes.scale), bool)]
            return Layout(np.zeros(len(placed), np.float32), placed, ~placed if placed.any() else None)
        if not self.envs or len(spaces.obs_shapes) == 1:
            return None
        starts = self.envs.starts(episode_seeds(Purpose.TRAIN, 0)[:_SURVEYED_STARTS])
        return Layout.of(spaces, spaces.flatten(starts), demos)


def load_lesson(
    choice: TaskChoice,
    saved: Saved | None,
    demos: Path | None,
    max_demos: int | None,
    obs_keys: Sequence[str] | None = None,
) -> Lesson:
    if saved:
        task = saved.record.task
        choice = replace(choice, name=task.name, id=task.id, kwargs=task.kwargs, cameras=task.cameras)
        obs_keys = obs_keys or (list(saved.record.spaces.obs_shapes) if task == NO_TASK else None)
    path = demos_to_read(demos, choice.resolve())
    file = load_demos(path, choice, obs_keys)
    stored = file.record
    where = saved or on_task(choice.resolve(stored.task), stored)
    where.record.require_match(stored, path)
    episodes = file.kept[:max_demos]
    if not episodes:
        raise InputError(f"{path} holds no kept episode to learn from")
    if not any(episode.driven is None or episode.driven.any() for episode in episodes):
        raise InputError(f"{path} holds no step that a person drove")
    spaces = where.record.spaces.fitted_to(np.concatenate([episode.actions for episode in episodes]))
    record, envs, speed_up = replace(where.record, spaces=spaces), where.envs, 1
    # Another environment's actions may not add up, and its time limit is part of its definition.
    if envs and envs.simulation:
        speed_up, needed = _pace(episodes, record, envs)
        if choice.horizon is None and needed > envs.horizon:
            envs = make(replace(record.task, horizon=needed), 1)
            record = replace(record, task=envs.record.task)
    return Lesson(record, envs and replace(envs, record=record), path, file, episodes, speed_up)


def _pace(episodes: list[Episode], record: TaskRecord, envs: TaskEnvs) -> tuple[int, int]:
    """By what factor to speed the demos up, and the horizon that they need then."""
    demos = without_pauses([Trajectory.of(episode, record.spaces) for episode in episodes])
    usual = [demo for demo, fits in zip(demos, usual_ends(demos), strict=True) if fits]
    factor = int(median(map(len, usual)) / (_PACE * envs.horizon))
    return factor, ceil(_HORIZON_MARGIN * median(map(len, sped_up(usual, factor))))
