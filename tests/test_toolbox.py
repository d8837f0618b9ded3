"""The neural learners on tiny tasks, their shared parts by hand, and shaping and curiosity."""

from dataclasses import replace
from functools import cache
from itertools import product

import numpy as np
import pytest
import torch
from conftest import result

import pipeline
from pipeline.common.errors import InputError
from pipeline.data.hdf5 import read_demos, write_demos
from pipeline.data.task import Task
from pipeline.data.trajectory import Trajectory
from pipeline.envs.extrinsic import ExtrinsicReward, Term, WithExtrinsicReward
from pipeline.envs.rollout import play
from pipeline.envs.task import make
from pipeline.learners.returns import advantages, n_step_fold
from pipeline.nets.encoder import Encoder
from pipeline.nets.mlp import Architecture
from pipeline.nets.models import Actor, ActorDesign
from pipeline.nets.q_network import Backdrop
from pipeline.nets.steps import Batch, Steps
from pipeline.rewards.constant import ConstantReward
from pipeline.training.replay import Replay
from pipeline.training.warm_up import RandomPolicy

REACH = (
    "task=gym",
    "task.id=toy_envs:Reach-v0",
    "+task.kwargs.dense=true",
    "episodes=20",
    "training.discount=0.8",
)
BRISK = "learner.fragment_steps=8 learner.actor_lr=3e-3"
STEPPED = *REACH, "+task.kwargs.discrete=true"


@pytest.mark.parametrize(
    ("learner", "actions"),
    [
        *product(["reinforce", f"ppo {BRISK} learner.epochs=2", f"a2c {BRISK}"], ["continuous", "discrete"]),
        # These two have the actor and the loss of a2c.
        (f"a2c learner.target=td {BRISK}", "discrete"),
        (f"a3c {BRISK}", "continuous"),
    ],
)
def test_a_policy_gradient_solves_a_tiny_task(learner, actions, run_stage):
    task = STEPPED if actions == "discrete" else REACH
    steps = {"reinforce": 6000, "ppo": 10_000}.get(learner.split()[0], 16_000)
    found = result(run_stage("stage=rl", *task, *f"learner={learner}".split(), f"steps={steps}"))
    assert found["mean_return"] > 10  # Of at most 16, where a random policy gets about -14.
    assert found["env_steps"] <= steps


@pytest.fixture(scope="module")
def solved(run_stage):
    small = "steps=4000", "learner.hidden=64", "training.batch_size=64"
    return cache(lambda learner: run_stage("stage=rl", *STEPPED, *learner.split(), *small))


@pytest.mark.parametrize(
    "learner",
    [
        "learner=dqn",
        "learner=rainbow training.n_step=2",
        "learner=dqn learner.exploration=softmax training.n_step=1",
    ],
)
def test_dqn_solves_a_tiny_task(learner, solved):
    assert result(solved(learner))["mean_return"] > 12


@pytest.mark.parametrize("learner", ["learner=sac", "learner=ddpg training.priority=0.5"])
def test_an_actor_critic_solves_a_tiny_task_from_its_own_reward(learner, run_stage):
    assert (
        result(run_stage("stage=rl", *REACH, *learner.split(), "steps=2000", "learner.hidden=32"))[
            "mean_return"
        ]
        > 12
    )


def test_dqn_learns_from_images_as_its_replay_turns_over(run_stage):
    small = (
        "training.batch_size=32",
        "training.capacity=1000",
        "learner.target_period=20",
        "steps=3000",
        "training.n_step=2",
        "learner.centred=true",
    )
    assert (
        result(run_stage("stage=rl", *STEPPED, "+task.kwargs.drawn=true", "learner=dqn", *small))[
            "mean_return"
        ]
        > 7
    )


def test_a_backdrop_leaves_only_what_moves():
    torch.manual_seed(0)
    backdrop, still = Backdrop((1, 8, 8)), torch.randint(200, (1, 8, 8)).float()
    ball = 40 * torch.eye(64).view(64, 1, 8, 8)
    for batch in (still + ball).split(16):
        backdrop.note(batch)
    # Grey is 128. So faint a movement gets the largest gain, which is 4.
    torch.testing.assert_close(backdrop(still + ball), 128 + 4 * (ball - 40 / 64), atol=0.01, rtol=0)


@pytest.mark.parametrize("game", ["atari", "doom"])
def test_a_game_trains_and_saves(game, run_stage, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    quick = "steps=120", "episodes=1", "task.horizon=20", "training.envs=1", "training.round_steps=40"
    folder = run_stage(
        "stage=rl", f"task={game}", "learner=dqn", *quick, *["shaping=doom"] * (game == "doom")
    )
    assert "critic_loss" in (folder / "metrics.csv").read_text()
    assert (
        result(run_stage("stage=eval", f"policy='{folder}/policy.pt'", "episodes=1"))["mean_return"]
        == result(folder)["mean_return"]
    )
    assert not list(tmp_path.iterdir())


def test_quantiles_are_those_of_the_return(default_settings):
    """Action 0 pays 0 or 8 with equal chance, and action 1 always pays 1."""
    torch.manual_seed(0)
    settings = default_settings(
        "learner", "learner=dqn", "learner.quantiles=4", "learner.lr=5e-3", "learner.dueling=true"
    )
    learner = settings.starting(False).build(
        Actor(Encoder(1), Architecture(8), 2, ActorDesign(discrete=True))
    )
    features, action = torch.ones(128, 2), torch.eye(2).repeat(64, 1)
    for update in range(400):
        reward = torch.where(action[:, 0] > 0, 8.0 * torch.randint(2, (128,)), 1)
        learner.update(Batch(features, action, reward, torch.zeros(128), features), update / 400)
    risky, safe = learner.actor.quantiles(features[:1], ()).detach()[0].tolist()
    assert (risky, safe) == (pytest.approx([0, 0, 8, 8], abs=0.8), pytest.approx([1] * 4, abs=0.2))


def test_prioritised_replay_draws_by_error_and_its_weights_undo_that():
    replay = Replay(Encoder(1), 1, [], 10, ConstantReward(0).score)
    replay.add(Trajectory(np.zeros((3, 1)), np.array([[0], [1]])))
    replay.prioritise(np.array([0, 1]), torch.tensor([1.0, -9]))
    batch = next(replay.batches(4000, 0, 1, 0.5, np.random.default_rng(0), priority=0.5))
    assert float(batch.action.mean()) == pytest.approx(0.75, abs=0.02)
    assert float(batch.mean(batch.action[:, 0])) == pytest.approx(0.5, abs=0.02)


@pytest.mark.parametrize(("settings", "swings_up"), [({}, True), ({"parameter_noise": 0}, False)])
def test_parameter_noise_finds_a_goal_that_random_actions_miss(settings, swings_up):
    learner = {"name": "a2c", "actor_lr": 1e-9, **settings}
    trained = pipeline.train_rl("Acrobot-v1", learner=learner, task={"horizon": 200}, steps=5000, seed=70417)
    assert (max(row.get("train_return", -200) for row in trained.metrics) > -200) == swings_up


def test_advantages_by_hand():
    errors, ended = np.array([1.0, 2, 4, 8]), np.array([False, False, True, False])
    assert advantages(errors, ended, 0.5, 0).tolist() == [1, 2, 4, 8]
    assert advantages(errors, ended, 0.5, 1).tolist() == [3, 4, 4, 8]
    assert advantages(errors, ended, 0.5, 0.5).tolist() == [1.75, 3, 4, 8]


def test_the_extrinsic_reward_ends_with_the_episode():
    total, _ = n_step_fold(np.zeros((1, 2)), np.array([2]), np.array([True]), 0.5, np.array([[1.0, 2]]))
    assert total.tolist() == [2]


@pytest.mark.parametrize(
    ("pays", "expected"), [("level", 0.6), ("change", -0.4), ("movement", 0.4), ("potential", -0.7)]
)
def test_a_shaping_term_by_hand(pays, expected):
    """The place goes from 0.5 to 0.3. The weight is 2 and the discount a half."""
    envs = make(Task("gym", "Reach-v0", kwargs={"start": 0.5}), 1).vector
    shaped = WithExtrinsicReward(envs, ExtrinsicReward({"term": Term(of="state", weight=2, pays=pays)}), 0.5)
    shaped.reset(seed=0)
    assert shaped.step(np.zeros((1, 1)))[4]["extrinsic"] == pytest.approx([expected])


def test_curiosity_prefers_an_unvisited_cell_to_a_screen_of_noise(default_settings):
    torch.manual_seed(0)
    rng, encoder = np.random.default_rng(0), Encoder.from_sample(np.zeros((2, 12)), np.arange(12) < 8)

    def walk(cells):
        noise = rng.uniform(-1, 1, (len(cells), 4)) * (cells[:, None] < 3)
        return Trajectory(np.c_[np.eye(8)[cells], noise], np.eye(2)[(np.diff(cells) > 0).astype(int)])

    def wander():
        return walk(np.abs((rng.choice([-1, 1], 100).cumsum() + 5) % 10 - 5))  # Among cells 0 to 5.

    reward = default_settings("curiosity", "curiosity.weight=1").added_to(
        ConstantReward(0), encoder, 2, True, 10_000
    )
    for _ in range(30):
        reward.update([wander()])
    with torch.no_grad():
        noisy, new = (
            reward.bonus(Steps.of(walk(np.array(cells)), encoder)).mean()
            for cells in ([0, 1, 2, 1] * 9, [5, 6, 7])
        )
    assert new > 3 * noisy


@pytest.mark.parametrize("learner", ["learner=dqn", "learner=ppo"])
def test_a_policy_becomes_demos_from_which_irl_teaches_a_random_one(learner, solved, run_stage, tmp_path):
    teacher = solved("learner=dqn") / "policy.pt"
    demos = f"demos='{tmp_path}/taught.hdf5'"
    run_stage("stage=record", *STEPPED, f"policy='{teacher}'", demos, "episodes=8")
    assert [episode.source for episode in read_demos(tmp_path / "taught.hdf5").kept] == ["policy"] * 8
    steps = f"steps={5000 if learner == 'learner=dqn' else 8000}", "training.n_step=2"
    found = result(
        run_stage(
            "stage=irl",
            *STEPPED,
            demos,
            learner,
            "cloning=none",
            *steps,
            "reward.updates=10",
            "reward.distillation.updates=1",
        )
    )
    assert found["mean_return"] > 12 and "compared" not in found


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("stage=rl task=gym task.id=CartPole-v1", "from dqn, rainbow, reinforce, a2c, a3c, ppo, q_learning"),
        ("stage=rl learner=dqn", "from ddpg, sac, reinforce, a2c, a3c, ppo$"),
        ("stage=irl learner=sarsa", "does not fit"),
        ("stage=rl task.cameras=true", "use stage=irl"),
        ("stage=rl learner=policy_iteration task=grid", "for stage=plan"),
        ("stage=plan", "no table of transitions"),
        ("stage=plan task=grid learner=ppo", "takes learner=value_iteration"),
        ("stage=rl +shaping.terms.x={of:nothing,weight:1}", "this task reports .*plate_to_slot"),
        ("stage=rl +shaping.terms.x={of:cracked}", "weight: Field required"),
        ("stage=irl +shaping.terms.x={of:is_success,weight:1}", "never learns from the success flag"),
        ("stage=irl reward=gail training.shaping=1", "states alone"),
    ],
)
def test_what_does_not_fit_is_refused(overrides, message, run_stage):
    with pytest.raises(InputError, match=message):
        run_stage(*overrides.split())


def test_a_policy_keeps_its_own_maze_and_another_is_named(run_stage, capsys):
    policy = (
        f"policy='{run_stage('stage=plan', 'task=grid', 'task.kwargs.layout=3', 'episodes=1')}/policy.pt'"
    )
    assert result(run_stage("stage=eval", "task=grid", policy, "episodes=1"))["success_rate"] == 1
    run_stage("stage=eval", "task=grid", "task.kwargs.layout=0", policy, "episodes=1")
    assert "was made with task.kwargs={'layout': 3}" in capsys.readouterr().out


def test_dqn_starts_from_a_clone_that_reads_images_and_goes_on_only_as_itself(run_stage, tmp_path):
    task, demos = (*STEPPED, "+task.kwargs.drawn=true", "episodes=1"), f"demos='{tmp_path}/seen.hdf5'"
    envs = make(Task("gym", "toy_envs:Reach-v0", kwargs={"drawn": True, "discrete": True}), 2)
    write_demos(
        tmp_path / "seen.hdf5", envs.record, play(envs, RandomPolicy(envs.record.spaces, 0), range(2))
    )
    quick = "cloning.updates=2", "cloning.vision.updates=2", "steps=400", "reward=gail", "reward.updates=1"
    file = read_demos(tmp_path / "seen.hdf5")
    write_demos(tmp_path / "seen.hdf5", file.record, [replace(each, success=None) for each in file.episodes])
    folder = run_stage("stage=irl", *task, demos, "learner=dqn", *quick)
    assert "critic_loss" in (folder / "metrics.csv").read_text()
    with pytest.raises(InputError, match="noisy=false"):
        run_stage("stage=rl", *task, "learner=rainbow", f"policy='{folder}/policy.pt'")


def test_demos_without_rewards_stay_out_of_replay(run_stage, tmp_path, capsys):
    pipeline.save_demos(
        tmp_path / "d.hdf5", np.random.default_rng(0).normal(size=(2, 9, 1)), np.ones((2, 8, 1))
    )
    run_stage("stage=rl", *REACH, f"demos='{tmp_path}/d.hdf5'", "steps=10")
    printed = capsys.readouterr().out
    assert "stay out of replay" in printed and "was not trained" in printed
