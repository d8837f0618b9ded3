"""stage=plan: solve a task whose transitions are known, without taking a step in it."""

from typing import Annotated

import torch
from pydantic import Field

from pipeline.common.console import console
from pipeline.common.errors import InputError
from pipeline.common.settings import EpisodeCount, Seed
from pipeline.data.run_folder import RunFolder
from pipeline.data.task import TaskChoice
from pipeline.envs.task import make
from pipeline.learners.base import Method
from pipeline.learners.planning import Model, Planner
from pipeline.learners.policies import TrainedPolicy
from pipeline.nets.table import Table, TableDesign
from pipeline.reports.summary import conclude
from pipeline.stages.tables import show_table
from pipeline.training.checkpoints import save_checkpoint
from pipeline.training.evaluation import evaluate


def run(
    folder: RunFolder,
    task: TaskChoice,
    learner: Method,
    discount: Annotated[float, Field(ge=0, le=0.9999)],
    episodes: EpisodeCount | None,
    seed: Seed,
) -> None:
    if not isinstance(learner, Planner):
        raise InputError("stage=plan takes learner=value_iteration or learner=policy_iteration")
    probe = make(task.resolve(), 1)
    record, transitions = probe.record, getattr(probe.unwrapped, "P", None)
    if transitions is None or record.spaces.widths != [len(transitions)]:
        raise InputError(
            f"{record.task.id} has no table of transitions: plan on task=grid, "
            "or on a toy-text task such as task=gym task.id=FrozenLake-v1"
        )
    folder.open()

    action_values, iterations = learner.plan(Model(transitions, discount))
    console.print(f"{learner.rule.replace('_', ' ').capitalize()} converged in {iterations} iterations")
    table = Table(record.spaces, TableDesign(2))
    table.values.copy_(torch.from_numpy(action_values))
    save_checkpoint(folder.path / "policy.pt", table, record)
    show_table(folder, probe, action_values.max(1), action_values)
    tested = evaluate(record.task, TrainedPolicy(table, record.spaces), episodes, seed)
    conclude(folder, {"plan": tested}, env_steps=0, iterations=iterations)
