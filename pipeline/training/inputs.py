"""Load and check what stages start from, before any work is done."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, TypeAlias

import torch

from pipeline.common.errors import InputError
from pipeline.data.task import NO_TASK, Task, TaskChoice, TaskRecord
from pipeline.envs.task import TaskEnvs, make
from pipeline.learners.policies import TrainedPolicy
from pipeline.nets.mlp import PolicyNet, RewardNet
from pipeline.training.checkpoints import read_policy, read_reward

Device: TypeAlias = Literal["cpu", "cuda", "auto"]


@dataclass(frozen=True)
class OnTask:
    record: TaskRecord
    envs: TaskEnvs | None
    """One environment, unless the task is none."""

    @property
    def probe(self) -> TaskEnvs:
        """The same, for a stage that cannot do without."""
        return self.envs or make(NO_TASK, 1)


@dataclass(frozen=True)
class Saved(OnTask):
    """The checkpoints that the user gave. The record has the spaces that their networks were built for."""

    actor: PolicyNet | None
    reward: RewardNet | None

    @property
    def policy(self) -> TrainedPolicy:
        """The actor, as it is now."""
        assert self.actor
        return TrainedPolicy(self.actor, self.record.spaces)


def on_task(task: Task, stored: TaskRecord | None) -> OnTask:
    """Without a simulator, only a file can say what the spaces are."""
    if stored and task.id == NO_TASK.id:
        return OnTask(replace(stored, task=NO_TASK), None)
    envs = make(task, 1)
    return OnTask(envs.record, envs)


def load_saved(choice: TaskChoice, policy: Path | None, reward: Path | None = None) -> Saved:
    _use_one_thread()
    actor, policy_record = read_policy(policy) if policy else (None, None)
    net, reward_record = read_reward(reward) if reward else (None, None)
    stored = policy_record or reward_record
    where = on_task(choice.resolve(stored.task if stored else None), stored)
    for record, path in ((policy_record, policy), (reward_record, reward)):
        if record:
            where.record.require_match(record, path)
    if policy_record and reward_record and policy_record.spaces.widths != reward_record.spaces.widths:
        raise InputError(f"{policy} and {reward} read the observations differently: use those of one run")
    record = replace(where.record, spaces=stored.spaces) if stored else where.record
    return Saved(record, where.envs and replace(where.envs, record=record), actor, net)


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
