"""stage=distill: a policy that reads the true state teaches one that sees cameras, or copes with faults."""

from pipeline.common.settings import EpisodeCount, Seed, UserPath
from pipeline.data.run_folder import RunFolder
from pipeline.data.task import TaskChoice
from pipeline.nets.mlp import Network
from pipeline.reports.report_settings import ReportSettings
from pipeline.reports.summary import suggest
from pipeline.reports.training_run import checkpointed, compare, report_on
from pipeline.training.dagger import DistillSettings
from pipeline.training.distill import train_student
from pipeline.training.inputs import Device


def run(
    folder: RunFolder,
    task: TaskChoice,
    policy: UserPath,
    network: Network | None,
    distill: DistillSettings,
    episodes: EpisodeCount | None,
    seed: Seed,
    device: Device,
    report: ReportSettings,
) -> None:
    with checkpointed(folder, report) as runner:
        trained = train_student(runner, task, policy, network, distill, seed, device)
        trained.save(folder.path)
        evaluations = compare(folder, trained, "student", episodes, seed)
        report_on(folder, report, trained, evaluations, "DAgger", seed)
    suggest("stage=eval stress=true", policy=folder.path / "policy.pt")
