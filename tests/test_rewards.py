"""The published methods, and saved rewards: trained on, scored, and refused."""

import numpy as np
import pytest
import torch
import yaml
from conftest import result
from toy_envs import write_toy_demos

import pipeline
from pipeline.data.hdf5 import read_demos
from pipeline.data.task import DEFAULT_TASK, Task
from pipeline.envs.locations import demos_to_read
from pipeline.nets.encoder import Encoder
from pipeline.nets.mlp import Architecture
from pipeline.nets.models import Actor
from pipeline.rewards.phase_potential import PhasePotential
from pipeline.training.checkpoints import read_reward
from pipeline.training.ranking import area_under_curve

SMALL = "episodes=40", "learner.hidden=32", "learner.warmup_updates=100", "learner.averaging_rate=0.05"
BEGINNER = "cloning.updates=1", "cloning.lr=1e-9", "learner.cloning_weight=0", "learner.actor_lr=1e-3"


@pytest.fixture
def learn_to_reach(run_stage, tmp_path):
    write_toy_demos(tmp_path / "demos.hdf5", Task("gym", "Reach-v0"))
    task = "task=gym", "task.id=Reach-v0", f"demos='{tmp_path}/demos.hdf5'"
    return lambda *overrides: run_stage("stage=irl", *task, *SMALL, *overrides)


@pytest.mark.parametrize("method", ["gail", "airl", "gcl"])
def test_a_published_method_recovers_the_best_behaviour(method, learn_to_reach):
    """The true reward is 1 within 0.1 of zero: it is best to go there at full speed, and stay."""
    folder = learn_to_reach(f"reward={method}", "learner=sac", "steps=4000", "reward.updates=20", *BEGINNER)
    assert result(folder)["compared"]["cloning"]["success_rate"] < 0.5
    assert result(folder)["success_rate"] >= 0.95
    assert result(folder)["mean_return"] > 15  # Of at most 17.3, on average.
    assert (folder / "reward.pt").exists() == (method != "gail")


def test_a_saved_reward_teaches_a_new_policy_without_demos(learn_to_reach, run_stage):
    path = (
        learn_to_reach("steps=1500", "cloning.updates=200", "reward.distillation.updates=500") / "reward.pt"
    )
    folder = run_stage("stage=rl", "reward=frozen", f"reward.path='{path}'", "steps=3000", *SMALL)
    assert result(folder)["success_rate"] == 1
    assert result(folder)["mean_return"] > 15


def test_a_saved_reward_ranks_near_misses_and_ignores_where_the_rack_stands(run_stage):
    quick = "steps=4000", "episodes=1", "cloning.candidates=1", "training.updates_per_step=0.05"
    path = run_stage("stage=irl", *quick, "training.keep_better=false", "reward.distillation.updates=1500")
    path /= "reward.pt"
    folder = run_stage("stage=eval", "reward=frozen", f"reward.path='{path}'", "episodes=16")
    ranking = result(folder)["ranking"]
    assert {"next slot", "hovering", "seated, not released", "cracked in the slot"} <= ranking.keys()
    assert ranking["all failures"]["auc"] > 0.85
    assert ranking["all failures"]["last_step_auc"] > 0.95
    assert (folder / "reward.png").read_bytes().startswith(b"\x89PNG")

    obs = read_demos(demos_to_read(None, DEFAULT_TASK)).episodes[0].obs
    moved = obs | {
        key: obs[key] + np.float32([0.05, 0.05, 0])
        for key in ("hand_position", "plate_position", "slot_position")
    }
    reward = pipeline.load_reward(path)
    assert reward(moved) == pytest.approx(reward(obs), abs=1e-4)
    assert reward(obs)[-1] > 10 * reward(obs)[0]

    tuned = run_stage(
        "stage=rl", "reward=frozen", f"reward.path='{path}'",
        f"policy='{path.with_name('policy.pt')}'", "task.variant=true",
        "steps=500", "episodes=2", "report.enabled=true",
    )  # fmt: skip
    assert "given policy" in result(tuned)["compared"]
    assert (tuned / "report.html").exists()
    spec = yaml.safe_load(path.with_name("task_spec.yaml").read_text())
    assert read_reward(path)[0].encoder.ignored.sum() == len(spec["context"]) >= 7


def test_sac_gives_a_density_that_sums_to_one(default_settings):
    torch.manual_seed(0)
    learner = default_settings("learner", "learner=sac").build(Actor(Encoder(1), Architecture(8), 1))
    actions, features = torch.linspace(-1, 1, 2001)[:, None], torch.full((2001, 2), 0.3)
    with torch.no_grad():
        density, drawn = learner.log_density(features, actions).exp() / 1000, learner.explore(features)
    assert float(density.sum()) == pytest.approx(1, abs=0.01)
    assert float(density @ actions.square()) == pytest.approx(float(drawn.square().mean()), rel=0.1)


def test_the_phase_potential_rises_along_its_paths_and_gives_little_for_the_last_pose_alone():
    """A hand travels from 2 to 0, and then a cup empties from 2 to 0."""
    down = torch.linspace(2, 0, 11)
    way = torch.cat([torch.stack([down, 0 * down + 2], 1), torch.stack([0 * down, down], 1)[1:]]).repeat(1, 2)
    torch.manual_seed(0)
    paths = [
        torch.column_stack([way + 0.1 * torch.randn_like(way), torch.arange(20.0, -1, -1)])
        for _ in range(100)
    ]
    potential = PhasePotential(paths, 4)
    assert (potential(way).diff() > 0).all()
    assert float(potential(way)[-1]) == pytest.approx(1, abs=0.01)
    nearer, further, left_undone = potential(torch.tensor([[3.0, 2], [5, 2], [0, 2]]).repeat(1, 2))
    assert 0 < further < nearer < left_undone < 0.2


def test_the_phase_potential_is_low_between_two_routes():
    times = torch.linspace(0, 1, 21)
    torch.manual_seed(0)
    ways = [torch.stack([3 * times, side * (torch.pi * times).sin()], 1) for side in (1.5, -1.5) * 10]
    paths = [
        torch.column_stack([(way + 0.05 * torch.randn_like(way)).repeat(1, 2), 20 * times.flip(0)])
        for way in ways
    ]
    above, between, below = PhasePotential(paths, 4)(
        torch.tensor([[1.5, y] for y in (1.5, 0, -1.5)]).repeat(1, 2)
    )
    assert between < min(above, below) / 2


def test_area_under_curve_by_hand():
    # Of the six pairs, four are won and one is tied.
    assert area_under_curve(np.array([3, 2]), np.array([1, 2, 2.5])) == 0.75


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["stage=irl", "reward=airl"], "add learner=sac"),
        (["stage=irl", "reward=frozen", "reward.path=r.pt"], "for stage=rl and stage=eval"),
        (["stage=rl", "reward=frozen"], "reward.path"),
        (["stage=rl", "reward=gail"], "or reward=frozen"),
        (["stage=eval"], "needs policy="),
        (
            ["stage=eval", "reward=frozen", "reward.path=r.pt", "demonstrator=keyboard"],
            "demonstrator=operator",
        ),
    ],
)
def test_a_reward_that_does_not_fit_the_stage_is_refused(overrides, message, run_stage):
    with pytest.raises(pipeline.common.errors.InputError, match=message):
        run_stage(*overrides)


def test_a_task_without_a_success_flag_still_gets_its_policy_tested(run_stage, tmp_path):
    write_toy_demos(tmp_path / "demos.hdf5", Task("gym", "Cruise-v0"))
    quick = "steps=100", "cloning.updates=5", "reward.distillation.updates=5", "episodes=2"
    run = run_stage("stage=irl", "task=gym", "task.id=Cruise-v0", f"demos='{tmp_path}/demos.hdf5'", *quick)
    saved = f"reward.path='{run}/reward.pt'", f"policy='{run}/policy.pt'"
    tested = result(run_stage("stage=eval", "reward=frozen", *saved, "episodes=2"))
    assert tested["ranking"] == {}
    assert tested["mean_return"] == result(run)["mean_return"]


def test_without_a_goal_standing_still_gives_no_more_than_a_stride():
    stride = torch.sin(torch.arange(200.0)[:, None] / 3 + torch.arange(4)).repeat(1, 2)
    potential = PhasePotential([torch.column_stack([stride, torch.zeros(200)])] * 10, 4)
    still, fallen = potential(torch.tensor([[0.0] * 8, [4.0] * 8]))
    assert fallen < 0.2 and potential(stride).min() == still == 1
