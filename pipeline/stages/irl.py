"""stage=irl and stage=all: learn a reward and a policy, and compare the policy with its start."""

from dataclasses import replace

from pipeline.common.console import console
from pipeline.common.errors import InputError
from pipeline.common.settings import EpisodeCount, Seed, StepCount, UserPath
from pipeline.data.run_folder import RunFolder
from pipeline.data.task import TaskChoice
from pipeline.data.trajectory import replayable, scarcity
from pipeline.envs.earnings import VERDICTS, Earnings, Term
from pipeline.envs.scripted import Scripted
from pipeline.learners.actor_critic import LearnerSettings
from pipeline.learners.base import Method, NeuralMethod
from pipeline.learners.bc import CloningSettings
from pipeline.learners.policies import TrainedPolicy
from pipeline.learners.sac import SacSettings
from pipeline.reports.report_settings import ReportSettings
from pipeline.reports.summary import suggest_watching
from pipeline.rewards.base import RewardSettings, Situation
from pipeline.rewards.curiosity import CuriositySettings
from pipeline.rewards.gail import GailSettings
from pipeline.rewards.saved import SavedRewardChoice
from pipeline.rewards.task import TaskRewardChoice
from pipeline.stages.cloning import start_from
from pipeline.stages.lesson import load_lesson
from pipeline.stages.practice import compare, practise, require_fit, require_terms_readable
from pipeline.stages.reporting import Reporter, script_behind
from pipeline.training.checkpoints import save_checkpoint
from pipeline.training.course import Course, TrainingSettings
from pipeline.training.evaluation import Player
from pipeline.training.inputs import Device, load_saved, prepare_torch, require_an_episode


def run(
    folder: RunFolder,
    task: TaskChoice,
    demos: UserPath | None,
    max_demos: EpisodeCount | None,
    obs_keys: list[str] | None,
    policy: UserPath | None,
    cloning: CloningSettings,
    learner: Method,
    reward: RewardSettings | SavedRewardChoice | TaskRewardChoice,
    terms: dict[str, Term],
    curiosity: CuriositySettings,
    training: TrainingSettings,
    steps: StepCount,
    episodes: EpisodeCount | None,
    seed: Seed,
    device: Device,
    report: ReportSettings,
    demonstrator: Scripted,
    test_demonstrator: bool,
) -> None:
    if not isinstance(reward, RewardSettings):
        raise InputError("reward=frozen and reward=task learn nothing: they are for stage=rl and stage=eval")
    if reward.needs_density and not isinstance(learner, SacSettings):
        raise InputError("this reward needs the density of the policy's actions: add learner=sac")
    if training.shaping and isinstance(reward, GailSettings):
        raise InputError("training.shaping needs a reward of states alone, which reward=gail is not")
    if any(name in VERDICTS for term in terms.values() for name in term.names):
        raise InputError("IRL never learns from the success flag, so no shaping term may read it")
    saved = load_saved(task, policy) if policy else None
    lesson, given = load_lesson(task, saved, demos, max_demos, obs_keys), saved.actor if saved else None
    record, probe, earnings = lesson.record, lesson.probe, Earnings(terms)
    torch_device = prepare_torch(device, seed)
    require_fit(learner, record, given, False, False, torch_device)
    assert isinstance(learner, NeuralMethod)
    if given and given.reads_pictures:
        raise InputError(f"{policy} reads pictures by itself, and a reward cannot: leave policy= out")
    if reward.needs_density and (given.encoder.history if given else cloning.history) > 1:
        raise InputError("this reward needs a policy that reads one observation: use cloning.history=1")
    require_an_episode(steps, probe)
    require_terms_readable(probe, earnings)
    with Reporter(folder, report, record, lesson, saved, torch_device) as reporter:
        start = start_from(lesson, given, cloning, torch_device, reporter.run)
        contenders: dict[str, Player] = (
            {start.name: TrainedPolicy(start.actor, record.spaces)} if start.name else {}
        )
        shown = replayable(start.demos)
        if not start.ending.is_goal and isinstance(learner, LearnerSettings):  # As in cloning.
            learner = replace(learner, feature_penalty=0)
        trust = bool(start.name) * (cloning.vision.caution if start.actor.encoder.eyes else 1)
        agent = learner.starting(trust, scarcity(shown)).build(start.actor.acting_each_step())
        reward_model = reward.build(Situation(agent, shown, start.ending, probe.horizon, training.capacity))
        course = Course(probe, training, steps, seed, earnings, shown, start.ending)
        loop = practise(course, agent, reward_model, curiosity, reporter.run)
        if agent.warmed_up and reward_model.never_arrived:
            console.print("No episode ended as the demos do, so the reward took every one for a failure")
        save_checkpoint(folder.path / "policy.pt", agent.result, record)
        if reward_net := reward_model.reusable():
            save_checkpoint(folder.path / "reward.pt", reward_net, record)

        contenders["IRL"] = TrainedPolicy(agent.result, record.spaces)
        script = script_behind(lesson, demonstrator)
        if script and test_demonstrator:
            contenders = {"demonstrator": script} | contenders
        reporter.report(compare(folder, record, contenders, loop, episodes, seed), seed, script, reward_net)
    suggest_watching(folder, probe)
