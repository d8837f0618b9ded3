"""A piece of training that can stop and go on, and what runs such pieces."""

from abc import ABC, abstractmethod
from collections.abc import Generator, Mapping, Sequence
from typing import TypeAlias

from torch import nn

from pipeline.data.episode import Episode
from pipeline.nets.state import Stateful

Rows: TypeAlias = Generator[dict[str, float], None, None]


class Job(Stateful, ABC):
    @abstractmethod
    def run(self) -> Rows:
        """Do what is left, and yield rows of metrics, which may be empty.

        At each yield, `state_dict()` is all that the job's future depends on.
        """


class Runner:
    """Runs jobs in memory. A `Checkpointer` also saves them."""

    def __init__(self) -> None:
        self.metrics: list[Mapping[str, float]] = []

    def begin(
        self, demos: Sequence[Episode], given: Sequence[nn.Module], device: str, spec: str = ""
    ) -> None:
        """Training says what it starts from, before its first job."""

    def __call__(self, name: str, job: Job) -> None:
        """Run a job, which has this name within its training, to its end."""
        self.metrics += filter(None, job.run())
