"""Reinforcement learning, on the task's own reward or on one that inverse RL saved."""

from dataclasses import replace

import torch

from pipeline.common.console import console
from pipeline.common.errors import InputError
from pipeline.common.settings import EpisodeCount, Seed, StepCount
from pipeline.data.task import TaskChoice
from pipeline.data.trajectory import Trajectory, replayable
from pipeline.envs.extrinsic import ExtrinsicReward, Term
from pipeline.learners.base import LearnerSettings, NeuralSettings
from pipeline.learners.classic.tabular import TabularSettings
from pipeline.nets.encoder import Encoder
from pipeline.nets.mlp import Architecture
from pipeline.nets.models import PolicyNet
from pipeline.nets.vision import trajectory_of
from pipeline.rewards.base import Reward, RewardChoice, TaskRewardChoice
from pipeline.rewards.constant import ConstantReward
from pipeline.rewards.curiosity import CuriositySettings
from pipeline.rewards.saved import SavedReward
from pipeline.training.checks import require_an_episode, require_fit, require_terms_readable
from pipeline.training.dataset import Demos, DemoSource, make_dataset, open_demos
from pipeline.training.inputs import Device, PolicySource, Saved, load_saved, prepare_torch
from pipeline.training.jobs import Runner
from pipeline.training.learned import LearnedPolicy, LearnedReward
from pipeline.training.loop import TrainingConfig, TrainingSettings
from pipeline.training.online import train_online
from pipeline.training.results import Trained
from pipeline.training.stepwise import train_table
from pipeline.training.warm_up import warm_up


def train_rl(
    run: Runner,
    task: TaskChoice,
    reward: RewardChoice,
    terms: dict[str, Term],
    curiosity: CuriositySettings,
    demos: DemoSource | None,
    max_demos: EpisodeCount | None,
    policy: PolicySource | None,
    cloning: Architecture,
    learner: LearnerSettings,
    training: TrainingSettings,
    steps: StepCount,
    seed: Seed,
    device: Device,
) -> Trained:
    """`cloning` shapes a new policy. Demos, if there are any, join the replay."""
    extrinsic, frozen = _extrinsic(reward, terms), reward.saved
    saved = load_saved(task, policy, frozen, cloning.network)
    recorded = open_demos(task, saved if saved.nets else None, demos, max_demos) if demos else None
    probe, given = (recorded or saved).probe, saved.actor
    raw_images = bool(probe.record.spaces.images) and not any(net.encoder.vision for net in saved.nets)
    torch_device = prepare_torch(device, seed)
    require_fit(learner, probe.record, given, torch_device, "irl" if frozen else "rl", raw_images)
    if not probe.record.spaces.bounded:
        raise InputError(
            f"{probe.record.task.id} has unbounded actions: give demos= or policy= to show their range"
        )
    if (raw_images or isinstance(learner, TabularSettings)) and (curiosity.weight or demos):
        raise InputError("a table, and a learner that reads raw images, take neither curiosity nor demos=")
    if frozen:
        require_an_episode(steps, probe)
    require_terms_readable(probe, extrinsic)
    run.begin(recorded.episodes if recorded else [], saved.nets, torch_device)

    started_as = {"given policy": LearnedPolicy(given, saved.record)} if given else {}
    config = TrainingConfig(probe, training, steps, seed, extrinsic)
    if isinstance(learner, TabularSettings):
        result, loop, values = train_table(config, learner, given, run)
    else:
        assert isinstance(learner, NeuralSettings)
        net, config = _start(config, saved, recorded, learner, cloning)
        agent = learner.starting(given is not None).build(net.acting_each_step().to(torch_device))
        scorer: Reward = SavedReward(saved.reward.to(torch_device)) if saved.reward else ConstantReward(0)
        loop, result, values = train_online(config, agent, scorer, curiosity, run), agent.result, None

    record = config.probe.record
    return Trained(
        record,
        config.probe,
        LearnedPolicy(result, record) if result else None,
        given_reward=LearnedReward(saved.reward, record) if saved.reward else None,
        start=started_as,
        demos=recorded,
        spec=config.spec,
        metrics=run.metrics,
        env_steps=loop.used,
        blow_ups=loop.blow_ups,
        values=values,
    )


def _extrinsic(reward: RewardChoice, terms: dict[str, Term]) -> ExtrinsicReward:
    if isinstance(reward, TaskRewardChoice):
        return ExtrinsicReward(terms, reward.scale, reward.clip)
    if reward.saved:
        return ExtrinsicReward(terms)
    raise InputError("stage=rl takes reward=task, or reward=frozen reward.path=: stage=irl learns the others")


def _start(
    config: TrainingConfig, saved: Saved, demos: Demos | None, learner: NeuralSettings, actor: Architecture
) -> tuple[PolicyNet, TrainingConfig]:
    """The policy to start from, and the config with any demos and with the steps that this took."""
    spaces = config.probe.record.spaces
    encoder = saved.nets[0].encoder if saved.nets else None
    vision = encoder.vision if encoder else None
    if saved.reward and not _same(vision, saved.reward.encoder.vision):
        raise InputError("policy= and reward.path= read the cameras differently: take both from one run")
    if demos:
        dataset = make_dataset(demos, vision, stage_of=encoder.stage_of if encoder else None)
        encoder = encoder or Encoder.fitted(dataset.spec)
        config = replace(config, probe=dataset.probe)
        if saved.reward:
            config = replace(
                config,
                demos=replayable(list(map(dataset.spec.to_goal, dataset.trajectories))),
                spec=dataset.spec,
            )
        else:
            config = replace(config, demos=_with_task_rewards(demos, config.extrinsic, encoder))
    if encoder is None:
        sample, spent = warm_up(config.probe, config.steps, config.seed)
        encoder, config = Encoder.from_sample(sample, spaces.one_hot), replace(config, spent=spent)
    net = saved.actor or learner.new_policy(encoder, actor, spaces)
    # Context features would tie the policy, and the demos, to the old scene.
    if saved.reward and saved.reward.encoder.stage_of == net.encoder.stage_of:
        net.encoder = net.encoder.ignoring(saved.reward.encoder.ignored)
    return net, config


def _with_task_rewards(demos: Demos, extrinsic: ExtrinsicReward, encoder: Encoder) -> list[Trajectory]:
    """As recorded, since preprocessing would part steps from their rewards."""
    if not any(episode.rewards.any() for episode in demos.episodes):
        console.print(f"{demos.path} holds no rewards, so its steps stay out of replay")
        return []
    spaces = demos.record.spaces
    episodes = (
        replace(each, extrinsic=extrinsic.from_task(each.rewards)).transitions() for each in demos.episodes
    )
    return [trajectory_of(each, spaces, encoder.vision) for each in episodes if len(each)]


def _same(one: torch.nn.Module | None, other: torch.nn.Module | None) -> bool:
    if one is None or other is None:
        return one is other
    return all(map(torch.equal, one.state_dict().values(), other.state_dict().values()))
