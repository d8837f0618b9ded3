"""A report's charts, each as the text of an SVG file."""

import io
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator, PercentFormatter

from pipeline.common.arrays import Array

_STYLE = {
    "svg.fonttype": "none",
    "font.size": 9,
    "text.parse_math": False,  # Labels can come from a user's file.
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#98a2ad",
    "axes.grid": True,
    "grid.color": "#98a2ad",
    "grid.alpha": 0.25,
    "xtick.color": "#98a2ad",
    "ytick.color": "#98a2ad",
    "savefig.transparent": True,
    "legend.frameon": False,
}
# An embedded image takes no colour from its page, but can ask for the reader's theme itself.
_TEXT_COLOURS = """<style>
text { fill: #1d2630 !important }
@media (prefers-color-scheme: dark) { text { fill: #dde2e8 !important } }
</style>"""
_MARKED_POINTS = 20  # A line through fewer is hard to read without marks.


@dataclass(frozen=True)
class Trace:
    label: str
    colour: str
    values: Array


def curve(steps: Sequence[float], values: Sequence[float], unit: str, colour: str, is_share: bool) -> str:
    with _chart(3.3, 2.0, svg := io.StringIO()) as axes:
        axes.plot(steps, values, color=colour, marker="." if len(steps) < _MARKED_POINTS else "")
        axes.set(xlabel=unit, xlim=(0, None))
        axes.xaxis.set(major_locator=MaxNLocator(5, steps=[1, 2, 5]), major_formatter=EngFormatter(sep=""))
        if is_share:
            axes.set_ylim(-0.04, 1.04)
    return _themed(svg)


def rewards_along(traces: Sequence[Trace]) -> str:
    with _chart(4.2, 2.5, svg := io.StringIO()) as axes:
        lines = {
            trace.label: axes.plot(trace.values, color=trace.colour, alpha=0.8, linewidth=1.2)[0]
            for trace in traces
        }
        axes.set(xlabel="step of the episode", ylabel="learned reward", xlim=(0, None), ylim=(-0.04, 1.04))
        axes.legend(lines.values(), lines, loc="lower left", bbox_to_anchor=(0, 1), ncols=2, borderaxespad=0)
    return _themed(svg)


def success_bars(rates: Mapping[str, tuple[float, tuple[float, float]]], colour: str) -> str:
    """Each rate comes with the ends of its interval."""
    with _chart(6.0, 0.5 + 0.28 * len(rates), svg := io.StringIO()) as axes:
        for place, (rate, interval) in enumerate(rates.values()):
            axes.barh(place, rate, 0.65, color=colour)
            axes.plot(interval, [place] * 2, color="#98a2ad", marker="|")
        axes.set_yticks(range(len(rates)), list(rates))
        axes.set(xlabel="success", xlim=(0, 1.01), ylim=(len(rates) - 0.5, -0.5))
        axes.xaxis.set_major_formatter(PercentFormatter(1))
        axes.yaxis.grid(False)
    return _themed(svg)


@contextmanager
def _chart(width: float, height: float, svg: io.StringIO) -> Iterator[Axes]:
    with style.context(["default", _STYLE]):
        figure = Figure((width, height), layout="constrained")
        yield figure.add_subplot()
        figure.savefig(svg, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))


def _themed(svg: io.StringIO) -> str:
    return svg.getvalue().replace("<defs>", f"<defs>{_TEXT_COLOURS}", 1)
