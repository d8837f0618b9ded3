"""stage=irl and stage=all: learn a reward and a policy, and compare the policy with its start."""

from dataclasses import replace

from pipeline.console import console
from pipeline.data.task import TaskChoice
from pipeline.data.trajectory import Trajectory, scarcity
from pipeline.demonstrators.scripted import Scripted
from pipeline.display.report_settings import ReportSettings
from pipeline.errors import InputError
from pipeline.learners.actor_critic import LearnerSettings
from pipeline.learners.bc import CloningSettings
from pipeline.learners.policies import TrainedPolicy
from pipeline.learners.sac import SacSettings
from pipeline.rewards.base import RewardSettings, Situation
from pipeline.rewards.saved import SavedRewardChoice
from pipeline.run_folder import RunFolder
from pipeline.settings import EpisodeCount, Seed, StepCount, UserPath
from pipeline.stages.cloning import start_from
from pipeline.stages.inputs import Device, load_saved, prepare_torch, require_an_episode
from pipeline.stages.lesson import load_lesson
from pipeline.stages.reporting import Reporter, script_behind
from pipeline.stages.summary import conclude, note_if_untrained, suggest
from pipeline.training.checkpoints import save_checkpoint
from pipeline.training.evaluation import Player, evaluate
from pipeline.training.off_policy import TrainingSettings, train


def run(
    folder: RunFolder,
    task: TaskChoice,
    demos: UserPath | None,
    max_demos: EpisodeCount | None,
    obs_keys: list[str] | None,
    policy: UserPath | None,
    cloning: CloningSettings,
    learner: LearnerSettings,
    reward: RewardSettings | SavedRewardChoice,
    training: TrainingSettings,
    steps: StepCount,
    episodes: EpisodeCount | None,
    seed: Seed,
    device: Device,
    report: ReportSettings,
    demonstrator: Scripted,
    test_demonstrator: bool,
) -> None:
    if isinstance(reward, SavedRewardChoice):
        raise InputError("reward=frozen learns nothing: it is for stage=rl and stage=eval")
    if reward.needs_density and not isinstance(learner, SacSettings):
        raise InputError("this reward needs the density of the policy's actions: add learner=sac")
    saved = load_saved(task, policy) if policy else None
    lesson = load_lesson(task, saved, demos, max_demos, obs_keys)
    record = lesson.probe.record
    require_an_episode(steps, lesson.probe)
    torch_device = prepare_torch(device, seed)
    reporter = Reporter(folder, report, record, lesson)
    folder.open()

    start = start_from(lesson, saved.actor if saved else None, cloning, torch_device, reporter)
    actor, ending = start.actor, start.ending
    shown = [demo for demo in map(Trajectory.transitions, start.demos) if len(demo)]
    first_policy = TrainedPolicy(actor, record.spaces)
    actor.design = replace(actor.design, stride=1)
    agent = replace(learner, anchor_rate=min(learner.anchor_rate * scarcity(shown), 1)).build(actor)
    reward_model = reward.build(Situation(agent, shown, ending, lesson.probe.horizon, training.capacity))
    reporter.log(train(lesson.probe, agent, reward_model, shown, ending, steps, seed, training))
    note_if_untrained(agent, steps)
    if agent.warmed_up and reward_model.never_arrived:
        console.print("No episode ended as the demos do, so the reward took every one for a failure")
    save_checkpoint(folder.path / "policy.pt", agent.averaged_actor, record)
    if reward_net := reward_model.reusable():
        save_checkpoint(folder.path / "reward.pt", reward_net, record)

    contenders: dict[str, Player] = {
        start.name or "untrained": first_policy,
        "IRL": TrainedPolicy(agent.averaged_actor, record.spaces),
    }
    script = script_behind(lesson, demonstrator)
    if script and test_demonstrator:
        contenders = {"demonstrator": script} | contenders
    evaluations = {
        name: evaluate(record.task, player, episodes, seed, f"testing {name}")
        for name, player in contenders.items()
    }
    conclude(folder, evaluations, env_steps=folder.metrics[-1]["env_steps"])
    reporter.report(evaluations, seed, script, reward_net)
    suggest("stage=view", policy=folder.path / "policy.pt")
