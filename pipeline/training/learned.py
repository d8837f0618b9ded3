"""Policies and rewards as the Python API hands them out: callables that know their task, and can be saved."""

import copy
from os import PathLike
from pathlib import Path
from typing import Any

from pipeline.common.arrays import Array
from pipeline.common.errors import InputError
from pipeline.data.task import TaskRecord
from pipeline.nets.frozen import FrozenPolicy, FrozenReward
from pipeline.nets.models import PolicyNet, RewardNet
from pipeline.training.checkpoints import save_checkpoint


class LearnedPolicy(FrozenPolicy):
    def __init__(self, net: PolicyNet, record: TaskRecord) -> None:
        super().__init__(net, record.spaces)
        self.net, self.record = copy.deepcopy(net).cpu(), record

    def at_goal(self, observation: Any) -> Array:
        """Whether an observation, or each of a batch, lies within the bounds of the learned goal test."""
        if self.net.goal is None or self.net.goal.ongoing:
            raise InputError("this policy has no goal: it learned from no demos, or from an ongoing task's")
        leading, _, numbers = self._rows(observation)
        inside: Array = self.net.goal.inside(numbers).reshape(leading)[()]
        return inside

    def save(self, path: str | PathLike[str]) -> None:
        """As a policy.pt."""
        save_checkpoint(Path(path).expanduser(), self.net, self.record)


class LearnedReward(FrozenReward):
    def __init__(self, net: RewardNet, record: TaskRecord) -> None:
        super().__init__(net, record.spaces)
        self.net, self.record = copy.deepcopy(net).cpu(), record

    def save(self, path: str | PathLike[str]) -> None:
        """As a reward.pt."""
        save_checkpoint(Path(path).expanduser(), self.net, self.record)
