"""The demos that training learns from: loaded, checked against the task, analysed and preprocessed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeAlias

import numpy as np
from pydantic import InstanceOf

from pipeline.analysis.features import Units
from pipeline.analysis.goal import GoalModel
from pipeline.analysis.milestones import StageModel
from pipeline.analysis.proposal import TaskFacts, analyse, fitted_spaces
from pipeline.analysis.spec_text import SpecEdits, in_words
from pipeline.analysis.task_spec import TaskSpec
from pipeline.common.console import console
from pipeline.common.errors import InputError
from pipeline.common.seeds import Purpose, episode_seeds
from pipeline.common.settings import UserPath
from pipeline.data.episode import Episode
from pipeline.data.hdf5 import DemoFile
from pipeline.data.task import NO_TASK, TaskChoice
from pipeline.data.trajectory import Trajectory
from pipeline.envs.locations import demos_to_read
from pipeline.envs.task import TaskEnvs, make
from pipeline.envs.units import least_scales, positions
from pipeline.nets.vision import VisionEncoder, trajectory_of
from pipeline.training.demo_input import load_demos
from pipeline.training.inputs import OnTask, Saved, on_task

DemoSource: TypeAlias = UserPath | InstanceOf[DemoFile]
_SAMPLED_STARTS = 30


@dataclass(frozen=True)
class Demos(OnTask):
    """As recorded."""

    path: Path
    file: DemoFile
    episodes: list[Episode]
    """Those of the file that are offered for learning."""
    fixed_horizon: bool
    """Whether the user chose it."""

    @property
    def hold_corrections(self) -> bool:
        return any(episode.driven is not None and episode.driven.any() for episode in self.episodes)

    def with_fitted_spaces(self, edits: SpecEdits, offsets: bool) -> "Demos":
        """For new networks. Given ones keep the spaces that they were built for."""
        record = replace(self.record, spaces=fitted_spaces(self.record.spaces, self.episodes, edits, offsets))
        return replace(self, record=record, envs=self.envs and replace(self.envs, record=record))


@dataclass(frozen=True)
class Dataset(OnTask):
    """As learners get them. The environment has a horizon that fits them."""

    trajectories: list[Trajectory]
    spec: TaskSpec


def open_demos(
    choice: TaskChoice,
    saved: Saved | None,
    source: Path | DemoFile | None,
    max_demos: int | None,
    obs_keys: Sequence[str] | None = None,
) -> Demos:
    if saved:
        task = saved.record.task
        choice = replace(choice, name=task.name, id=task.id, kwargs=task.kwargs, cameras=task.cameras)
        obs_keys = obs_keys or (list(saved.record.spaces.obs_shapes) if task == NO_TASK else None)
    if not isinstance(source, DemoFile):
        source = demos_to_read(source, choice.resolve())
    path = source if isinstance(source, Path) else Path("the given demos")
    file = load_demos(source, choice, obs_keys)
    where = saved or on_task(choice.resolve(file.record.task), file.record)
    where.record.require_match(file.record, path)
    episodes = file.kept[:max_demos]
    if not episodes:
        raise InputError(f"{path} holds no kept episode to learn from")
    if not any(episode.driven is None or episode.driven.any() for episode in episodes):
        raise InputError(f"{path} holds no step that a person drove")
    spaces = where.record.spaces.fitted_to(np.concatenate([episode.actions for episode in episodes]))
    record = replace(where.record, spaces=spaces)
    envs = where.envs and replace(where.envs, record=record)
    return Demos(record, envs, path, file, episodes, choice.horizon is not None)


def make_dataset(
    demos: Demos,
    vision: VisionEncoder | None = None,
    edits: SpecEdits | None = None,
    goal: GoalModel | None = None,
    stage_of: StageModel | None = None,
) -> Dataset:
    """Prints the task spec. A given policy's `goal` and `stage_of` stand in for what the demos would give."""
    record, envs, spaces = demos.record, demos.envs, demos.record.spaces
    recorded = [trajectory_of(each, spaces, vision) for each in demos.episodes]
    facts = replace(_facts(envs, demos.fixed_horizon) if envs else TaskFacts(), goal=goal, stage_of=stage_of)
    if vision:
        replaced = np.r_[vision.replaced.cpu().numpy(), np.zeros(len(vision.scale), bool)]
        facts = replace(facts, replaced_by_vision=replaced)
    spec = analyse(recorded, spaces, [each.success for each in demos.episodes], facts, edits)
    console.print(
        "\n  ".join([f"What the demos say{' (spec= overrules it)' * (edits is not None)}:", *in_words(spec)])
    )
    if spec.horizon:
        record = replace(record, task=replace(record.task, horizon=spec.horizon))
        envs = replace(make(record.task, 1), record=record)
    return Dataset(record, envs, spec.preprocess(recorded), spec)


def _facts(envs: TaskEnvs, fixed_horizon: bool) -> TaskFacts:
    ours = envs.simulation is not None  # Another environment's time limit is part of its definition.
    spaces = envs.record.spaces
    facts = TaskFacts(
        envs.horizon,
        displacements=ours and envs.entry.displacements,
        own_arm=ours,
        flexible_horizon=ours and not fixed_horizon,
    )
    if spaces.images:
        return facts
    starts = spaces.flatten(envs.starts(episode_seeds(Purpose.TRAIN, 0)[:_SAMPLED_STARTS]))
    units = Units(least_scales(spaces), positions(spaces)) if ours else Units()
    return replace(facts, starts=starts, units=units)
