"""stage=irl and stage=all: learn a reward and a policy, and compare the policy with its start."""

from collections.abc import Callable

from pipeline.data.task import TaskChoice
from pipeline.demonstrators.scripted import Scripted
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
from pipeline.stages.summary import conclude, suggest
from pipeline.training.checkpoints import read_policy, save_checkpoint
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
    demonstrator: Scripted | None = None,
) -> None:
    actor, policy_record = read_policy(policy) if policy else (None, None)
    lesson = load_lesson(task, policy_record.task if policy_record else None, demos, max_demos)
    record = lesson.probe.record
    if policy_record:
        record.require_match(policy_record, policy)
    if steps <= lesson.probe.horizon:
        raise InputError(
            f"steps={steps} leaves nothing to learn from: one episode takes {lesson.probe.horizon}"
        )
    torch_device = prepare_torch(device, seed)
    folder.open()

    actor, metrics = (actor.to(torch_device), []) if actor else clone(lesson.demos, cloning, torch_device)
    first_policy = TrainedPolicy(actor, record.spaces)
    ddpg = Ddpg(actor, record.spaces.action_size, learner)
    reward_model = reward.build(actor.encoder, lesson.demos, min(training.capacity, 2 * steps))
    metrics += train(lesson.probe, ddpg, reward_model, lesson.demos, steps, seed, training)
    save_checkpoint(folder.path / "policy.pt", ddpg.averaged_actor, record)
    if reward_model.net:
        save_checkpoint(folder.path / "reward.pt", reward_model.net, record)
    folder.write_metrics(metrics)

    contenders: dict[str, Callable[[TaskEnvs], Policy]] = {
        "given policy" if policy else "cloning": lambda _: first_policy,
        "IRL": lambda _: TrainedPolicy(ddpg.averaged_actor, record.spaces),
    }
    if isinstance(demonstrator, Scripted) and lesson.scripted:
        contenders = {"demonstrator": lambda envs: demonstrator.policy(envs, stops=False)} | contenders
    evaluations = {
        name: evaluate(record.task, make, episodes, seed, f"testing {name}")
        for name, make in contenders.items()
    }
    conclude(folder, evaluations, env_steps=metrics[-1]["env_steps"])
    suggest(f"stage=eval seed={seed + 1}", policy=folder.path / "policy.pt")
