"""stage=bc: clone the demos."""

from pipeline.common.settings import EpisodeCount, Seed, UserPath
from pipeline.data.run_folder import RunFolder
from pipeline.data.task import TaskChoice
from pipeline.envs.scripted import Scripted
from pipeline.learners.bc import CloningSettings
from pipeline.reports.report_settings import ReportSettings
from pipeline.reports.summary import conclude_prediction, suggest
from pipeline.reports.training_run import checkpointed, compare, report_on, script_behind
from pipeline.training.bc import train_bc
from pipeline.training.inputs import Device


def run(
    folder: RunFolder,
    task: TaskChoice,
    demos: UserPath | None,
    max_demos: EpisodeCount | None,
    obs_keys: list[str] | None,
    spec: UserPath | None,
    policy: UserPath | None,
    cloning: CloningSettings,
    episodes: EpisodeCount | None,
    seed: Seed,
    device: Device,
    report: ReportSettings,
    demonstrator: Scripted,
) -> None:
    saved_as = folder.path / "policy.pt"
    with checkpointed(folder, report) as runner:
        trained = train_bc(runner, task, demos, max_demos, obs_keys, spec, policy, cloning, seed, device)
        trained.save(folder.path)
        if not trained.envs:
            conclude_prediction(folder, trained.prediction, "corrected" if policy else "held-out")
            suggest("stage=export", policy=saved_as)
            return
        evaluations = compare(folder, trained, "cloning", episodes, seed)
        script = script_behind(trained, demonstrator)
        report_on(folder, report, trained, evaluations, "behavioural cloning", seed, script)
    record = trained.record
    suggest(
        "stage=irl"
        + " learner=dqn" * bool(record.spaces.choices)
        + f" {record.task.override}" * (":" in record.task.id),
        policy=saved_as,
        demos=demos,
        max_demos=max_demos,
    )
