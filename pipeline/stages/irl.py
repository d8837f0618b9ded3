"""stage=irl and stage=all: learn a reward and a policy, and compare the policy with its start."""

from collections.abc import Callable

from pipeline.console import console
from pipeline.data.task import TaskChoice
from pipeline.demonstrators.scripted import Scripted
from pipeline.display.report_settings import ReportSettings
from pipeline.envs.task import TaskEnvs
from pipeline.errors import InputError
from pipeline.learners.bc import CloningSettings
from pipeline.learners.ddpg import Ddpg, DdpgSettings
from pipeline.learners.policies import TrainedPolicy
from pipeline.rewards.base import RewardSettings
from pipeline.rollout import Policy
from pipeline.run_folder import RunFolder
from pipeline.settings import EpisodeCount, Seed, StepCount, UserPath
from pipeline.stages.inputs import Device, load_lesson, prepare_torch
from pipeline.stages.reporting import Reporter, script_behind
from pipeline.stages.summary import conclude, suggest
from pipeline.training.checkpoints import save_checkpoint
from pipeline.training.evaluation import evaluate
from pipeline.training.off_policy import TrainingSettings, train
from pipeline.training.offline import clone


def run(
    folder: RunFolder,
    task: TaskChoice,
    demos: UserPath | None,
    max_demos: EpisodeCount | None,
    policy: UserPath | None,
    cloning: CloningSettings,
    learner: DdpgSettings,
    reward: RewardSettings,
    training: TrainingSettings,
    steps: StepCount,
    episodes: EpisodeCount | None,
    seed: Seed,
    device: Device,
    report: ReportSettings,
    demonstrator: Scripted,
    test_demonstrator: bool,
) -> None:
    lesson = load_lesson(task, policy, demos, max_demos)
    record = lesson.probe.record
    if steps <= lesson.probe.horizon:
        raise InputError(
            f"steps={steps} leaves nothing to learn from: one episode takes {lesson.probe.horizon}"
        )
    torch_device = prepare_torch(device, seed)
    reporter = Reporter(folder, report, lesson)
    folder.open()

    actor, metrics = clone(lesson.demos, cloning, torch_device, lesson.given)
    reporter.log(metrics)
    first_policy = TrainedPolicy(actor, record.spaces)
    ddpg = Ddpg(actor, record.spaces.action_size, learner)
    reward_model = reward.build(actor.encoder, lesson.demos, training.capacity)
    reporter.log(train(lesson.probe, ddpg, reward_model, lesson.demos, steps, seed, training))
    if not ddpg.warmed_up:
        console.print(
            f"With only steps={steps}, the critics never finished warming up: the policy is unchanged"
        )
    elif reward_model.never_arrived:
        console.print("No episode ended as the demos do, so the reward took every one for a failure")
    save_checkpoint(folder.path / "policy.pt", ddpg.averaged_actor, record)
    if reward_model.net:
        save_checkpoint(folder.path / "reward.pt", reward_model.net, record)

    contenders: dict[str, Callable[[TaskEnvs], Policy]] = {
        "cloning" if metrics else "given policy": lambda _: first_policy,
        "IRL": lambda _: TrainedPolicy(ddpg.averaged_actor, record.spaces),
    }
    script = script_behind(lesson, demonstrator)
    if script and test_demonstrator:
        contenders = {"demonstrator": script} | contenders
    evaluations = {
        name: evaluate(record.task, make, episodes, seed, f"testing {name}")
        for name, make in contenders.items()
    }
    conclude(folder, evaluations, env_steps=folder.metrics[-1]["env_steps"])
    reporter.report(evaluations, seed, script, reward_model.net)
    suggest("stage=view", policy=folder.path / "policy.pt")
