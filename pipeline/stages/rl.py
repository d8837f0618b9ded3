"""stage=rl: train a policy on the task's own reward, or on one that stage=irl saved."""

from dataclasses import replace

import torch

from pipeline.common.console import console
from pipeline.common.errors import InputError
from pipeline.common.settings import EpisodeCount, Seed, StepCount, UserPath, Width
from pipeline.data.run_folder import RunFolder
from pipeline.data.task import TaskChoice
from pipeline.data.trajectory import Trajectory, replayable
from pipeline.envs.earnings import Earnings, Term
from pipeline.learners.base import Method, NeuralMethod
from pipeline.learners.dqn import DqnSettings
from pipeline.learners.policies import TrainedPolicy
from pipeline.learners.tabular import TabularSettings
from pipeline.nets.encoder import Encoder
from pipeline.nets.eyes import sense
from pipeline.nets.mlp import Actor, ActorDesign, PolicyNet
from pipeline.nets.q_network import QNet
from pipeline.reports.report_settings import ReportSettings
from pipeline.reports.summary import suggest_watching
from pipeline.rewards.base import Reward, RewardSettings
from pipeline.rewards.constant import ConstantReward
from pipeline.rewards.curiosity import CuriositySettings
from pipeline.rewards.saved import SavedReward, SavedRewardChoice
from pipeline.rewards.task import TaskRewardChoice
from pipeline.stages.lesson import Lesson, load_lesson
from pipeline.stages.practice import compare, practise, require_fit, require_terms_readable
from pipeline.stages.reporting import Reporter
from pipeline.stages.tables import learn_table, require_small_table
from pipeline.training.checkpoints import save_checkpoint
from pipeline.training.course import Course, TrainingSettings
from pipeline.training.evaluation import Player
from pipeline.training.inputs import Device, Saved, load_saved, prepare_torch, require_an_episode
from pipeline.training.survey import survey


def run(
    folder: RunFolder,
    task: TaskChoice,
    reward: RewardSettings | SavedRewardChoice | TaskRewardChoice,
    terms: dict[str, Term],
    curiosity: CuriositySettings,
    demos: UserPath | None,
    max_demos: EpisodeCount | None,
    policy: UserPath | None,
    hidden: Width,
    learner: Method,
    training: TrainingSettings,
    steps: StepCount,
    episodes: EpisodeCount | None,
    seed: Seed,
    device: Device,
    report: ReportSettings,
) -> None:
    if isinstance(reward, RewardSettings):
        raise InputError(
            "stage=rl takes reward=task, or reward=frozen reward.path=: stage=irl learns the others"
        )
    frozen = isinstance(reward, SavedRewardChoice)
    earnings = (
        Earnings(terms)
        if isinstance(reward, SavedRewardChoice)
        else Earnings(terms, reward.scale, reward.clip)
    )
    saved = load_saved(task, policy, reward.path if isinstance(reward, SavedRewardChoice) else None)
    lesson = load_lesson(task, saved if policy or frozen else None, demos, max_demos) if demos else None
    probe = (lesson or saved).probe
    record, given = probe.record, saved.actor
    raw_pictures = bool(record.spaces.images) and not any(
        net and net.encoder.eyes for net in (given, saved.reward)
    )
    torch_device = prepare_torch(device, seed)
    require_fit(learner, record, given, raw_pictures, not frozen, torch_device)
    if not record.spaces.bounded:
        raise InputError(
            f"{record.task.id} has unbounded actions: give demos= or policy= to show their range"
        )
    if (raw_pictures or isinstance(learner, TabularSettings)) and (curiosity.weight or demos):
        raise InputError("a table, and a learner that reads raw pictures, take neither curiosity nor demos=")
    if isinstance(learner, TabularSettings):
        require_small_table(learner, record)
    if frozen:
        require_an_episode(steps, probe)
    require_terms_readable(probe, earnings)
    players: dict[str, Player] = {"given policy": saved.policy} if given else {}
    with Reporter(folder, report, record, lesson, saved, torch_device) as reporter:
        course = Course(probe, training, steps, seed, earnings)
        if isinstance(learner, TabularSettings):
            result, loop = learn_table(folder, course, learner, given, reporter.run)
        else:
            assert isinstance(learner, NeuralMethod)
            actor, course = _start(course, saved, lesson, learner, hidden, raw_pictures)
            agent = learner.starting(given is not None).build(actor.acting_each_step().to(torch_device))
            paid: Reward = SavedReward(saved.reward.to(torch_device)) if saved.reward else ConstantReward(0)
            loop, result = practise(course, agent, paid, curiosity, reporter.run), agent.result
        if result is None:  # A policy was evaluated, and none was trained.
            return
        save_checkpoint(folder.path / "policy.pt", result, record)
        players["RL"] = TrainedPolicy(result, record.spaces)
        reporter.report(compare(folder, record, players, loop, episodes, seed), seed, None, saved.reward)
    suggest_watching(folder, probe)


def _start(
    course: Course,
    saved: Saved,
    lesson: Lesson | None,
    learner: NeuralMethod,
    hidden: int,
    raw_pictures: bool,
) -> tuple[PolicyNet, Course]:
    """The policy to start from, and the course with any demos and with the steps that this took."""
    spaces, actor = course.probe.record.spaces, saved.actor
    known = actor or saved.reward
    eyes = known.encoder.eyes if known else None
    if lesson and saved.reward:
        tidied, ending = lesson.tidied(eyes)
        course = replace(course, demos=replayable(tidied), ending=ending)
    elif lesson and not any(episode.rewards.any() for episode in lesson.episodes):
        console.print(f"{lesson.path} holds no rewards, so its steps stay out of replay")
    elif lesson:  # Tidying would part steps from what they earned.
        paid = [
            replace(each, earned=course.earnings.from_task(each.rewards)).transitions()
            for each in lesson.episodes
        ]
        course = replace(
            course,
            demos=[Trajectory.of(each, spaces, sense(each.obs, spaces, eyes)) for each in paid if len(each)],
        )
    if actor is None:
        if known:
            encoder = known.encoder
        elif lesson:
            encoder = Encoder.fitted(*lesson.tidied())
        else:
            sample, spent = survey(course.probe, course.steps, course.seed)
            encoder, course = Encoder.surveyed(sample, spaces.one_hot), replace(course, spent=spent)
        if raw_pictures:
            assert isinstance(learner, DqnSettings)
            shapes = [spaces.obs_shapes[key] for key in spaces.images]
            return QNet(encoder, learner.hidden, spaces.choices, learner.design, shapes), course
        actor = Actor(encoder, hidden, spaces.unit_size, ActorDesign(bool(spaces.choices)))
    if saved.reward:
        if not _same(eyes, saved.reward.encoder.eyes):
            raise InputError("policy= and reward.path= read the cameras differently: take both from one run")
        # What only says where the scene stands would tie the policy, and the demos, to the old scene.
        actor.encoder = actor.encoder.blind_to(saved.reward.encoder.unseen)
    return actor, course


def _same(one: torch.nn.Module | None, other: torch.nn.Module | None) -> bool:
    if one is None or other is None:
        return one is other
    return all(map(torch.equal, one.state_dict().values(), other.state_dict().values()))
