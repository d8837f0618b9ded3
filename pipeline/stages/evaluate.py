"""stage=eval: test a saved policy."""

from pipeline.console import console, progress_bar
from pipeline.data.task import Task, TaskChoice
from pipeline.display.report_settings import ReportSettings
from pipeline.display.video import Shot, film
from pipeline.run_folder import RunFolder
from pipeline.settings import EpisodeCount, Seed, UserPath
from pipeline.stages.inputs import load_policy
from pipeline.stages.summary import conclude
from pipeline.training.evaluation import Evaluation, evaluate


def run(
    folder: RunFolder,
    task: TaskChoice,
    policy: UserPath,
    episodes: EpisodeCount | None,
    seed: Seed,
    video: bool,
    report: ReportSettings,
) -> None:
    probe, trained = load_policy(task, policy)
    record = probe.record
    folder.open()

    evaluation = evaluate(record.task, lambda _: trained, episodes, seed)
    conclude(folder, {"policy": evaluation})
    if video:
        _film_examples(folder, record.task, evaluation, report.videos)


def _film_examples(folder: RunFolder, task: Task, evaluation: Evaluation, each: int) -> None:
    videos = folder.path / "videos"
    shots = {}
    for success, label in ((True, "_success"), (False, "_failed"), (None, "")):
        alike = [(index, seen) for index, seen in evaluation.examples.items() if seen.success is success]
        for index, episode in alike[:each]:
            shots[videos / f"episode_{index}{label}.mp4"] = Shot(task, episode.seed, episode.actions)
    with progress_bar("filming", len(shots)) as advance:
        for path, shot in shots.items():
            if no_video := film(shot, path):
                break
            advance(1)
    console.print(no_video or f"Videos: {videos}")
