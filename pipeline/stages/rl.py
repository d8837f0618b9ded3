"""stage=rl: train a policy on a reward that stage=irl saved."""

from pipeline.data.task import TaskChoice
from pipeline.display.report_settings import ReportSettings
from pipeline.errors import InputError
from pipeline.learners.actor_critic import LearnerSettings
from pipeline.learners.policies import TrainedPolicy
from pipeline.nets.mlp import Actor
from pipeline.rewards.base import RewardSettings
from pipeline.rewards.saved import SavedReward, SavedRewardChoice
from pipeline.run_folder import RunFolder
from pipeline.settings import EpisodeCount, Seed, StepCount, UserPath, Width
from pipeline.stages.inputs import Device, load_saved, prepare_torch, require_an_episode
from pipeline.stages.lesson import load_lesson
from pipeline.stages.reporting import Reporter
from pipeline.stages.summary import conclude, note_if_untrained, suggest
from pipeline.training.checkpoints import save_checkpoint
from pipeline.training.evaluation import evaluate
from pipeline.training.off_policy import TrainingSettings, train


def run(
    folder: RunFolder,
    task: TaskChoice,
    reward: RewardSettings | SavedRewardChoice,
    demos: UserPath | None,
    max_demos: EpisodeCount | None,
    policy: UserPath | None,
    hidden: Width,
    learner: LearnerSettings,
    training: TrainingSettings,
    steps: StepCount,
    episodes: EpisodeCount | None,
    seed: Seed,
    device: Device,
    report: ReportSettings,
) -> None:
    if not isinstance(reward, SavedRewardChoice):
        raise InputError(
            "stage=rl takes reward=frozen reward.path=<a reward.pt>: stage=irl learns the others"
        )
    saved = load_saved(task, policy, reward.path)
    assert saved.reward
    lesson = load_lesson(task, saved, demos, max_demos) if demos else None
    probe = lesson.probe if lesson else saved.probe
    record = probe.record
    require_an_episode(steps, probe)
    torch_device = prepare_torch(device, seed)
    reporter = Reporter(folder, report, record, lesson)
    folder.open()

    policies = {"given policy": saved.policy} if saved.actor else {}
    actor = saved.actor or Actor(saved.reward.encoder, hidden, record.spaces.action_size)
    # What only says where the scene stands would tie the policy, and the demos, to the old scene.
    actor.encoder = actor.encoder.blind_to(saved.reward.encoder.unseen)
    agent = learner.build(actor.to(torch_device))
    shown, ending = lesson.tidied(actor.encoder.eyes) if lesson else ([], None)
    frozen = SavedReward(saved.reward.to(torch_device))
    reporter.log(train(probe, agent, frozen, shown, ending, steps, seed, training))
    note_if_untrained(agent, steps)
    save_checkpoint(folder.path / "policy.pt", agent.averaged_actor, record)

    policies["RL"] = TrainedPolicy(agent.averaged_actor, record.spaces)
    evaluations = {
        name: evaluate(record.task, played, episodes, seed, f"testing {name}")
        for name, played in policies.items()
    }
    conclude(folder, evaluations, env_steps=folder.metrics[-1]["env_steps"])
    reporter.report(evaluations, seed, None, saved.reward)
    suggest("stage=view", policy=folder.path / "policy.pt")
