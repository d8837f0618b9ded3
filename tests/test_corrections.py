"""A given policy learns a person's corrections, and keeps what it knew."""

from dataclasses import replace
from itertools import count

import numpy as np
import pytest
import test_stages
import torch
from conftest import compose, result
from toy_envs import Teacher

import pipeline
from pipeline.analysis.proposal import TaskFacts, analyse
from pipeline.common.settings import build
from pipeline.data.episode import Episode
from pipeline.data.hdf5 import write_demos
from pipeline.data.run_folder import RunFolder
from pipeline.data.task import Task
from pipeline.data.trajectory import Trajectory
from pipeline.envs.rollout import Policy, play
from pipeline.envs.task import make
from pipeline.learners.correcting import remoteness
from pipeline.training import corrections
from pipeline.training.checkpointer import Checkpointer

REACH = Task("gym", "Reach-v0")
QUICK = "cloning.updates=200", "cloning.hidden=32", "episodes=20"


tidy_demos = test_stages.demos


class Steady(Policy):
    """On Reach, 2 stands still and more goes right."""

    def __init__(self, action):
        self.action = action

    def act(self, obs):
        return np.full((len(obs["state"]), 1), self.action, np.float32)


class OneSided(Teacher):
    """Comes to the goal from the right, and far to the left stands still."""

    def act(self, obs):
        return np.where(obs["state"] < -0.3, np.float32(2), super().act(obs))


def episodes_of(policy, starts, first_driven=None, **kwargs):
    played = [next(play(make(replace(REACH, kwargs={"start": x, **kwargs}), 1), policy, [0])) for x in starts]
    if first_driven is None:
        return played
    return [replace(each, driven=np.arange(len(each)) >= first_driven) for each in played]


def written(path, episodes, task=REACH):
    write_demos(path, make(task, 1).record, episodes)
    return f"demos='{path}'"


def actions(folder, *places):
    return pipeline.load_policy(folder / "policy.pt")(np.float32(places)[:, None]).ravel().tolist()


def given(folder):
    return f"policy='{folder}/policy.pt'"


@pytest.fixture(scope="module")
def cloned(run_stage, tmp_path_factory):
    def clone(episodes, *settings, task=REACH):
        demos = written(tmp_path_factory.mktemp("demos") / "demos.hdf5", episodes, task)
        return run_stage("stage=bc", demos, *QUICK, "cloning.candidates=1", *settings)

    return clone


@pytest.fixture(scope="module")
def good(cloned):
    return cloned(episodes_of(Teacher(), [-1, -0.8, -0.6, 0.6, 0.8, 1]))


def half_taught():
    stalls = [replace(each, success=None) for each in episodes_of(OneSided(), [-1, -0.7, -0.5])]
    return episodes_of(OneSided(), np.linspace(0.5, 1, 12)) + stalls


def with_goal(folder, goal, into):
    policy = pipeline.load_policy(folder / "policy.pt")
    policy.net.goal = goal
    policy.save(into / "policy.pt")
    return into


def goal_of(folder):
    return pipeline.load_policy(folder / "policy.pt").net.goal


@pytest.fixture(scope="module")
def one_sided(cloned, good):
    folder = cloned(half_taught(), "cloning.modes=1")
    return with_goal(folder, goal_of(good), folder)


@pytest.fixture(autouse=True)
def few_episodes(monkeypatch):
    monkeypatch.setattr(corrections, "_REHEARSED_EPISODES", 15)
    monkeypatch.setattr(corrections, "_COMPARED_EPISODES", 15)


@pytest.fixture
def from_the_left(tmp_path):
    return written(tmp_path / "left.hdf5", episodes_of(Teacher(), [-1, -0.9, -0.7], first_driven=0))


def test_cloning_imitates_only_the_steps_that_the_person_drove(cloned):
    (episode,) = episodes_of(Steady(2.8), [-1])
    driven = np.arange(len(episode)) % 4 < 2
    mixed = replace(
        episode, actions=np.float32(np.where(driven, 2.8, 1.4))[:, None], driven=driven, success=None
    )
    assert actions(cloned([mixed]), -0.9, -0.5, 0, 0.3) == pytest.approx([2.8] * 4, abs=0.1)


def test_corrections_mend_a_poor_policy(one_sided, from_the_left, run_stage):
    outcome = result(run_stage("stage=bc", given(one_sided), from_the_left, *QUICK))
    assert outcome["compared"]["given policy"]["success_rate"] < 0.7
    assert outcome["success_rate"] == 1
    assert outcome["env_steps"] > 0


def test_harmful_corrections_are_not_taken(good, run_stage, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(corrections, "_GENTLE", replace(corrections._GENTLE, rehearsal=0))
    away = episodes_of(Steady(4), np.linspace(-0.25, 0.9, 30), first_driven=0)
    demos = written(tmp_path / "away.hdf5", [replace(each, success=None) for each in away])
    folder = run_stage("stage=bc", given(good), demos, *QUICK, "cloning.lr=0.04")
    assert "the given policy is kept" in capsys.readouterr().out
    assert result(folder)["kept_start"]
    assert actions(folder, -1, 0, 0.5) == actions(good, -1, 0, 0.5)


def assert_unchanged_on_the_right(before, after):
    assert actions(after, 0.3, 0.6, 1) == pytest.approx(actions(before, 0.3, 0.6, 1), abs=0.25)


def test_a_policy_with_no_goal_changes_only_where_it_was_corrected(
    one_sided, from_the_left, run_stage, tmp_path
):
    folder = run_stage("stage=bc", given(with_goal(one_sided, None, tmp_path)), from_the_left, *QUICK)
    assert_unchanged_on_the_right(one_sided, folder)
    assert actions(folder, -0.7)[0] > actions(one_sided, -0.7)[0] + 0.05
    assert goal_of(folder) is None


def test_without_a_simulator_all_corrections_are_learned_from(cloned, from_the_left, run_stage):
    demos = half_taught()
    for demo in demos[:3]:  # With no simulator, the demos alone show how large an action can be.
        demo.actions[0] = 4
    before = cloned(demos, "task=none", "cloning.modes=1")
    after = run_stage("stage=bc", "task=none", given(before), from_the_left)
    assert result(after)["episodes"] == 3
    assert actions(after, -0.7)[0] > actions(before, -0.7)[0] + 0.4
    assert result(after)["held_out_error"] < result(after)["given_policy_error"]
    assert_unchanged_on_the_right(before, after)


def test_corrections_beyond_a_policy_s_range_are_named(cloned, from_the_left, run_stage, capsys):
    before = cloned(half_taught(), "task=none", "cloning.updates=1")
    run_stage("stage=bc", "task=none", given(before), from_the_left, "cloning.updates=1")
    assert "of 60 corrected steps lie beyond the policy's range" in capsys.readouterr().out


def test_with_no_episode_to_play_two_shaky_corrections_do_not_undo_a_good_policy(good, tmp_path, monkeypatch):
    """Both push on to the right of the goal, where the policy stands still."""
    monkeypatch.setattr(corrections.GoalTest, "affordable", lambda *_: 0)
    shake = np.random.default_rng(0)

    class Shaky(Teacher):
        def act(self, obs):
            return np.float32(np.clip(super().act(obs) + shake.normal(1, 0.6), 0, 4))

    shaky = [replace(each, success=None) for each in episodes_of(Shaky(), [-1, -0.8], first_driven=2)]
    policy = pipeline.load_policy(good / "policy.pt")
    write_demos(tmp_path / "shaky.hdf5", make(REACH, 1).record, shaky)
    after = pipeline.train_bc("Reach-v0", tmp_path / "shaky.hdf5", policy=good).policy
    assert after([0.0]) == pytest.approx(policy([0.0]), abs=0.1)


def test_a_state_is_among_the_corrections_only_where_most_pass_by():
    along = torch.arange(11.0)
    paths = [torch.stack([along, 0 * along + side], 1) for side in (0, 0.5, 1, 1.5, 20)]
    states = torch.tensor([[4.5, 0.7], [5, 20], [-4, 0.7], [5, -3]])
    steps = [(path[:-1], path[1:]) for path in paths]
    assert (remoteness(states, steps) <= 1).tolist() == [True, False, False, False]
    assert remoteness(states, steps, staged=True)[0] == torch.inf


@pytest.mark.parametrize("design", ["discrete", "cloning.chunk=3 cloning.modes=2 cloning.history=2"])
def test_other_designs_keep_what_they_knew(design, cloned, run_stage, tmp_path):
    kwargs, settings = ({"discrete": True}, []) if design == "discrete" else ({}, design.split())

    class Rounded(Teacher):
        def act(self, obs):
            return super().act(obs).round().astype(int) if kwargs else super().act(obs)

    task, starts = replace(REACH, kwargs=kwargs), [-1, -0.85, -0.7, -0.55, 0.55, 0.7, 0.85, 1]
    before = cloned(episodes_of(Rounded(), starts, **kwargs), *settings, task=task)
    demos = written(tmp_path / "one.hdf5", episodes_of(Rounded(), [-1], first_driven=2, **kwargs), task)
    outcome = result(run_stage("stage=bc", given(before), demos, *QUICK))
    assert "kept_start" not in outcome
    assert outcome["success_rate"] >= outcome["compared"]["given policy"]["success_rate"] > 0.5


def test_a_policy_with_stages_takes_both_fits(tidy_demos, tmp_path):
    task = Task("gym", "Tidy-v0")
    shown = [Episode({"state": each.obs}, each.actions, np.zeros(len(each))) for each in tidy_demos]
    written(tmp_path / "shown.hdf5", shown, task)
    written(
        tmp_path / "driven.hdf5", [replace(each, driven=np.arange(len(each)) > 5) for each in shown[:4]], task
    )
    policy = pipeline.train_bc(
        task.id, tmp_path / "shown.hdf5", cloning={"updates": 2, "candidates": 1}
    ).policy
    assert policy.net.encoder.stages > 1
    trained = pipeline.train_bc(task.id, tmp_path / "driven.hdf5", policy=policy, cloning={"updates": 2})
    assert [decision.split()[1] for decision in trained.decisions[-2:]] == ["thorough", "gentle"]


def test_the_policy_s_own_steps_do_not_make_a_correction_slow():
    places = np.linspace([-1], [0], 101, dtype=np.float32)
    # Brisk moves, so that length alone decides the speed-up.
    demo, facts = Trajectory(places, np.full((100, 1), 0.45, np.float32)), TaskFacts(60, displacements=True)
    spaces = make(REACH, 1).record.spaces
    correction = replace(demo, driven=np.arange(100) >= 70)
    assert [analyse([each], spaces, facts=facts).preprocess.speed_up for each in (demo, correction)] == [4, 1]
    on_and_off = replace(demo, actions=np.where(np.arange(100)[:, None] < 50, np.float32(1), -1))
    assert analyse([on_and_off], spaces, facts=facts).preprocess.speed_up == 1


def test_irl_has_a_row_for_the_given_policy(one_sided, from_the_left, run_stage):
    brief = "steps=2000", "learner.warmup_updates=1", "reward.distillation.updates=1"
    compared = result(run_stage("stage=irl", given(one_sided), from_the_left, *QUICK, *brief))["compared"]
    assert list(compared) == ["given policy", "cloning"]
    assert compared["given policy"]["success_rate"] == result(one_sided)["success_rate"]


def test_a_run_of_two_fits_resumes_exactly(one_sided, from_the_left, run_stage, tmp_path, monkeypatch):
    # The thorough fit is tried and refused, which leaves the gentle one to follow it.
    monkeypatch.setattr(corrections, "_THOROUGH", replace(corrections._THOROUGH, rate=1e-6))
    overrides = ["stage=bc", given(one_sided), from_the_left, *QUICK, "report.enabled=false"]
    unbroken, save, saves = run_stage(*overrides), Checkpointer._save, count(1)

    def save_and_die(checkpointer, *arguments):
        save(checkpointer, *arguments)
        if next(saves) in (1, 3):
            raise SystemExit

    def attempt(resuming):
        folder = RunFolder(tmp_path / "run", "", resuming=resuming)
        folder.checkpoint_seconds = 0
        build(compose(overrides)["stage"], folder=folder)

    monkeypatch.setattr(Checkpointer, "_save", save_and_die)
    for resuming in (False, True):
        with pytest.raises(SystemExit):
            attempt(resuming)
    attempt(True)
    ours, theirs = (pipeline.load_policy(each / "policy.pt").net for each in (tmp_path / "run", unbroken))
    assert all(map(torch.equal, ours.parameters(), theirs.parameters()))
    assert actions(unbroken, -0.7) != actions(one_sided, -0.7)
    assert result(tmp_path / "run")["env_steps"] == result(unbroken)["env_steps"]
