"""Gather a sweep's results: summary.json, summary.csv and a table."""

import csv
import json
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from rich import box
from rich.table import Column, Table

from pipeline.cli.sweeps.intervals import mean_interval, success_interval
from pipeline.cli.sweeps.job import Job, Outcome
from pipeline.common.console import console
from pipeline.data.files import written_aside

Entries = dict[str, Any]


def summarise(out: Path, ended: Sequence[tuple[Job, Outcome]]) -> None:
    runs = [_run(job, outcome) for job, outcome in ended]
    alike: dict[str, list[Entries]] = {}
    for run in runs:
        alike.setdefault(repr(run["settings"]), []).append(run)
    groups = [_group(members) for members in alike.values()]
    with written_aside(out / "summary.json") as scratch:
        scratch.write_text(json.dumps({"groups": groups}, indent=2) + "\n", encoding="utf-8")
    _write_csv(out / "summary.csv", runs)
    console.print(_table(groups))
    console.print(f"Summary in {out / 'summary.json'} and summary.csv")


def _run(job: Job, outcome: Outcome) -> Entries:
    path = job.folder / "result.json"
    counts = outcome.status == "finished" and path.exists()
    return {
        "job": job.number,
        "settings": {name: value for name, value in job.varied.items() if name != "seed"},
        "seed": job.values["seed"],
        "status": outcome.status,
        "cause": outcome.cause,
        "folder": str(job.folder),
        "result": json.loads(path.read_text(encoding="utf-8")) if counts else {},
    }


def _group(runs: list[Entries]) -> Entries:
    group = {"settings": runs[0]["settings"], "finished": sum(run["status"] == "finished" for run in runs)}
    if judged := [run["result"] for run in runs if "success_rate" in run["result"]]:
        rates = [result["success_rate"] for result in judged]
        group["success_rate"] = fmean(rates)
        group["success_interval"] = success_interval(rates, [result["episodes"] for result in judged])
    if returns := [run["result"]["mean_return"] for run in runs if "mean_return" in run["result"]]:
        group["mean_return"], group["return_interval"] = fmean(returns), mean_interval(returns)
    return group | {"runs": runs}


def _write_csv(path: Path, runs: list[Entries]) -> None:
    rows = []
    for run in runs:
        row = {"job": run["job"], **run["settings"]}
        row |= {name: run[name] for name in ("seed", "status", "cause", "folder")}
        figures = dict(run["result"])
        if "success_interval" in figures:
            figures["success_low"], figures["success_high"] = figures["success_interval"]
        for name, value in figures.items():
            if not isinstance(value, dict | list):
                row[f"result.{name}" if name in row else name] = value
        rows.append(row)
    columns = list({name: None for row in rows for name in row})
    with (
        written_aside(path) as scratch,
        scratch.open("w", newline="", encoding="utf-8", errors="backslashreplace") as file,
    ):
        lines = [columns, *([row.get(name) for name in columns] for row in rows)]
        csv.writer(file).writerows(map(_inert, line) for line in lines)


def _inert(value: Any) -> Any:
    """A spreadsheet takes text that starts like a formula for one, unless an apostrophe comes first."""
    if isinstance(value, str) and (
        value.lstrip().startswith(tuple("=+-@")) or value.startswith(("\t", "\r"))
    ):
        return f"'{value}"
    return value


def _table(groups: list[Entries]) -> Table:
    rows = [_cells(group) for group in groups]
    names = [name for name in dict.fromkeys(name for row in rows for name in row) if name != "by seed"]
    names.append("by seed")
    settings = list(groups[0]["settings"])
    table = Table(*(Column(name, overflow="fold") for name in (*settings, *names)), box=box.SIMPLE_HEAD)
    for group, row in zip(groups, rows, strict=True):
        table.add_row(*map(str, group["settings"].values()), *(row.get(name, "") for name in names))
    return table


def _cells(group: Entries) -> dict[str, str]:
    cells = {"finished": f"{group['finished']} of {len(group['runs'])}"}
    if "success_rate" in group:
        low, high = group["success_interval"]
        cells |= {"success": f"{group['success_rate']:.1%}", "95% interval": f"{100 * low:.1f}-{high:.1%}"}
    elif "mean_return" in group:
        cells["mean return"] = f"{group['mean_return']:.1f}"
        if interval := group["return_interval"]:
            cells["95% interval"] = "{:.1f} to {:.1f}".format(*interval)
    return cells | {"by seed": "\n".join(f"{run['seed']}: {_score(run)}" for run in group["runs"])}


def _score(run: Entries) -> str:
    result = run["result"]
    if "success_rate" in result:
        return f"{result['success_rate']:.1%}"
    return f"{result['mean_return']:.1f}" if "mean_return" in result else str(run["status"])
