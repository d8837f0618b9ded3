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
from pipeline.training.spec_file import write_spec

TEACHER = "teacher"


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
    """The policy that it began with, under "cloning" or "given policy", unless that was a random one.

    A student's teacher is under "teacher".
    """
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
    decisions: Sequence[str] = ()
    """What the goal test decided, in words."""
    kept_start: bool = False
    """Whether `policy` is the one that it began with, by the goal test's choice."""

    @property
    def counts(self) -> dict[str, int]:
        """For result.json."""
        optional = {"blow_ups": self.blow_ups, "kept_start": self.kept_start}
        return {"env_steps": self.env_steps} | {name: value for name, value in optional.items() if value}

    def save(self, folder: str | PathLike[str]) -> None:
        """Write policy.pt, reward.pt, clone.pt, teacher.pt and task_spec.yaml, as far as there are any."""
        if self.policy:
            self.policy.save(Path(folder, "policy.pt"))
        if self.reward:
            self.reward.save(Path(folder, "reward.pt"))
        if "cloning" in self.start:
            self.start["cloning"].save(Path(folder, "clone.pt"))
        if TEACHER in self.start:
            self.start[TEACHER].save(Path(folder, "teacher.pt"))
        if self.spec:
            write_spec(Path(folder, "task_spec.yaml"), self.spec)

    def __repr__(self) -> str:
        return f"<Trained on {self.record.task.id} for {self.env_steps} steps>"
