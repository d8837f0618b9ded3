"""Every learner solves a tiny task, and none learns from the task's own verdict."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from conftest import result
from toy_envs import Reach, clone_of, spec_of, write_toy_demos

import pipeline
from pipeline.data.hdf5 import read_demos, write_demos
from pipeline.data.task import DEFAULT_TASK, Task
from pipeline.data.trajectory import Trajectory
from pipeline.envs.interface import ArmVectorEnv
from pipeline.envs.locations import demos_to_read
from pipeline.nets.encoder import Encoder
from pipeline.nets.mlp import Architecture
from pipeline.nets.models import Actor
from pipeline.nets.steps import Batch, Steps
from pipeline.rewards.base import Reward, RewardContext
from pipeline.training.checkpoints import save_checkpoint
from pipeline.training.judge import has_gained

QUICK = "stage=irl", "steps=800", "episodes=2", "cloning.updates=50", "learner.warmup_updates=20"
QUICK += "reward.distillation.updates=20", "cloning.candidates=1", "reward.updates=5"


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def weights(folder):
    nets = [torch.load(folder / name, weights_only=True)["weights"] for name in ("policy.pt", "reward.pt")]
    return torch.cat([tensor.flatten() for net in nets for tensor in net.values()])


def toy_trajectories(path, task):
    record = write_toy_demos(path, task)
    return [Trajectory.of(episode, record.spaces) for episode in read_demos(path).episodes], record


def test_cloning_solves_a_tiny_task(run_stage, tmp_path):
    write_toy_demos(tmp_path / "demos.hdf5", Task("gym", "Reach-v0"))
    folder = run_stage(
        "stage=bc", "task=gym", "task.id=Reach-v0", f"demos='{tmp_path}/demos.hdf5'", "cloning.updates=500"
    )
    assert result(folder)["success_rate"] == 1
    assert pipeline.load_policy(folder / "policy.pt")(np.array([-0.2])) == pytest.approx([3], abs=0.3)


def test_cloning_finds_the_feedback_that_a_drifting_error_hides(default_settings):
    """The demonstrator means action = -0.8 * place. Plain regression sees a fraction of that."""
    rng, demos = np.random.default_rng(0), []
    for _ in range(20):
        places, actions, error = [0.0], [], 0.0
        for _ in range(100):
            error = 0.6 * error + rng.normal(0, 0.1)
            actions.append(-0.8 * places[-1] + error)
            places.append(places[-1] + actions[-1])
        demos.append(Trajectory(np.float32(places)[:, None], np.float32(actions)[:, None]))

    def gain(memory):
        settings = default_settings("cloning", "cloning.updates=600", f"cloning.error_memory={memory}")
        left, right = clone_of(demos, settings, action_noise=0.3)(torch.tensor([[-0.15], [0.15]])).detach()
        return float(left - right) / 0.3

    assert gain(0.6) == pytest.approx(0.8, abs=0.1)
    assert gain(0) < 0.45


def test_a_clone_flips_a_switch_that_the_demonstrator_flips_after_a_wait(default_settings):
    """At the place 0 it waits for five steps, and opens on the sixth. Plain regression would stay shut."""
    obs = np.c_[np.r_[np.linspace(1, 0.1, 10), np.zeros(9)], np.arange(19) > 15]
    actions = np.where(np.arange(18) < 15, -1, 1)[:, None]
    demos = [Trajectory(np.float32(obs), np.float32(actions))] * 50
    actor = clone_of(demos, default_settings("cloning", "cloning.updates=300"))
    on_the_way, there = actor(torch.tensor([[0.5, 0], [0, 0]])).detach()
    assert on_the_way < -0.8
    assert there > 0.3


@pytest.mark.parametrize(
    "kind",
    [
        [],
        ["learner.pessimism=1"],
        ["learner.critics=1", "learner.target_noise=0", "learner.actor_delay=1"],
        ["learner=sac"],
    ],
)
def test_an_actor_critic_finds_the_known_action_and_value(kind, default_settings):
    """The best action is half the state and earns 1, so at a discount of a half the value is 2."""
    settings = default_settings(
        "learner",
        "learner.cloning_weight=0",
        "learner.warmup_updates=100",
        "learner.hidden=64",
        "learner.averaging_rate=0.05",
        "learner.actor_lr=1e-3",
        *kind,
    )
    encoder = Encoder(1)
    learner = settings.build(Actor(encoder, Architecture(32), 1))
    for update in range(1000):
        obs, action, next_obs = torch.rand(3, 128, 1) * 2 - 1
        reward = 1 - (action - obs / 2).square()[:, 0]
        batch = Batch(encoder(obs), action, reward, torch.full((128,), 0.5), encoder(next_obs))
        learner.update(batch, update / 1000)
    obs = torch.tensor([[-0.6], [0], [0.6]])
    with torch.no_grad():
        action = learner.averaged_actor(obs)
        assert action.numpy() == pytest.approx(obs.numpy() / 2, abs=0.08)
        assert learner.critics(encoder(obs), action).numpy() == pytest.approx(2, abs=0.08)


@pytest.mark.parametrize(
    ("task", "figure", "good"),
    [
        (Task("gym", "Reach-v0"), "success_rate", 0.95),
        (Task("gym", "Reach-v0", kwargs={"ends_at_goal": True}), "success_rate", 0.95),
        (Task("gym", "Cruise-v0"), "mean_return", -2),
    ],
    ids=["goal", "goal that ends the episode", "no goal"],
)
def test_the_learned_reward_alone_teaches_a_tiny_task(task, figure, good, run_stage, tmp_path):
    demos, record = toy_trajectories(tmp_path / "demos.hdf5", task)
    assert spec_of(demos).goal.ongoing == (task.id == "Cruise-v0")
    save_checkpoint(
        tmp_path / "untrained.pt", Actor(Encoder.fitted(spec_of(demos)), Architecture(32), 1), record
    )
    overrides = [
        "stage=irl",
        f"demos='{tmp_path}/demos.hdf5'",
        f"policy='{tmp_path}/untrained.pt'",
        "steps=4000" if task.id == "Reach-v0" else "steps=8000",
        "episodes=40",
        "learner.cloning_weight=0",
        "learner.hidden=32",
        "learner.warmup_updates=200",
        "learner.averaging_rate=0.05",
        "training.most_noise=0.6",
        "training.shaping=1",
        "training.goal_streak=0",
        "training.keep_better=false",
    ]
    assert result(run_stage(*overrides))[figure] >= good
    # With nothing to learn, the actor drifts, and on a line it may drift the right way by luck.
    controls = (result(run_stage(*overrides, "reward=constant", f"seed={seed}")) for seed in range(3))
    assert any(control[figure] < good for control in controls)


def test_the_reward_does_not_turn_against_a_policy_that_succeeds(default_settings, tmp_path):
    demos, _ = toy_trajectories(tmp_path / "demos.hdf5", Task("gym", "Reach-v0"))
    spec = spec_of(demos)
    learner = default_settings("learner").build(Actor(Encoder.fitted(spec), Architecture(8), 1))
    reward = default_settings("reward").build(RewardContext(learner, demos, spec, 20, 10_000, 0.95))
    stuck = Trajectory(np.full((21, 1), 0.6, np.float32), np.zeros((20, 1), np.float32))
    for _ in range(5):
        reward.update([*demos, *demos, stuck])
    walk = Trajectory(np.float32([[1], [0], [0.2], [0.6]]), np.zeros((3, 1), np.float32))
    at_goal, on_the_way, where_stuck = reward.score(Steps.of(walk, learner.actor.encoder))
    assert at_goal > 0.8
    assert at_goal > on_the_way > where_stuck


def test_nothing_leaks_from_the_true_reward_or_the_success_flag(run_stage, tmp_path, monkeypatch):
    honest = run_stage(*QUICK)

    rng = np.random.default_rng(0)
    file = read_demos(demos_to_read(None, DEFAULT_TASK))
    scrambled = [replace(episode, rewards=rng.normal(size=len(episode))) for episode in file.episodes]
    write_demos(tmp_path / "scrambled.hdf5", file.record, scrambled)
    true_step = ArmVectorEnv.step

    def lying_step(self, actions):
        obs, reward, terminated, truncated, info = true_step(self, actions)
        lies = {
            "is_success": rng.random(len(reward)) < 0.5,
            "outcome": rng.choice(["success", "cracked"], len(reward)),
        }
        return obs, rng.normal(size=len(reward)), terminated, truncated, info | lies

    monkeypatch.setattr(ArmVectorEnv, "step", lying_step)
    lied_to = run_stage(*QUICK, f"demos='{tmp_path}/scrambled.hdf5'")

    assert result(honest)["mean_return"] != result(lied_to)["mean_return"]
    assert torch.equal(weights(honest), weights(lied_to))


def test_the_seed_alone_decides_the_weights(run_stage):
    short = *QUICK, "task=pour", "steps=300", "episodes=1", "task.horizon=30", "learner.warmup_updates=5"
    first, again, other = (weights(run_stage(*short, f"seed={seed}")) for seed in (1, 1, 2))
    assert torch.equal(first, again)
    assert not torch.equal(first, other)


@pytest.fixture
def reach(tmp_path):
    write_toy_demos(tmp_path / "demos.hdf5", Task("gym", "Reach-v0"))
    quick = {"cloning.updates": 200, "learner.hidden": 32, "learner.warmup_updates": 50}
    return lambda env="Reach-v0", **settings: pipeline.train_irl(
        env, demos=tmp_path / "demos.hdf5", **quick | settings
    )


def test_training_stops_once_nothing_is_left_to_gain_whatever_the_task_says(reach, monkeypatch):
    settings = {"reward.distillation.updates": 1, "training.keep_better": False}
    honest = reach(**settings)
    assert honest.env_steps < 6000
    assert "nothing is left to gain" in honest.decisions[-1]

    true_step = Reach.step
    monkeypatch.setattr(
        Reach, "step", lambda *given: (true_step(*given)[0], -1.0, False, False, {"is_success": False})
    )
    lied_to = reach(**settings)
    assert (lied_to.env_steps, lied_to.decisions) == (honest.env_steps, honest.decisions)
    assert all(map(torch.equal, honest.policy.net.parameters(), lied_to.policy.net.parameters()))


def test_a_clone_that_never_misses_is_kept_and_a_reward_is_still_learned(reach):
    trained = reach(reward={"distillation.updates": 300})
    assert trained.kept_start and trained.env_steps < 6000
    assert trained.reward([0.0]) > 2 * trained.reward([0.8])


def test_the_clone_is_kept_when_training_makes_it_worse(reach, tmp_path):
    class Misleading(Reward):
        def __init__(self, context):
            pass

        def score(self, steps):
            return steps.next_obs[:, 0].clamp(0, 2)

    misled = {
        "reward": Misleading,
        "steps": 2400,
        "training.goal_streak": 0,
        "learner.cloning_weight": 0,
        "learner.actor_lr": 3e-3,
    }
    trained = reach(**misled, out=tmp_path / "run")
    assert "clone is kept" in trained.decisions[-1]
    assert trained.env_steps <= 2400 and result(tmp_path / "run")["kept_start"]
    for name in ("policy.pt", "clone.pt"):
        assert pipeline.evaluate(tmp_path / "run" / name, "Reach-v0", episodes=20).success_rate == 1
    unguarded = reach(**misled, **{"training.keep_better": False})
    assert pipeline.evaluate(unguarded.policy, "Reach-v0", episodes=20).success_rate < 0.5


@pytest.mark.parametrize(
    ("after", "before", "gained"),
    [(28, 27, False), (30, 30, False), (30, 27, True), (20, 15, True), (11, 11, True), (10, 11, False)],
)
def test_a_gain_within_chance_does_not_replace_a_good_clone(after, before, gained):
    """Of 30 episodes each. The first four have standard errors of 2.1, 0, 1.7 and 3.8."""
    assert has_gained(after, before, 30) == gained


def test_the_learned_reward_lifts_a_weak_plate_clone_and_a_constant_one_does_not():
    def success(policy):
        return pipeline.evaluate(policy, "PlatePlace-v0", episodes=40).success_rate

    weak = pipeline.train_bc("PlatePlace-v0", cloning={"updates": 150, "candidates": 1}).policy
    training = {"keep_better": False, "goal_streak": 0, "batch_size": 128}
    settings = {"policy": weak, "steps": 9000, "training": training}
    learned = pipeline.train_irl("PlatePlace-v0", reward={"distillation.updates": 1}, **settings)
    control = pipeline.train_irl("PlatePlace-v0", reward="constant", **settings)
    assert success(learned.policy) >= max(success(weak), success(control.policy)) + 0.3


def test_four_clean_pendulum_demos_are_cloned_well(run_stage, public_file, tmp_path):
    """The demos average -189, and a pendulum that is never swung up gets about -1,200."""
    task = "task=gym", "task.id=Pendulum-v1", f"demos='{tmp_path}/demos.hdf5'"
    run_stage("stage=import", f"source='{public_file('imitation/pendulum_0_final.npz')}'", *task)
    assert result(run_stage("stage=bc", "max_demos=4", "episodes=100", *task))["mean_return"] > -350
