"""Load and check what stages start from, before any work is done."""

from dataclasses import dataclass, replace
from math import ceil
from pathlib import Path
from statistics import median
from typing import Literal, TypeAlias

import numpy as np
import torch

from pipeline.console import console
from pipeline.data.ending import Ending, without_odd_ends
from pipeline.data.episode import Episode
from pipeline.data.hdf5 import DemoFile, read_demos
from pipeline.data.layout import Layout
from pipeline.data.locations import demos_to_read
from pipeline.data.spaces import named_parts
from pipeline.data.task import TaskChoice
from pipeline.data.tidying import sped_up, without_pauses
from pipeline.data.trajectory import Trajectory
from pipeline.envs.task import TaskEnvs, make
from pipeline.errors import InputError
from pipeline.learners.policies import TrainedPolicy
from pipeline.nets.mlp import Actor, RewardNet
from pipeline.seeds import Purpose, episode_seeds
from pipeline.training.checkpoints import read_policy, read_reward

Device: TypeAlias = Literal["cpu", "cuda", "auto"]
_PACE = 0.4  # Slow demos are sped up by a whole factor, to no less than this share of the horizon.
_HORIZON_MARGIN = 1.25
_SURVEYED_STARTS = 100


@dataclass(frozen=True)
class Lesson:
    probe: TaskEnvs
    """One environment of the task, with a horizon that fits the demos."""
    demos: list[Trajectory]
    """Tidied, and so not one for each episode."""
    ending: Ending
    path: Path
    file: DemoFile
    episodes: list[Episode]
    """Those of the file that are learned from."""


@dataclass(frozen=True)
class Saved:
    """The checkpoints that the user gave."""

    probe: TaskEnvs
    """One environment of the chosen task, which they fit."""
    actor: Actor | None
    reward: RewardNet | None

    @property
    def policy(self) -> TrainedPolicy:
        """The actor, as it is now."""
        assert self.actor
        return TrainedPolicy(self.actor, self.probe.record.spaces)


def load_saved(choice: TaskChoice, policy: Path | None, reward: Path | None = None) -> Saved:
    _use_one_thread()
    actor, policy_record = read_policy(policy) if policy else (None, None)
    net, reward_record = read_reward(reward) if reward else (None, None)
    stored = policy_record or reward_record
    probe = make(choice.resolve(stored.task if stored else None), 1)
    for record, path in ((policy_record, policy), (reward_record, reward)):
        if record:
            probe.record.require_match(record, path)
    return Saved(probe, actor, net)


def load_lesson(choice: TaskChoice, saved: Saved | None, demos: Path | None, max_demos: int | None) -> Lesson:
    task = saved.probe.record.task if saved else choice.resolve()
    path = demos_to_read(demos, task)
    file = read_demos(path)
    if not saved and file.record.task.id == task.id:
        task = choice.resolve(file.record.task)
    probe = saved.probe if saved else make(task, 1)
    probe.record.require_match(file.record, path)
    episodes = file.kept[:max_demos]
    if not episodes:
        raise InputError(f"{path} holds no kept episode to learn from")
    trajectories = without_pauses([Trajectory.of(episode, probe.record.spaces) for episode in episodes])
    usual = without_odd_ends(trajectories)
    usual_ids = set(map(id, usual))
    # An odd end that is labelled a success is learned from, but does not widen the goal.
    odd = [
        trajectory
        for trajectory, episode in zip(trajectories, episodes, strict=True)
        if episode.success and id(trajectory) not in usual_ids
    ]
    if failed := len(trajectories) - len(usual) - len(odd):
        console.print(f"Leaving out {failed} unlabelled demos that end far from where the rest do")
    if not any(trajectory.taught.any() for trajectory in usual + odd):
        raise InputError(f"{path} holds no step that a person drove")
    # Another environment's actions may not add up, and its time limit is part of its definition.
    if probe.simulation:
        factor = int(median(map(len, usual)) / (_PACE * probe.horizon))
        usual, odd = sped_up(usual, factor), odd and sped_up(odd, factor)
        needed = ceil(_HORIZON_MARGIN * median(map(len, usual)))
        if choice.horizon is None and needed > probe.horizon:
            probe = make(replace(task, horizon=needed), 1)
    return Lesson(probe, usual + odd, Ending.of(usual, _layout(probe, usual)), path, file, episodes)


def _layout(probe: TaskEnvs, demos: list[Trajectory]) -> Layout | None:
    spaces = probe.record.spaces
    if len(spaces.obs_shapes) == 1:
        return None
    starts = (probe.vector.reset(seed=seed)[0] for seed in episode_seeds(Purpose.TRAIN, 0)[:_SURVEYED_STARTS])
    return Layout.of(spaces, np.concatenate([spaces.flatten(named_parts(obs)) for obs in starts]), demos)


def require_an_episode(steps: int, probe: TaskEnvs) -> None:
    if steps <= probe.horizon:
        raise InputError(f"steps={steps} leaves nothing to learn from: one episode takes {probe.horizon}")


def prepare_torch(device: Device, seed: int) -> str:
    """Seed torch, and return the device to train on."""
    if device == "cuda" and not torch.cuda.is_available():
        raise InputError("device=cuda, but torch finds no CUDA device")
    _use_one_thread()
    torch.manual_seed(seed)
    return "cuda" if device != "cpu" and torch.cuda.is_available() else "cpu"


def _use_one_thread() -> None:
    """More do not speed up such small networks. They change the sums, and spin on physics' cores."""
    torch.set_num_threads(1)
