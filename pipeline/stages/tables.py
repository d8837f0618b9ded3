"""What stage=rl does with a tabular learner, and how it and stage=plan show a table."""

import json
from dataclasses import replace
from math import prod

from pipeline.common.arrays import Array
from pipeline.common.console import console
from pipeline.common.errors import InputError
from pipeline.data.files import written_aside
from pipeline.data.run_folder import RunFolder
from pipeline.data.task import TaskRecord
from pipeline.envs.task import TaskEnvs
from pipeline.learners.tabular import PolicyEvaluation, TabularSettings
from pipeline.nets.mlp import PolicyNet
from pipeline.nets.table import MOST_STATES, Table, TableDesign, digits
from pipeline.training.course import Course, Loop
from pipeline.training.jobs import Runner
from pipeline.training.stepwise import StepwiseLoop
from pipeline.training.survey import survey


def require_small_table(settings: TabularSettings, record: TaskRecord) -> None:
    if prod(digits(record.spaces, settings.bins)) > MOST_STATES:
        raise InputError(
            f"learner.bins={settings.bins} gives {record.task.id} more than {MOST_STATES} states"
        )


def learn_table(
    folder: RunFolder, course: Course, settings: TabularSettings, given: PolicyNet | None, run: Runner
) -> tuple[PolicyNet | None, Loop]:
    """The trained table, or None if the learner only evaluates one."""
    if isinstance(given, Table):
        table = given
    else:
        sample, spent = survey(course.probe, course.steps, course.seed)
        table, course = (
            Table(course.probe.record.spaces, TableDesign(settings.bins), sample),
            replace(course, spent=spent),
        )
    learner = settings.build(table, course.settings.discount, course.seed)
    run("practice", loop := StepwiseLoop(course, learner))
    evaluates = isinstance(learner, PolicyEvaluation)
    show_table(
        folder, course.probe, learner.state_values, None if evaluates and not given else table.values.numpy()
    )
    if evaluates:
        folder.write_result({"env_steps": loop.used})
        return None, loop
    return table, loop


def show_table(folder: RunFolder, probe: TaskEnvs, values: Array, action_values: Array | None) -> None:
    from pipeline.reports.value_map import draw_values  # Matplotlib is slow to import.

    actions = None if action_values is None else action_values.argmax(1)
    with written_aside(folder.path / "values.json") as scratch:
        content = {"values": values.tolist()} | ({} if actions is None else {"actions": actions.tolist()})
        scratch.write_text(json.dumps(content), encoding="utf-8")
    draw_values(folder.path / "values.png", probe, values, action_values)
    console.print(f"Values: {folder.path / 'values.png'} and values.json")
