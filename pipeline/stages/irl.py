"""stage=irl and stage=all: learn a reward and a policy, and compare the policy with its start."""

from pipeline.common.settings import EpisodeCount, Seed, StepCount, UserPath
from pipeline.data.run_folder import RunFolder
from pipeline.data.task import TaskChoice
from pipeline.envs.extrinsic import Term
from pipeline.envs.scripted import Scripted
from pipeline.learners.base import LearnerSettings
from pipeline.learners.bc import CloningSettings
from pipeline.reports.report_settings import ReportSettings
from pipeline.reports.summary import suggest_watching
from pipeline.reports.training_run import checkpointed, compare, report_on, script_behind
from pipeline.rewards.base import RewardChoice
from pipeline.rewards.curiosity import CuriositySettings
from pipeline.training.dagger import DistillSettings
from pipeline.training.distill import train_irl_and_student
from pipeline.training.inputs import Device
from pipeline.training.loop import TrainingSettings
from pipeline.training.results import TEACHER


def run(
    folder: RunFolder,
    task: TaskChoice,
    demos: UserPath | None,
    max_demos: EpisodeCount | None,
    obs_keys: list[str] | None,
    spec: UserPath | None,
    policy: UserPath | None,
    cloning: CloningSettings,
    learner: LearnerSettings,
    reward: RewardChoice,
    terms: dict[str, Term],
    curiosity: CuriositySettings,
    training: TrainingSettings,
    distill: DistillSettings,
    steps: StepCount | None,
    episodes: EpisodeCount | None,
    seed: Seed,
    device: Device,
    report: ReportSettings,
    demonstrator: Scripted,
    test_demonstrator: bool,
) -> None:
    with checkpointed(folder, report) as runner:
        trained = train_irl_and_student(
            runner, task, demos, max_demos, obs_keys, spec, policy, cloning,
            learner, reward, terms, curiosity, training, distill, steps, seed, device,
        )  # fmt: skip
        trained.save(folder.path)
        name = "student" if TEACHER in trained.start else "IRL"
        script = script_behind(trained, demonstrator)
        evaluations = compare(folder, trained, name, episodes, seed, script if test_demonstrator else None)
        report_on(folder, report, trained, evaluations, learner.title, seed, script)
    suggest_watching(folder, trained.probe)
