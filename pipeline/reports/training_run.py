"""How a training stage ends: it saves, tests and compares its policies, and writes the report."""

from collections.abc import Callable

from pipeline.analysis.spec_text import in_words
from pipeline.common.console import console
from pipeline.data.run_folder import RunFolder
from pipeline.data.task import Task
from pipeline.envs.rollout import Policy
from pipeline.envs.scripted import Scripted
from pipeline.envs.task import TaskEnvs, without_cameras
from pipeline.reports.metrics import metrics_log
from pipeline.reports.report_settings import ReportSettings
from pipeline.reports.summary import conclude
from pipeline.training.checkpointer import Checkpointer
from pipeline.training.evaluation import Evaluation, Player, evaluate, summarise
from pipeline.training.results import TEACHER, Trained
from pipeline.training.stage_progress import StagedPolicy

_DEMONSTRATOR_EPISODES = 20  # As many as fit in the report's time.


def checkpointed(folder: RunFolder, settings: ReportSettings) -> Checkpointer:
    return Checkpointer(folder, metrics_log(folder, settings.tensorboard))


def compare(
    folder: RunFolder,
    trained: Trained,
    name: str,
    episodes: int | None,
    seed: int,
    demonstrator: Player | None = None,
    **entries: int,
) -> dict[str, Evaluation]:
    """Test the result, called `name`, and what it started from, on the same starts. Writes result.json."""
    assert trained.policy
    if trained.blow_ups:
        console.print(
            f"The simulation blew up in {trained.blow_ups} training episodes, and nothing learned from that"
        )
    players: dict[str, Player] = {"demonstrator": demonstrator} if demonstrator else {}
    for each, policy in {**trained.start, name: trained.policy}.items():
        players[each] = StagedPolicy(policy.net, policy.spaces)
    tasks = dict.fromkeys(players, _task_before_distilling(trained)) | {name: trained.record.task}
    evaluations = {
        each: evaluate(tasks[each], player, episodes, seed, f"testing {each}")
        for each, player in players.items()
    }
    conclude(folder, evaluations, **trained.counts, **entries)
    return evaluations


def report_on(
    folder: RunFolder,
    settings: ReportSettings,
    trained: Trained,
    evaluations: dict[str, Evaluation],
    learner: str,
    seed: int,
    demonstrator: Player | None = None,
) -> None:
    """Call once results are saved. A demonstrator that the run has not tested gets a brief test."""
    if not settings.enabled:
        return
    from pipeline.reports.report import DemosUsed, Findings, write_report  # Matplotlib is slow to import.

    task, demos = trained.record.task, trained.demos
    if demonstrator and "demonstrator" not in evaluations:
        count = min(_DEMONSTRATOR_EPISODES, *(played.episodes for played in evaluations.values()))
        tested = evaluate(_task_before_distilling(trained), demonstrator, count, seed, "testing demonstrator")
        evaluations = {"demonstrator": tested} | evaluations
    used = DemosUsed(demos.path, summarise(demos.file.episodes), len(demos.episodes)) if demos else None
    decisions = [*(in_words(trained.spec) if trained.spec else ()), *trained.decisions]
    reward = trained.reward or trained.given_reward
    write_report(folder, Findings(task, used, evaluations, reward, learner, decisions))


def _task_before_distilling(trained: Trained) -> Task:
    """Those that a student is compared with meet the same faults, but need no images."""
    return without_cameras(trained.record.task) if TEACHER in trained.start else trained.record.task


def script_behind(trained: Trained, demonstrator: object) -> Callable[[TaskEnvs], Policy] | None:
    """The demonstrator as a policy to test, if the demos are scripted. A person cannot be run again."""
    scripted = trained.demos and all(episode.source == "scripted" for episode in trained.demos.episodes)
    if isinstance(demonstrator, Scripted) and scripted and trained.envs and trained.envs.entry.script:
        return lambda envs: demonstrator.policy(envs, stops=False)
    return None
