"""report.html: one page, with nothing beside it, that shows how a training run went."""

import tempfile
from base64 import b64encode
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from pipeline.common.arrays import Array, Obs
from pipeline.common.console import console
from pipeline.data.episode import Episode
from pipeline.data.files import written_aside
from pipeline.data.run_folder import RunFolder
from pipeline.data.task import Task
from pipeline.envs.registry import entry_for
from pipeline.reports import charts
from pipeline.reports.metrics import CLOCKS, clock_of
from pipeline.reports.onset import onset
from pipeline.reports.summary import causes_text, measure_text, stage_advice, with_stages
from pipeline.reports.video import Shot, write_video
from pipeline.training.evaluation import Evaluation

_DEMO_FILE = "demo file"
_COLOURS = {
    _DEMO_FILE: "#7d8793",
    "demonstrator": "#2a9d78",
    "IRL": "#3d7fe8",
    "RL": "#3d7fe8",
    "teacher": "#3d7fe8",
    "student": "#8b5cd6",
}
_START_COLOUR = "#e08a1e"  # Cloning, or a given policy.
_SHARES = {
    "train_success": "Success while exploring",
    "ended_like_demos": "Episodes that ended like the demos",
    "student_success": "Success while the student drives",
}
_TITLES = _SHARES | {"train_return": "Return while exploring"}
_DRAWING_SECONDS = 5.0
_CLIP_STEPS = 300


@dataclass(frozen=True)
class DemosUsed:
    path: Path
    in_file: Evaluation
    """What the demo file says of its own episodes."""
    count: int
    """How many were learned from, after any were left out."""


@dataclass(frozen=True)
class Findings:
    task: Task
    demos: DemosUsed | None
    evaluations: dict[str, Evaluation]
    """The last is the run's result."""
    reward: Callable[[Obs], Array] | None = None
    learner: str | None = None
    """The name of the algorithm that trained the last policy."""
    decisions: Sequence[str] = ()
    """What the run decided from the demos, as lines of plain text."""

    @property
    def with_demo_file(self) -> dict[str, Evaluation]:
        return ({_DEMO_FILE: self.demos.in_file} if self.demos else {}) | self.evaluations


@dataclass(frozen=True)
class Video:
    player: str
    verdict: str
    cut_short: bool
    mp4: bytes


def write_report(folder: RunFolder, findings: Findings) -> None:
    rows = findings.evaluations if "demonstrator" in findings.evaluations else findings.with_demo_file
    clips = _clips(findings.evaluations)
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor() as children:
        shots = [
            Shot(findings.task, clip.seed, clip.actions[:_CLIP_STEPS], _DRAWING_SECONDS) for _, clip in clips
        ]
        files = [Path(scratch, f"{number}.mp4") for number in range(len(clips))]
        rendering = children.map(write_video, shots, files)
        curves, rewards = _curves(folder.metrics), _rewards(findings)
        onsets = {name: _onsets(findings.task, row) for name, row in rows.items()}
        no_video = next(filter(None, list(rendering)), None)
        videos = [
            Video(name, clip.verdict, len(clip) > _CLIP_STEPS, file.read_bytes())
            for (name, clip), file in zip(clips, files, strict=True)
            if file.exists()
        ]
    page = _render(
        "report",
        findings=findings,
        entry=entry_for(findings.task),
        folder=folder,
        rows=rows,
        colours={name: _colour(name) for name in rows},
        onsets=onsets,
        env_steps=next((row["env_steps"] for row in reversed(folder.metrics) if "env_steps" in row), None),
        curves=curves,
        rewards=rewards,
        videos=videos,
        clip_steps=_CLIP_STEPS,
        no_video=no_video,
        measure_text=measure_text,
        staged=with_stages(findings.evaluations),
        stage_advice=stage_advice,
        causes_text=causes_text,
    )
    if no_video:
        console.print(no_video)
    _save(folder, page)


def write_stress_report(folder: RunFolder, task: Task, rows: dict[str, Evaluation]) -> None:
    bars = {name: (row.success_rate or 0, row.success_interval or (0, 0)) for name, row in rows.items()}
    chart = charts.success_bars(bars, _colour("IRL"))
    _save(folder, _render("stress", task=task, entry=entry_for(task), folder=folder, rows=rows, chart=chart))


def _save(folder: RunFolder, page: str) -> None:
    path = folder.path / "report.html"
    with written_aside(path) as aside:
        aside.write_text(page, encoding="utf-8", errors="replace")
    console.print(f"Report: {path}")


def _colour(name: str) -> str:
    return _COLOURS.get(name, _START_COLOUR)


def _onsets(task: Task, evaluation: Evaluation) -> dict[str, str | None]:
    """For each cause of failure, when it struck in the first episode that it spoiled."""
    first = {episode.verdict: episode for episode in reversed(evaluation.examples.values())}
    return {cause: onset(task, first[cause]) for cause in evaluation.failures if cause in first}


def _clips(evaluations: dict[str, Evaluation]) -> list[tuple[str, Episode]]:
    """By player: the result's first good episode, and the commonest failure of the last to have one."""
    played = [
        (name, episode) for name in reversed(evaluations) for episode in evaluations[name].examples.values()
    ]
    final = played[0][0]
    good = [(name, episode) for name, episode in played if name == final and episode.success is not False]
    failed = [
        (name, episode)
        for name in reversed(evaluations)
        for cause in evaluations[name].failures
        for episode in evaluations[name].examples.values()
        if episode.verdict == cause
    ]
    # With no failure to show, the policy before it makes the comparison.
    earlier = [(name, episode) for name, episode in played if name != final]
    return good[:1] + (failed or earlier)[:1]


def _curves(metrics: Sequence[Mapping[str, float]]) -> dict[str, str]:
    logged = {name: None for row in metrics for name in row if name not in (*CLOCKS, "wall_seconds")}
    curves = {}
    for name in {name: None for name in _TITLES if name in logged} | logged:
        rows = [row for row in metrics if name in row]
        clock = clock_of(rows[0])
        curves[_TITLES.get(name, name.replace("_", " ").capitalize())] = charts.curve(
            [row[clock] for row in rows],
            [row[name] for row in rows],
            CLOCKS[clock],
            _colour({"env_steps": "IRL", "distill_updates": "student"}.get(clock, "cloning")),
            name in _SHARES,
        )
    return curves


def _rewards(findings: Findings) -> dict[str, str]:
    if findings.reward is None:
        return {}
    # A student's episodes may lack the readings that the reward takes.
    scored = {name: each for name, each in findings.with_demo_file.items() if name != "student"}
    *_, (final, result) = scored.items()
    panels: dict[str, list[charts.Trace]] = {}
    for name, evaluation in scored.items():
        for episode in evaluation.examples.values():
            if result.success_rate is None:
                title = "Demos" if name == _DEMO_FILE else "The policies' episodes"
            elif episode.success is False:
                title = "Failed episodes"
            elif name in (_DEMO_FILE, final):
                title = "Good episodes"
            else:
                continue
            trace = charts.Trace(name, _colour(name), findings.reward(episode.obs))
            panels.setdefault(title, []).append(trace)
    titles = sorted(panels, key=lambda title: title == "Failed episodes")
    return {title: charts.rewards_along(panels[title]) for title in titles}


def _render(template: str, **values: Any) -> str:
    templates = Environment(
        loader=PackageLoader("pipeline.reports", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["base64"] = lambda content: b64encode(content).decode()
    templates.filters["percent"] = "{:.1%}".format
    return templates.get_template(f"{template}.html.jinja").render(values)
