"""stage=bc: clone the demos."""

from dataclasses import replace

from pipeline.common.errors import InputError
from pipeline.common.settings import EpisodeCount, Seed, UserPath
from pipeline.data.run_folder import RunFolder
from pipeline.data.task import TaskChoice
from pipeline.envs.scripted import Scripted
from pipeline.learners.bc import CloningSettings
from pipeline.learners.policies import TrainedPolicy
from pipeline.reports.report_settings import ReportSettings
from pipeline.reports.summary import conclude, conclude_prediction, suggest
from pipeline.stages.cloning import start_from
from pipeline.stages.lesson import load_lesson
from pipeline.stages.reporting import Reporter, script_behind
from pipeline.training.checkpoints import save_checkpoint
from pipeline.training.evaluation import evaluate
from pipeline.training.inputs import Device, load_saved, prepare_torch
from pipeline.training.prediction import prediction_errors, split_off_held_out


def run(
    folder: RunFolder,
    task: TaskChoice,
    demos: UserPath | None,
    max_demos: EpisodeCount | None,
    obs_keys: list[str] | None,
    policy: UserPath | None,
    cloning: CloningSettings,
    episodes: EpisodeCount | None,
    seed: Seed,
    device: Device,
    report: ReportSettings,
    demonstrator: Scripted,
) -> None:
    if not cloning.updates:
        raise InputError("stage=bc has nothing to do with cloning.updates=0")
    saved = load_saved(task, policy) if policy else None
    lesson = load_lesson(task, saved, demos, max_demos, obs_keys)
    if policy and all(episode.driven is None for episode in lesson.episodes):
        raise InputError(f"stage=bc takes policy= to learn corrections, and {lesson.path} holds none")
    if not lesson.envs:
        taught, held_out = split_off_held_out(lesson.episodes, seed)
        lesson = replace(lesson, episodes=taught)
    record = lesson.record
    torch_device = prepare_torch(device, seed)
    with Reporter(folder, report, record, lesson, saved, torch_device) as reporter:
        actor = start_from(lesson, saved.actor if saved else None, cloning, torch_device, reporter.run).actor
        saved_as = folder.path / "policy.pt"
        save_checkpoint(saved_as, actor, record)
        if not lesson.envs:
            conclude_prediction(
                folder, prediction_errors(actor, record.spaces, held_out) if held_out else None
            )
            suggest("stage=export", policy=saved_as)
            return
        evaluation = evaluate(record.task, TrainedPolicy(actor, record.spaces), episodes, seed)
        conclude(folder, {"cloning": evaluation}, env_steps=0)
    reporter.report({"cloning": evaluation}, seed, script_behind(lesson, demonstrator))
    suggest(
        "stage=irl"
        + " learner=dqn" * bool(record.spaces.choices)
        + f" {record.task.override}" * (":" in record.task.id),
        policy=saved_as,
        demos=demos,
        max_demos=max_demos,
    )
