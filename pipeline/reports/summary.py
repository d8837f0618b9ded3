"""How a run ends: result.json, a table, and what to type next."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich import box
from rich.table import Table

from pipeline.common.console import console
from pipeline.data.run_folder import RunFolder

if TYPE_CHECKING:  # Stages that train nothing end here too, and start sooner without torch.
    from pipeline.envs.task import TaskEnvs
    from pipeline.training.evaluation import Evaluation


def conclude(folder: RunFolder, evaluations: "dict[str, Evaluation]", **entries: Any) -> None:
    """The last evaluation is the run's result, and any others were played from the same starts."""
    *others, final = evaluations
    compared = {"compared": {name: evaluations[name].result() for name in others}} if others else {}
    folder.write_result(evaluations[final].result() | entries | compared)
    console.print(_table(evaluations))
    if staged := with_stages(evaluations):
        console.print(_stage_table(staged))
        if advice := stage_advice(staged):
            console.print(advice)
    console.print(f"Saved in {folder.path} after {folder.elapsed_seconds:.0f} s")


def conclude_stress(folder: RunFolder, evaluations: "dict[str, Evaluation]", **entries: Any) -> None:
    """The first evaluation, which has no faults, is the run's result."""
    results = {name: evaluation.result() for name, evaluation in evaluations.items()}
    folder.write_result(next(iter(results.values())) | entries | {"stress": results})
    console.print(_table(evaluations))


def conclude_prediction(folder: RunFolder, errors: dict[str, float] | None, which: str = "held-out") -> None:
    folder.write_result((errors or {"episodes": 0}) | {"env_steps": 0})
    console.print(
        "Error of the actions on {episodes} {which} episodes: {held_out_error:.3g}. "
        "The best constant action's is {baseline_error:.3g}".format(which=which, **errors)
        if errors
        else "With one episode, there is none to hold out and test on"
    )
    if errors and "given_policy_error" in errors:
        console.print(f"The given policy's is {errors['given_policy_error']:.3g}")
    console.print(f"Saved in {folder.path} after {folder.elapsed_seconds:.0f} s")


def suggest_watching(folder: RunFolder, probe: "TaskEnvs") -> None:
    """The viewer shows only what MuJoCo simulates."""
    task = probe.record.task
    stage = "stage=view" if probe.simulation or hasattr(probe.unwrapped, "model") else "stage=eval video=true"
    suggest(stage + f" {task.override}" * (":" in task.id), policy=folder.path / "policy.pt")


def suggest(settings: str, **values: Path | int | None) -> None:
    quoted = (shlex.quote(f"{name}={value}") for name, value in values.items() if value is not None)
    console.print(f"Next: python -m pipeline {settings} {' '.join(quoted)}")


def measure_text(name: str, value: float) -> str:
    return f"{value:.1%}" if name.startswith("share") else f"{value:.2f}"


def with_stages(evaluations: "dict[str, Evaluation]") -> "dict[str, Evaluation]":
    """The last that has stages, and those that have the same ones."""
    ends = {name: [each.ends_when for each in row.stages] for name, row in evaluations.items() if row.stages}
    return {name: evaluations[name] for name in ends if ends[name] == ends[next(reversed(ends))]}


def stage_advice(staged: "dict[str, Evaluation]") -> str | None:
    """Of the last of them, unless it lost no episode."""
    name, evaluation = next(reversed(staged.items()))
    if not (weakest := evaluation.weakest_stage):
        return None
    return (
        f"Stage {weakest.stage} most needs more demos or corrections: {name} lost "
        f"{weakest.reached - weakest.passed} of the {weakest.reached} episodes that reached it "
        f"({causes_text(weakest.failures)})"
    )


def causes_text(failures: dict[str, int]) -> str:
    return ", ".join(f"{count} {cause}" for cause, count in failures.items())


def _stage_table(staged: "dict[str, Evaluation]") -> Table:
    table = Table("stage", "ends when", *(f"passed by {name}" for name in staged), box=box.SIMPLE_HEAD)
    for results in zip(*(evaluation.stages for evaluation in staged.values()), strict=True):
        counts = (f"{each.passed} of {each.reached}" for each in results)
        table.add_row(str(results[0].stage), results[0].ends_when, *counts)
    return table


def _table(evaluations: "dict[str, Evaluation]") -> Table:
    rows = {name: _cells(evaluation) for name, evaluation in evaluations.items()}
    episodes = next(iter(evaluations.values())).episodes
    columns = max(map(list, rows.values()), key=len)
    if "learned goal test" in columns and not any(each.mean_return for each in evaluations.values()):
        columns.remove("mean return")  # The task has no reward.
    table = Table(f"{episodes} episodes", *columns, box=box.SIMPLE_HEAD)
    for name, cells in rows.items():
        table.add_row(name, *(cells.get(column, "") for column in columns))
    return table


def _cells(evaluation: "Evaluation") -> dict[str, str]:
    if evaluation.success_interval is None:
        tested = evaluation.goal_test_rate
        return {"mean return": f"{evaluation.mean_return:.1f}"} | (
            {} if tested is None else {"learned goal test": f"{tested:.1%}"}
        )
    low, high = evaluation.success_interval
    return {
        "success": f"{evaluation.success_rate:.1%}",
        "95% interval": f"{100 * low:.1f}-{high:.1%}",
        **{name.replace("_", " "): measure_text(name, value) for name, value in evaluation.measures.items()},
        "failures": causes_text(evaluation.failures) or "none",
    }
