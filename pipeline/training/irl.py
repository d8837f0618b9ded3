"""Inverse RL, from a demo file to a policy and a reward."""

from pipeline.common.console import console
from pipeline.common.errors import InputError
from pipeline.common.settings import EpisodeCount, Seed, StepCount
from pipeline.data.task import TaskChoice
from pipeline.data.trajectory import replayable
from pipeline.envs.extrinsic import VERDICTS, ExtrinsicReward, Term
from pipeline.learners.base import NO_DENSITY, LearnerSettings, NeuralSettings
from pipeline.learners.bc import CloningSettings
from pipeline.nets.models import PolicyNet
from pipeline.rewards.base import RewardChoice, RewardContext, RewardSettings
from pipeline.rewards.curiosity import CuriositySettings
from pipeline.training.bc import start_from
from pipeline.training.checks import require_an_episode, require_fit, require_terms_readable
from pipeline.training.dataset import Demos, DemoSource, open_demos
from pipeline.training.inputs import Device, PolicySource, load_saved, prepare_torch
from pipeline.training.jobs import Runner
from pipeline.training.learned import LearnedPolicy, LearnedReward
from pipeline.training.loop import TrainingConfig, TrainingSettings
from pipeline.training.online import train_online
from pipeline.training.results import Trained


def train_irl(
    run: Runner,
    task: TaskChoice,
    demos: DemoSource | None,
    max_demos: EpisodeCount | None,
    obs_keys: list[str] | None,
    policy: PolicySource | None,
    cloning: CloningSettings,
    learner: LearnerSettings,
    reward: RewardChoice,
    terms: dict[str, Term],
    curiosity: CuriositySettings,
    training: TrainingSettings,
    steps: StepCount,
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
    require_an_episode(steps, recorded.probe)
    require_terms_readable(recorded.probe, extrinsic)
    run.begin(recorded.episodes, saved.nets if saved else [], torch_device)

    start = start_from(recorded, given, cloning, torch_device, run)
    record, probe, spec = start.dataset.record, start.dataset.probe, start.dataset.spec
    require_an_episode(steps, probe)  # Slow demos may have lengthened it.
    started_as = {start.name: LearnedPolicy(start.actor, record)} if start.name else {}

    shown = replayable(start.dataset.trajectories)
    trust = bool(start.name) * (cloning.vision.caution if start.actor.encoder.vision else 1)
    agent = learner.starting(trust, spec).build(start.actor.acting_each_step())
    reward_model = reward.build(RewardContext(agent, shown, spec, probe.horizon, training.capacity))
    config = TrainingConfig(probe, training, steps, seed, extrinsic, shown, spec)
    loop = train_online(config, agent, reward_model, curiosity, run)
    if agent.warmed_up and reward_model.never_arrived:
        console.print("No episode ended as the demos do, so the reward took every one for a failure")

    reward_net = reward_model.reusable()
    return Trained(
        record,
        probe,
        LearnedPolicy(agent.result, record),
        LearnedReward(reward_net, record) if reward_net else None,
        start=started_as,
        demos=recorded,
        spec=spec,
        metrics=run.metrics,
        env_steps=loop.used,
        blow_ups=loop.blow_ups,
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
