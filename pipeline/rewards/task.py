"""reward=task: the environment's own reward, which reaches the learner as what each step earned."""

from dataclasses import dataclass

from pydantic import PositiveFloat


@dataclass(frozen=True)
class TaskRewardChoice:
    """conf/reward/task.yaml explains each."""

    scale: float
    clip: PositiveFloat | None
