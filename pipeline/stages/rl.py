"""stage=rl: train a policy on the task's own reward, or on one that stage=irl saved."""

from pipeline.common.settings import EpisodeCount, Seed, StepCount, UserPath
from pipeline.data.run_folder import RunFolder
from pipeline.data.task import TaskChoice
from pipeline.envs.extrinsic import Term
from pipeline.learners.base import LearnerSettings
from pipeline.nets.mlp import Architecture
from pipeline.reports.report_settings import ReportSettings
from pipeline.reports.summary import suggest_watching
from pipeline.reports.training_run import checkpointed, compare, report_on
from pipeline.reports.value_table import show_values
from pipeline.rewards.base import RewardChoice
from pipeline.rewards.curiosity import CuriositySettings
from pipeline.training.inputs import Device
from pipeline.training.loop import TrainingSettings
from pipeline.training.rl import train_rl


def run(
    folder: RunFolder,
    task: TaskChoice,
    reward: RewardChoice,
    terms: dict[str, Term],
    curiosity: CuriositySettings,
    demos: UserPath | None,
    max_demos: EpisodeCount | None,
    policy: UserPath | None,
    cloning: Architecture,
    learner: LearnerSettings,
    training: TrainingSettings,
    steps: StepCount,
    episodes: EpisodeCount | None,
    seed: Seed,
    device: Device,
    report: ReportSettings,
) -> None:
    with checkpointed(folder, report) as runner:
        trained = train_rl(
            runner, task, reward, terms, curiosity, demos, max_demos,
            policy, cloning, learner, training, steps, seed, device,
        )  # fmt: skip
        trained.save(folder.path)
        if trained.values:
            show_values(folder, trained.probe, trained.values)
        if not trained.policy:  # A policy was evaluated, and none was trained.
            folder.write_result(trained.counts)
            return
        evaluations = compare(folder, trained, "RL", episodes, seed)
        report_on(folder, report, trained, evaluations, learner.title, seed)
    suggest_watching(folder, trained.probe)
