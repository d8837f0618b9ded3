"""Planning and tables, against exact values."""

import json

import gymnasium
import numpy as np
import pytest
from conftest import result

import pipeline
from pipeline.data.task import Task
from pipeline.envs.task import make
from pipeline.learners.classic.planning import Model
from pipeline.nets.table import Table, TableDesign
from pipeline.training.checkpoints import read_policy

LAKE = "task=gym", "task.id=FrozenLake-v1"
SMALL_MAZE = "task=grid", "task.kwargs.size=5"


def values(folder):
    return np.array(json.loads((folder / "values.json").read_text())["values"])


def action_values(folder):
    return read_policy(folder / "policy.pt")[0].values.numpy()


def test_planning_gives_the_values_worked_out_by_hand(run_stage):
    """The goal pays 1, so a cell d steps from it is worth the discount to the power d - 1."""
    folder = run_stage("stage=plan", "task=grid", "training.discount=0.9", "episodes=2")
    distances = np.array(gymnasium.make("Maze-v0").unwrapped._to_goal)
    assert values(folder) == pytest.approx(np.where(distances, 0.9 ** (distances - 1.0), 0))
    assert result(folder)["success_rate"] == 1
    assert (folder / "values.png").read_bytes().startswith(b"\x89PNG")


def test_value_iteration_policy_iteration_and_q_learning_agree_on_frozen_lake(run_stage):
    quick = *LAKE, "episodes=1", "training.discount=0.9"
    by_values = values(run_stage("stage=plan", *quick))
    assert by_values == pytest.approx(
        values(run_stage("stage=plan", "learner=policy_iteration", *quick)), abs=1e-8
    )
    assert by_values[0] == pytest.approx(0.0689, abs=1e-4)  # The well-known figure at this discount.
    learned = run_stage(
        "stage=rl",
        "learner=q_learning",
        "steps=40000",
        "learner.last_epsilon=0.3",
        "learner.rate_decay=0.7",
        *quick,
    )
    model = Model(gymnasium.make("FrozenLake-v1").unwrapped.P, 0.9)
    assert model.values_of(np.eye(4)[action_values(learned).argmax(1)]) == pytest.approx(by_values, abs=0.02)


def test_q_learning_takes_the_cliffs_edge_and_sarsa_the_safe_path(run_stage):
    edge, safe = (
        result(
            run_stage(
                "stage=rl",
                f"learner={name}",
                "task=gym",
                "task.id=CliffWalking-v1",
                "steps=12000",
                "episodes=1",
            )
        )
        for name in ("q_learning", "sarsa")
    )
    assert edge["mean_return"] == -13
    assert -20 < safe["mean_return"] < -13


def test_potential_shaping_moves_every_value_by_its_potential_and_so_keeps_the_policy(run_stage):
    term = "+shaping.terms.near={of:distance,pays:potential,weight:0.3}"  # It even points the wrong way.
    exact = action_values(run_stage("stage=plan", *SMALL_MAZE, "episodes=1"))
    settings = (
        "learner=q_learning",
        "learner.rate_decay=0",
        "learner.last_epsilon=1",
        "steps=3000",
        "episodes=1",
    )
    shaped = action_values(run_stage("stage=rl", *SMALL_MAZE, *settings, term))
    potentials = 0.3 * np.array(gymnasium.make("Maze-v0", size=5).unwrapped._to_goal)
    reached = shaped.any(1)  # Cells beyond the goal never are.
    assert reached.sum() >= 4
    assert (shaped + potentials[:, None])[reached] == pytest.approx(exact[reached], abs=1e-6)


@pytest.mark.parametrize(
    "method", [["learner=mc_evaluation"], ["learner=td_evaluation", "learner.trace=0.5"]]
)
def test_evaluation_converges_to_the_exact_values(method, run_stage):
    estimated = values(run_stage("stage=rl", *SMALL_MAZE, *method, "steps=20000", "training.discount=0.9"))
    model = Model(gymnasium.make("Maze-v0", size=5).unwrapped.P, 0.9)
    exact, reached = model.values_of(np.full((len(estimated), 4), 0.25)), estimated > 0
    assert reached.sum() >= 4
    assert estimated[reached] == pytest.approx(exact[reached], abs=0.03)


def _after_two_episodes(default_settings, *overrides):
    """Twice: state 0 pays 1, state 1 pays 2, state 0 pays 4 and terminates. The discount is a half."""
    spaces = make(Task("gym", "FrozenLake-v1"), 1).record.spaces
    settings = default_settings("learner", "learner.rate_decay=0", *overrides)
    learner = settings.build(Table(spaces, TableDesign(2)), 0.5, 0)
    for _ in range(2):
        for state, reward, after in ((0, 1, (1, 0)), (1, 2, (0, 0)), (0, 4, None)):
            learner.learn(state, 0, reward, after)
        learner.end_episode()
    return learner.state_values[:2].tolist()


def test_traces_of_0_and_1_are_td_and_monte_carlo(default_settings):
    # Returns: 3 and 4 from state 0, and 4 from state 1.
    assert _after_two_episodes(default_settings, "learner=mc_evaluation") == [3.5, 4]
    assert _after_two_episodes(default_settings, "learner=td_evaluation", "learner.trace=1") == [3.5, 4]
    # The first episode leaves 2.5 and 2. Then the targets are 1 + 2 / 2 and 4, and 2 + 2.5 / 2.
    assert _after_two_episodes(default_settings, "learner=td_evaluation") == [3, 3.25]


@pytest.mark.parametrize(("rule", "first"), [("sarsa", 0.25), ("q_learning", 0)])
def test_a_trace_carries_an_error_back_unless_watkins_cuts_it(rule, first, default_settings):
    table = Table(make(Task("gym", "FrozenLake-v1"), 1).record.spaces, TableDesign(2))
    table.values[1, 0] = -1  # So that action 0 is not the greedy one there.
    table.values[0, 0] = -0.5 * (rule == "sarsa")
    learner = default_settings(
        "learner", f"learner={rule}", "learner.trace=0.5", "learner.rate_decay=0"
    ).build(table, 0.5, 0)
    before = float(table.values[0, 0])
    learner.learn(0, 0, 0, (1, 0))
    learner.learn(1, 0, 0, None)
    assert float(table.values[0, 0]) - before == first


def test_the_bandit_finds_the_best_arm(run_stage):
    folder = run_stage("stage=rl", "task=bandit", "learner=bandit", "steps=3000", "episodes=1")
    means = gymnasium.make("Bandit-v0").unwrapped.means
    assert pipeline.load_policy(folder / "policy.pt")(0) == means.argmax()
    assert action_values(folder).max() == pytest.approx(means.max(), abs=0.1)


def test_a_table_balances_cartpole(run_stage):
    cart = "task=gym", "task.id=CartPole-v1", "episodes=10"
    assert (
        result(run_stage("stage=rl", *cart, "learner=q_learning", "learner.trace=0.8", "steps=20000"))[
            "mean_return"
        ]
        > 150
    )
