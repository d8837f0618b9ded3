"""What the training stages share in showing their work: live metrics, and the report at the end."""

from collections.abc import Callable, Iterable, Mapping

from pipeline.data.task import TaskRecord
from pipeline.demonstrators.aims import AIMS
from pipeline.demonstrators.scripted import Scripted
from pipeline.display.metrics import log_metrics
from pipeline.display.report_settings import ReportSettings
from pipeline.envs.task import TaskEnvs
from pipeline.nets.frozen import FrozenReward
from pipeline.nets.mlp import RewardNet
from pipeline.rollout import Policy
from pipeline.run_folder import RunFolder
from pipeline.stages.lesson import Lesson
from pipeline.training.evaluation import Evaluation, evaluate, summarise

_DEMONSTRATOR_EPISODES = 20  # As many as fit in the report's time.


class Reporter:
    def __init__(
        self, folder: RunFolder, settings: ReportSettings, record: TaskRecord, lesson: Lesson | None
    ) -> None:
        self._folder, self._settings, self._record, self._lesson = folder, settings, record, lesson

    def log(self, rows: Iterable[Mapping[str, float]]) -> None:
        log_metrics(self._folder, rows, self._settings.tensorboard)

    def report(
        self,
        evaluations: dict[str, Evaluation],
        seed: int,
        demonstrator: Callable[[TaskEnvs], Policy] | None,
        reward: RewardNet | None = None,
    ) -> None:
        """Call once results are saved. A demonstrator that the run has not tested gets a brief test."""
        if not self._settings.enabled:
            return
        from pipeline.display.report import DemosUsed, Findings, write_report  # Matplotlib is slow to import.

        lesson, record = self._lesson, self._record
        if demonstrator and "demonstrator" not in evaluations:
            count = min(_DEMONSTRATOR_EPISODES, *(played.episodes for played in evaluations.values()))
            tested = evaluate(record.task, demonstrator, count, seed, "testing demonstrator")
            evaluations = {"demonstrator": tested} | evaluations
        score = FrozenReward(reward, record.spaces) if reward else None
        used = (
            DemosUsed(lesson.path, summarise(lesson.file.episodes), len(lesson.episodes)) if lesson else None
        )
        write_report(self._folder, Findings(record.task, used, evaluations, score))


def script_behind(lesson: Lesson, demonstrator: object) -> Callable[[TaskEnvs], Policy] | None:
    """The demonstrator as a policy to test, if the demos are scripted. A person cannot be run again."""
    scripted = all(episode.source == "scripted" for episode in lesson.episodes)
    if isinstance(demonstrator, Scripted) and scripted and lesson.probe.record.task.id in AIMS:
        return lambda envs: demonstrator.policy(envs, stops=False)
    return None
