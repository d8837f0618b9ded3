"""Load and check what training and evaluation start from, before any work is done."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Literal, TypeAlias, TypeVar

import torch

from pipeline.common.errors import InputError
from pipeline.common.settings import UserPath
from pipeline.data.task import NO_TASK, Task, TaskChoice, TaskRecord
from pipeline.envs.task import TaskEnvs, make
from pipeline.nets.mlp import Network
from pipeline.nets.models import PolicyNet, RewardNet
from pipeline.rewards.base import SavedRewardChoice
from pipeline.training.checkpoints import read_policy, read_reward
from pipeline.training.learned import LearnedPolicy
from pipeline.training.stage_progress import StagedPolicy

Device: TypeAlias = Literal["cpu", "cuda", "auto"]
PolicySource: TypeAlias = UserPath | LearnedPolicy
Net = TypeVar("Net")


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
    def nets(self) -> list[PolicyNet | RewardNet]:
        return [net for net in (self.actor, self.reward) if net]

    @property
    def policy(self) -> StagedPolicy:
        """The actor, as it is now."""
        assert self.actor
        return StagedPolicy(self.actor, self.record.spaces)


def on_task(task: Task, stored: TaskRecord | None) -> OnTask:
    """Without a simulator, only a file can say what the spaces are."""
    if stored and task.id == NO_TASK.id:
        return OnTask(replace(stored, task=NO_TASK), None)
    envs = make(task, 1)
    return OnTask(envs.record, envs)


def load_saved(
    choice: TaskChoice,
    policy: Path | LearnedPolicy | None,
    reward: SavedRewardChoice | None = None,
    network: Network | None = None,
) -> Saved:
    """`network` is for a policy that was trained with a custom one. Networks in memory are copied."""
    _use_one_thread()
    actor, policy_record = _opened(policy, partial(read_policy, network=network))
    net, reward_record = (
        _opened(reward.path, partial(read_reward, network=reward.network)) if reward else (None, None)
    )
    names = [
        source if isinstance(source, Path) else f"the given {kind}"
        for kind, source in (("policy", policy), ("reward", reward and reward.path))
    ]
    stored = policy_record or reward_record
    where = on_task(choice.resolve(stored.task if stored else None), stored)
    for record, name in zip((policy_record, reward_record), names, strict=True):
        if record:
            where.record.require_match(record, name)
    readings = [(each.spaces.widths, each.spaces.origin) for each in (policy_record, reward_record) if each]
    if readings and readings[0] != readings[-1]:
        raise InputError(f"{names[0]} and {names[1]} read the observations differently: use those of one run")
    record = replace(where.record, spaces=stored.spaces) if stored else where.record
    return Saved(record, where.envs and replace(where.envs, record=record), actor, net)


def _opened(
    source: Any, read: Callable[[Path], tuple[Net, TaskRecord]]
) -> tuple[Net | None, TaskRecord | None]:
    if source is None:
        return None, None
    if isinstance(source, Path):
        return read(source)
    net = copy.deepcopy(source.net).train()  # As one from a file is.
    net.encoder.eval()
    return net, source.record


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
