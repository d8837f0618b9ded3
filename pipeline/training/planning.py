"""Solve a task whose transitions are known, without taking a step in it."""

import torch

from pipeline.common.errors import InputError
from pipeline.data.task import TaskChoice
from pipeline.envs.task import make
from pipeline.learners.base import LearnerSettings
from pipeline.learners.classic.planning import Model, Planner
from pipeline.nets.table import Table, TableDesign
from pipeline.training.learned import LearnedPolicy
from pipeline.training.results import Trained, Values


def plan(task: TaskChoice, learner: LearnerSettings, discount: float) -> tuple[Trained, int]:
    """The optimal table, and how many iterations it took."""
    if not isinstance(learner, Planner):
        raise InputError("stage=plan takes learner=value_iteration or learner=policy_iteration")
    probe = make(task.resolve(), 1)
    record, transitions = probe.record, getattr(probe.unwrapped, "P", None)
    if transitions is None or record.spaces.widths != [len(transitions)]:
        raise InputError(
            f"{record.task.id} has no table of transitions: plan on task=grid, "
            "or on a toy-text task such as task=gym task.id=FrozenLake-v1"
        )
    action_values, iterations = learner.plan(Model(transitions, discount))
    table = Table(record.spaces, TableDesign(2))
    table.values.copy_(torch.from_numpy(action_values))
    values = Values(action_values.max(1), action_values)
    return Trained(record, probe, LearnedPolicy(table, record), values=values), iterations
