"""stage=bc: clone the demos."""

from pipeline.data.task import TaskChoice
from pipeline.demonstrators.scripted import Scripted
from pipeline.display.report_settings import ReportSettings
from pipeline.errors import InputError
from pipeline.learners.bc import CloningSettings
from pipeline.learners.policies import TrainedPolicy
from pipeline.run_folder import RunFolder
from pipeline.settings import EpisodeCount, Seed, UserPath
from pipeline.stages.inputs import Device, load_lesson, load_saved, prepare_torch
from pipeline.stages.reporting import Reporter, script_behind
from pipeline.stages.summary import conclude, suggest
from pipeline.training.checkpoints import save_checkpoint
from pipeline.training.evaluation import evaluate
from pipeline.training.offline import clone


def run(
    folder: RunFolder,
    task: TaskChoice,
    demos: UserPath | None,
    max_demos: EpisodeCount | None,
    policy: UserPath | None,
    cloning: CloningSettings,
    episodes: EpisodeCount | None,
    seed: Seed,
    device: Device,
    report: ReportSettings,
    demonstrator: Scripted,
) -> None:
    saved = load_saved(task, policy) if policy else None
    lesson = load_lesson(task, saved, demos, max_demos)
    if policy and all(demo.driven is None for demo in lesson.demos):
        raise InputError(f"stage=bc takes policy= to learn corrections, and {lesson.path} holds none")
    record = lesson.probe.record
    torch_device = prepare_torch(device, seed)
    reporter = Reporter(folder, report, record, lesson)
    folder.open()

    actor, metrics = clone(lesson.demos, lesson.ending, cloning, torch_device, saved.actor if saved else None)
    save_checkpoint(folder.path / "policy.pt", actor, record)
    reporter.log(metrics)

    evaluation = evaluate(record.task, TrainedPolicy(actor, record.spaces), episodes, seed)
    conclude(folder, {"cloning": evaluation}, env_steps=0)
    reporter.report({"cloning": evaluation}, seed, script_behind(lesson, demonstrator))
    suggest("stage=irl", policy=folder.path / "policy.pt", demos=demos, max_demos=max_demos)
