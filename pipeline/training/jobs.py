"""A piece of training that can stop and go on."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator
from typing import TypeAlias

Rows: TypeAlias = Generator[dict[str, float], None, None]


class Job(ABC):
    @abstractmethod
    def run(self) -> Rows:
        """Do what is left, and yield rows of metrics, which may be empty.

        At each yield, the job's attributes are all that its future depends on.
        """


Runner: TypeAlias = Callable[[str, Job], None]
"""Runs a job, which has this name within its stage, to its end."""


def unwatched(name: str, job: Job) -> None:
    for _ in job.run():
        pass
