"""Load and check what stages start from, before any work is done."""

from dataclasses import dataclass, replace
from math import ceil
from pathlib import Path
from statistics import median
from typing import Literal, TypeAlias

import torch

from pipeline.data.episode import Episode
from pipeline.data.hdf5 import DemoFile, read_demos
from pipeline.data.locations import demos_to_read
from pipeline.data.task import TaskChoice
from pipeline.data.tidying import sped_up, without_pauses
from pipeline.data.trajectory import Trajectory
from pipeline.envs.task import TaskEnvs, make
from pipeline.errors import InputError
from pipeline.learners.policies import TrainedPolicy
from pipeline.nets.mlp import Actor
from pipeline.training.checkpoints import read_policy

Device: TypeAlias = Literal["cpu", "cuda", "auto"]
_PACE = 0.4  # Slow demos are sped up by a whole factor, to no less than this share of the horizon.
_HORIZON_MARGIN = 1.25


@dataclass(frozen=True)
class Lesson:
    probe: TaskEnvs
    """One environment of the task, with a horizon that fits the demos."""
    demos: list[Trajectory]
    """Tidied, and so not one for each episode."""
    path: Path
    file: DemoFile
    episodes: list[Episode]
    """Those of the file that are learned from."""
    given: Actor | None
    """The policy to start from."""


def load_lesson(choice: TaskChoice, policy: Path | None, demos: Path | None, max_demos: int | None) -> Lesson:
    given, policy_record = read_policy(policy) if policy else (None, None)
    task = choice.resolve(policy_record.task if policy_record else None)
    path = demos_to_read(demos, task)
    file = read_demos(path)
    if policy_record is None and file.record.task.id == task.id:
        task = choice.resolve(file.record.task)
    probe = make(task, 1)
    if policy_record:
        probe.record.require_match(policy_record, policy)
    probe.record.require_match(file.record, path)
    episodes = file.kept[:max_demos]
    if not episodes:
        raise InputError(f"{path} holds no kept episode to learn from")
    trajectories = without_pauses([Trajectory.of(episode, probe.record.spaces) for episode in episodes])
    if not any(trajectory.taught.any() for trajectory in trajectories):
        raise InputError(f"{path} holds no step that a person drove")
    # Another environment's actions may not add up, and its time limit is part of its definition.
    if probe.simulation:
        trajectories = sped_up(trajectories, int(median(map(len, trajectories)) / (_PACE * probe.horizon)))
        needed = ceil(_HORIZON_MARGIN * median(map(len, trajectories)))
        if choice.horizon is None and needed > probe.horizon:
            probe = make(replace(task, horizon=needed), 1)
    return Lesson(probe, trajectories, path, file, episodes, given)


def load_policy(task: TaskChoice, path: Path) -> tuple[TaskEnvs, TrainedPolicy]:
    """The policy, and one environment of its task."""
    torch.set_num_threads(1)  # Idle threads would spin on the cores that the viewer needs.
    actor, stored = read_policy(path)
    envs = make(task.resolve(stored.task), 1)
    envs.record.require_match(stored, path)
    return envs, TrainedPolicy(actor, stored.spaces)


def prepare_torch(device: Device, seed: int) -> str:
    """Seed torch, and return the device to train on."""
    if device == "cuda" and not torch.cuda.is_available():
        raise InputError("device=cuda, but torch finds no CUDA device")
    torch.set_num_threads(1)  # More threads do not speed up networks this small, and change the sums.
    torch.manual_seed(seed)
    return "cuda" if device != "cpu" and torch.cuda.is_available() else "cpu"
