"""Success against time, with a panel for each task and a line for each run."""

from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, PercentFormatter

from .races import METHODS, Races
from .watchers import GOAL

_COLOURS = {"ours": "#0072b2", "bc": "#009e73", "gail": "#e69f00", "airl": "#cc79a7"}


def draw(results: Races, path: Path) -> None:
    figure = Figure(figsize=(9, 3.6), layout="constrained")
    panels = figure.subplots(1, len(results), sharex=True, sharey=True, squeeze=False)[0]
    for axes, (task, by_method) in zip(panels, results.items(), strict=True):
        axes.axhline(GOAL, color="#667", linestyle="--", linewidth=0.8)
        lines = {}
        for method, runs in by_method.items():
            ours = method == "ours"
            style = {"color": _COLOURS[method], "zorder": 3 if ours else 2}
            for run in runs:
                seconds, success = (
                    [shot[name] for shot in run["snapshots"]] for name in ("seconds", "success")
                )
                (lines[METHODS[method]],) = axes.plot(
                    seconds, success, linewidth=1.8 if ours else 1.1, **style
                )
                axes.plot(seconds[-1], success[-1], "o" if run["arrived"] else "x", markersize=5, **style)
        axes.set(title=task, xlabel="seconds from the start of the process", xscale="log", ylim=(-0.03, 1.04))
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 3, 5)))
        axes.xaxis.set_major_formatter("{x:g}")
        axes.xaxis.set_minor_formatter(NullFormatter())
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.grid(color="#e8ebef")
        axes.spines[["top", "right"]].set_visible(False)
    panels[0].set_ylabel("success on unseen starts")
    key = "a line for each seed\n\u25cf arrived\n\u00d7 did not\n"
    figure.legend(
        lines.values(), lines, title=key, loc="outside right center", frameon=False, alignment="left"
    )
    figure.savefig(path, dpi=130)
