"""stage=plan: solve a task whose transitions are known, without taking a step in it."""

from typing import Annotated

from pydantic import Field

from pipeline.common.console import console
from pipeline.common.settings import EpisodeCount, Seed
from pipeline.data.run_folder import RunFolder
from pipeline.data.task import TaskChoice
from pipeline.learners.base import LearnerSettings
from pipeline.reports.training_run import compare
from pipeline.reports.value_table import show_values
from pipeline.training.planning import plan


def run(
    folder: RunFolder,
    task: TaskChoice,
    learner: LearnerSettings,
    discount: Annotated[float, Field(ge=0, le=0.9999)],
    episodes: EpisodeCount | None,
    seed: Seed,
) -> None:
    trained, iterations = plan(task, learner, discount)
    assert trained.values
    folder.open()
    console.print(f"{learner.title} converged in {iterations} iterations")
    trained.save(folder.path)
    show_values(folder, trained.probe, trained.values)
    compare(folder, trained, "plan", episodes, seed, iterations=iterations)
