"""Inverse RL, from a demo file to a policy and a reward."""

from pipeline.common.console import console
from pipeline.common.errors import InputError
from pipeline.common.settings import EpisodeCount, Seed, StepCount, UserPath
from pipeline.data.task import TaskChoice
from pipeline.data.trajectory import replayable
from pipeline.envs.extrinsic import VERDICTS, ExtrinsicReward, Term
from pipeline.learners.base import NO_DENSITY, LearnerSettings, NeuralSettings
from pipeline.learners.bc import CloningSettings
from pipeline.nets.models import PolicyNet
from pipeline.rewards.base import RewardChoice, RewardContext, RewardSettings
from pipeline.rewards.curiosity import CuriositySettings
from pipeline.training.checks import require_an_episode, require_fit, require_terms_readable
from pipeline.training.cloning import start_from
from pipeline.training.dataset import Demos, DemoSource, open_demos
from pipeline.training.goal_test import GoalTest
from pipeline.training.inputs import Device, PolicySource, load_saved, prepare_torch
from pipeline.training.jobs import Runner
from pipeline.training.judge import Judge
from pipeline.training.learned import LearnedPolicy, LearnedReward
from pipeline.training.loop import TrainingConfig, TrainingSettings
from pipeline.training.online import train_online
from pipeline.training.results import Trained
from pipeline.training.spec_file import read_spec


def train_irl(
    run: Runner,
    task: TaskChoice,
    demos: DemoSource | None,
    max_demos: EpisodeCount | None,
    obs_keys: list[str] | None,
    spec: UserPath | None,
    policy: PolicySource | None,
    cloning: CloningSettings,
    learner: LearnerSettings,
    reward: RewardChoice,
    terms: dict[str, Term],
    curiosity: CuriositySettings,
    training: TrainingSettings,
    steps: StepCount | None,
    seed: Seed,
    device: Device,
) -> Trained:
    """Clone the demos, then train the clone on a reward that is learned against it."""
    reward = _checked_reward(reward, learner, training, terms)
    saved = load_saved(task, policy, network=cloning.network) if policy else None
    recorded, given = open_demos(task, saved, demos, max_demos, obs_keys), saved.actor if saved else None
    torch_device, extrinsic = prepare_torch(device, seed), ExtrinsicReward(terms)
    require_fit(learner, recorded.probe.record, given, torch_device, "irl")
    assert isinstance(learner, NeuralSettings)
    _require_learnable(recorded, given, reward, cloning)
    if steps:
        require_an_episode(steps, recorded.probe)
    require_terms_readable(recorded.probe, extrinsic)
    edits = read_spec(spec)
    run.begin(recorded.episodes, saved.nets if saved else [], torch_device, edits.model_dump_json())

    start = start_from(recorded, given, cloning, edits, steps, seed, torch_device, run)
    record, probe, task_spec = start.dataset.record, start.dataset.probe, start.dataset.spec
    steps = steps or task_spec.budget
    require_an_episode(steps, probe)  # Slow demos may have lengthened it.
    first, started_as = LearnedPolicy(start.actor, record), start.policies

    test = GoalTest(probe, task_spec, steps, seed)
    judge = Judge(test, first.net, start, training, steps)
    shown = replayable(list(map(task_spec.to_goal, start.dataset.trajectories)))
    config = TrainingConfig(
        probe, training, judge.budget, seed, extrinsic, shown, task_spec, judge.spent, test
    )
    is_trained = start.name is not None
    trust = is_trained * (cloning.vision.caution if start.actor.encoder.vision else 1)
    agent = learner.starting(trust, task_spec).build(start.actor.acting_each_step())
    context = RewardContext(agent, shown, task_spec, probe.horizon, training.capacity, config.discount)
    reward_model = reward.build(context)
    loop = train_online(config, agent, reward_model, curiosity, run)
    agent.result.goal = task_spec.goal

    verdict = judge.verdict(agent.result, loop)
    if verdict.reason:
        console.print(verdict.reason)
    result = first if verdict.keeps_start else LearnedPolicy(agent.result, record)

    reward_net = reward_model.reusable()
    return Trained(
        record,
        probe,
        result,
        LearnedReward(reward_net, record) if reward_net else None,
        start=started_as,
        demos=recorded,
        spec=task_spec,
        metrics=run.metrics,
        env_steps=verdict.steps,
        blow_ups=loop.blow_ups,
        decisions=[*start.decisions, *filter(None, [verdict.reason])],
        kept_start=verdict.keeps_start,
    )


def _checked_reward(
    reward: RewardChoice, learner: LearnerSettings, training: TrainingSettings, terms: dict[str, Term]
) -> RewardSettings:
    if not isinstance(reward, RewardSettings):
        raise InputError("reward=frozen and reward=task learn nothing: they are for stage=rl and stage=eval")
    if reward.needs_density and not learner.gives_density:
        raise InputError(NO_DENSITY)
    if training.shaping and reward.reads_actions:
        raise InputError("training.shaping needs a reward of states alone, and this one reads actions")
    if any(name in VERDICTS for term in terms.values() for name in term.names):
        raise InputError("IRL never learns from the success flag, so no shaping term may read it")
    return reward


def _require_learnable(
    demos: Demos, given: PolicyNet | None, reward: RewardSettings, cloning: CloningSettings
) -> None:
    if not any(len(episode) > 1 or episode.final_seen for episode in demos.episodes):
        raise InputError(
            f"{demos.path} never shows what an action led to, as its episodes have one step and no final "
            "observation: a reward cannot be learned from that, but stage=bc can clone it"
        )
    if given and given.reads_images:
        raise InputError("the given policy reads images by itself, and a reward cannot: leave policy= out")
    if reward.needs_density and (given.encoder.history if given else cloning.history) > 1:
        raise InputError("this reward needs a policy that reads one observation: use cloning.history=1")
