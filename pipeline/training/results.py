"""What training returns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import NamedTuple

from pipeline.analysis.task_spec import TaskSpec
from pipeline.common.arrays import Array
from pipeline.training.dataset import Demos
from pipeline.training.inputs import OnTask
from pipeline.training.learned import LearnedPolicy, LearnedReward


class Values(NamedTuple):
    """What a table has learned."""

    of_states: Array
    of_actions: Array | None


@dataclass(frozen=True, repr=False)
class Trained(OnTask):
    policy: LearnedPolicy | None
    """None only after a learner that evaluates a policy, and trains none."""
    reward: LearnedReward | None = None
    """The reward that was learned, if it is a function of states."""
    given_reward: LearnedReward | None = None
    """The saved reward that it trained on."""
    start: Mapping[str, LearnedPolicy] = field(default_factory=dict)
    """The policy that it began with, under "cloning" or "given policy", unless that was a random one."""
    demos: Demos | None = None
    spec: TaskSpec | None = None
    metrics: Sequence[Mapping[str, float]] = ()
    """The rows of metrics.csv."""
    env_steps: int = 0
    blow_ups: int = 0
    """Training episodes in which the simulation failed."""
    prediction: dict[str, float] | None = None
    """Without a simulator, the errors of its actions on held-out demos."""
    values: Values | None = None

    @property
    def demos_used(self) -> int:
        if self.spec:
            return len(self.spec.preprocess.kept)
        return len(self.demos.episodes) if self.demos else 0

    @property
    def counts(self) -> dict[str, int]:
        """For result.json."""
        return {"env_steps": self.env_steps} | ({"blow_ups": self.blow_ups} if self.blow_ups else {})

    def save(self, folder: str | PathLike[str]) -> None:
        """Write policy.pt and reward.pt, as far as there are any."""
        if self.policy:
            self.policy.save(Path(folder, "policy.pt"))
        if self.reward:
            self.reward.save(Path(folder, "reward.pt"))

    def __repr__(self) -> str:
        return f"<Trained on {self.record.task.id} for {self.env_steps} steps>"
