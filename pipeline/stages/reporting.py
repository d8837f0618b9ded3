"""What the training stages share: live metrics, checkpoints, and the report at the end."""

import hashlib
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any, Self

from pipeline.data.run_folder import RunFolder
from pipeline.data.task import TaskRecord
from pipeline.envs.rollout import Policy
from pipeline.envs.scripted import Scripted
from pipeline.envs.task import TaskEnvs
from pipeline.nets.frozen import FrozenReward
from pipeline.nets.mlp import RewardNet
from pipeline.reports.metrics import metrics_log
from pipeline.reports.report_settings import ReportSettings
from pipeline.stages.lesson import Lesson
from pipeline.training.evaluation import Evaluation, evaluate, summarise
from pipeline.training.inputs import Saved
from pipeline.training.keeper import Keeper

_DEMONSTRATOR_EPISODES = 20  # As many as fit in the report's time.


class Reporter:
    """Its `with` block opens the run's folder. Within it, `run` trains with metrics and checkpoints."""

    def __init__(
        self,
        folder: RunFolder,
        settings: ReportSettings,
        record: TaskRecord,
        lesson: Lesson | None,
        saved: Saved | None,
        device: str,
    ) -> None:
        self._folder, self._settings, self._record, self._lesson = folder, settings, record, lesson
        self.run = Keeper(folder, lambda row: self._log(row), _digest(lesson, saved), device)
        self._stack = ExitStack()

    def __enter__(self) -> Self:
        self._folder.open()
        self._log = self._stack.enter_context(metrics_log(self._folder, self._settings.tensorboard))
        self._stack.enter_context(self.run.guarding())
        return self

    def __exit__(self, *error: Any) -> None:
        self._stack.__exit__(*error)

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
        from pipeline.reports.report import DemosUsed, Findings, write_report  # Matplotlib is slow to import.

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
    if isinstance(demonstrator, Scripted) and scripted and lesson.probe.entry.script:
        return lambda envs: demonstrator.policy(envs, stops=False)
    return None


def _digest(lesson: Lesson | None, saved: Saved | None) -> str:
    """Enough to notice that a resumed run has been given other files."""
    arrays = [episode.actions for episode in lesson.episodes] if lesson else []
    for net in filter(None, (saved.actor, saved.reward) if saved else ()):
        arrays += [tensor.numpy() for tensor in net.state_dict().values()]
    return hashlib.sha256(b"".join(array.tobytes() for array in arrays)).hexdigest()
