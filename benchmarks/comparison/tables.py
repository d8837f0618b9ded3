"""The results as Markdown."""

from statistics import fmean

from .job import Result
from .races import METHODS, Races
from .throughput import Rates
from .watchers import GOAL


def races(results: Races) -> str:
    """A run that did not arrive gives a lower bound, and so does a mean that includes one."""
    rows = []
    for task, by_method in results.items():
        ours = by_method["ours"]
        for method, runs in by_method.items():
            compared = [_against(runs, ours, figure) for figure in ("seconds", "env_steps")]
            cells = ["", ""] if method == "ours" else compared
            rows.append([f"{task}, {METHODS[method]}", *map(_outcome, runs), *cells])
    head = [f"Time and environment steps to {GOAL:.0%}", *_seeds(ours), "Time ÷ ours", "Steps ÷ ours"]
    return _table(head, rows)


def rates(title: str, results: Rates) -> str:
    rows = []
    for task, by_contender in results.items():
        ours = next(iter(by_contender.values()))
        for name, runs in by_contender.items():
            figures = [run["rate"] for run in runs]
            lead = "" if runs is ours else f"**{fmean(run['rate'] for run in ours) / fmean(figures):.2f}**"
            numbers = (f"{figure:,.0f}" for figure in (*figures, fmean(figures)))
            rows.append([f"{task}, {name}", _torch(runs[0]) if lead else "", *numbers, lead])
    return _table([title, "torch", *_seeds(ours), "mean", "Ours ÷ this"], rows)


def _outcome(run: Result) -> str:
    last = run["snapshots"][-1]
    cost = f"{last['seconds']:.1f} s, {last['env_steps']:,} steps"
    if run["arrived"]:
        return cost
    best = max(snapshot["success"] for snapshot in run["snapshots"])
    return f"not in {cost} (best {best:.0%})"


def _against(runs: list[Result], ours: list[Result], figure: str) -> str:
    theirs, mine = (sum(run["snapshots"][-1][figure] for run in side) for side in (runs, ours))
    if not (theirs and all(run["arrived"] for run in ours)):
        return "n/a"
    if not mine:
        return "ours needs none"
    if all(run["arrived"] for run in runs):
        return f"**{theirs / mine:.1f}**"
    # Cloning ends by itself, and how long that took bounds nothing.
    gave_up = any(not run["arrived"] and run["snapshots"][-1]["seconds"] < run["job"]["cap"] for run in runs)
    return "ends short of it" if gave_up else f"**over {theirs / mine:.1f}**"


def _torch(run: Result) -> str:
    threads = run["job"]["torch_threads"]
    return f"{threads} thread{'s' * (threads > 1)}{', bfloat16' * run['job']['bfloat16']}"


def _seeds(runs: list[Result]) -> list[str]:
    return [f"seed {run['job']['seed']}" for run in runs]


def _table(head: list[str], rows: list[list[str]]) -> str:
    lines = [f"| {' | '.join(cells)} |" for cells in (head, *rows)]
    return "\n".join([lines[0], "|" + "---|" * len(head), *lines[1:]])
