"""Tasks of several stages: how they are found, learned and saved."""

from dataclasses import replace

import gymnasium
import numpy as np
import onnxruntime
import pytest
import torch
from gymnasium.spaces import Box
from toy_envs import spec_of

import pipeline
from pipeline.analysis.proposal import TaskFacts
from pipeline.analysis.spec_text import as_values, in_words
from pipeline.common.errors import InputError
from pipeline.data.trajectory import Trajectory
from pipeline.nets.encoder import Encoder
from pipeline.nets.mlp import Architecture
from pipeline.nets.models import Actor
from pipeline.nets.onnx_export import write_onnx
from pipeline.nets.steps import Batch, Steps
from pipeline.rewards.base import RewardContext
from pipeline.training.dataset import make_dataset, open_demos
from pipeline.training.spec_file import read_spec, write_spec

HAND, OPENING, BLOCKS, PLACES, BROKEN = slice(0, 2), 2, slice(3, 7), slice(7, 11), 11


class Tidy(gymnasium.Env):
    """In the plane, carry two blocks to their places in turn, and move away. Nothing ever breaks."""

    observation_space, action_space = Box(-np.inf, np.inf, (12,)), Box(-1, 1, (3,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        spots = np.array([[0, 0], [-1, 1], [1, 1], [1, -1], [-1, -1]]) + self.np_random.uniform(
            -0.4, 0.4, (5, 2)
        )
        self.hand, self.blocks, self.places, self.closed = spots[0], spots[1:3], spots[3:], False
        return self._obs(), {}

    def step(self, action):
        held = self.closed & (self._gaps() < 0.15)
        self.hand = self.hand + 0.3 * action[:2]
        self.blocks[held] += 0.3 * action[:2]
        self.closed = bool(action[2] < 0)
        done = bool(self._placed(0.2).all() and not self.closed)
        return self._obs(), float(done), False, False, {"is_success": done}

    def shown(self):
        placed = self._placed(0.04)
        if self.closed:
            carried = self._gaps().argmin()
            way, close = self.places[carried] - self.blocks[carried], not placed[carried]
        elif self._placed(0.2).all():
            way, close = self.places[1] + [0, 1.5] - self.hand, False
        else:
            way = self.blocks[self._placed(0.2).argmin()] - self.hand
            close = np.linalg.norm(way) < 0.04
        move = np.clip(2.5 * way + self.np_random.normal(0, 0.02, 2), -1, 1)
        return np.float32([*move, -1 if close else 1])

    def _gaps(self):
        return np.linalg.norm(self.blocks - self.hand, axis=1)

    def _placed(self, within):
        return np.linalg.norm(self.blocks - self.places, axis=1) < within

    def _obs(self):
        return np.float32([*self.hand, not self.closed, *self.blocks.ravel(), *self.places.ravel(), 0])


gymnasium.register("Tidy-v0", Tidy, max_episode_steps=70)


@pytest.fixture(scope="module")
def demos():
    env, shown = Tidy(), []
    for seed in range(20):
        obs, actions = [env.reset(seed=seed)[0]], []
        while np.linalg.norm(env.places[1] + [0, 1.5] - env.hand) > 0.03 or not env._placed(0.2).all():
            actions.append(env.shown())
            obs.append(env.step(actions[-1])[0])
        shown.append(Trajectory(np.array(obs), np.array(actions)))
    return shown


@pytest.fixture(scope="module")
def spec(demos):
    return spec_of(demos)


def test_each_grip_and_each_placing_ends_a_stage(demos, spec):
    assert [each.kind for each in spec.stage_of.milestones] == ["grip", "done", "grip", "done"]
    for demo in demos:
        flips = np.r_[0, np.diff(demo.obs[:, OPENING]) != 0].cumsum()
        assert spec.stage_of(demo.obs).tolist() == flips.tolist()
        assert Encoder.fitted(spec).along(demo.obs)[:, 0].tolist() == flips.tolist()


def test_a_hand_that_lines_up_with_what_it_then_carries_has_placed_nothing(demos, spec):
    lining_up = []
    for demo in demos:
        grips = int((spec.stage_of(demo.obs) == 3).argmax())
        turn = np.interp(range(len(demo.obs)), [grips - 2, grips + 3], [1, 0])
        lining_up.append(replace(demo, obs=np.c_[demo.obs, turn]))
    milestones = spec_of(lining_up).stage_of.milestones
    assert [each.kind for each in milestones] == ["grip", "done", "grip", "done"]
    assert 12 not in [bound.feature for each in milestones if each.kind == "done" for bound in each.bounds]


def test_a_block_that_is_dropped_or_taken_away_is_fetched_again(demos, spec):
    obs = demos[0].obs
    carrying_the_second = obs[spec.stage_of(obs) == 3][4]
    dropped, taken_away = carrying_the_second.copy(), obs[-1].copy()
    dropped[OPENING], taken_away[3:5] = 1, obs[0, 3:5]
    assert spec.stage_of(np.array([carrying_the_second, dropped, taken_away])).tolist() == [3, 2, 0]


def test_the_stages_that_an_episode_passed_are_positives_and_each_is_paid_once(demos, spec, default_settings):
    stages = spec.stage_of(demos[0].obs)
    first, second = np.bincount(stages)[:2]
    unfinished = demos[0].until(first + second + 2)
    assert spec.steps_left(unfinished).tolist() == [*range(first, 0, -1), *range(second, 0, -1), -1, -1, -1]

    # What an episode does after the goal changes nothing before it.
    again = Trajectory(np.r_[demos[0].obs, demos[0].obs], np.zeros((2 * len(stages) - 1, 3)))
    assert spec.steps_left(again)[: len(stages)].tolist() == spec.steps_left(demos[0]).tolist()

    learner = default_settings("learner").build(Actor(Encoder.fitted(spec), Architecture(8), 3))
    reward = default_settings("reward").build(RewardContext(learner, demos, spec, 70, 1000, 0.9))
    there_and_back = Trajectory(np.r_[demos[0].obs, demos[0].obs[::-1]], np.zeros((2 * len(stages) - 1, 3)))
    paid = reward.bonus(Steps.of(there_and_back, learner.actor.encoder)).cumsum(0)
    assert (paid[len(stages) - 1], paid[-1]) == pytest.approx((4 / (1 - 0.9), 0))


def test_no_milestone_counts_once_something_has_happened_that_no_demo_shows(demos, spec):
    obs = demos[0].obs.copy()
    breaks = int((spec.stage_of(obs) == 1).argmax()) + 2
    obs[breaks:, BROKEN] = 10
    broken = replace(demos[0], obs=obs)
    assert not spec.stage_of(obs[breaks:]).any()
    assert (spec.steps_left(broken) >= 0).sum() == breaks - 2
    assert (len(spec.until_spoiled(broken)), spec.until_spoiled(broken).terminated) == (breaks, True)


def test_milestones_are_saved_and_can_be_overruled(demos, spec, tmp_path):
    write_spec(tmp_path / "spec.yaml", spec)
    again = spec_of(demos, **read_spec(tmp_path / "spec.yaml").model_dump())
    assert (again.stage_of, as_values(again)) == (spec.stage_of, as_values(spec))
    assert len(spec_of(demos, milestones=[]).stages) == 1
    assert all(stage.context[2] for stage in spec_of(demos, context=["x[2]"]).stages)
    given = TaskFacts(stage_of=spec.stage_of)
    assert spec_of(demos[:2], facts=given).stage_of.milestones == spec.stage_of.milestones
    with pytest.raises(InputError, match="differ from those of the given policy"):
        spec_of(demos, facts=given, milestones=[])
    with pytest.raises(InputError, match="no demo is ever in stage 2"):
        spec_of(demos, milestones=[{"bounds": {"x[0]": (50, 60)}}])


@pytest.mark.parametrize(
    ("task", "words"),
    [
        ("dishes", ["8 stages", "1: plate_0 is held", "2: plate_0 is at slot_0", "6: plate_2 is at slot_2"]),
        ("serve", ["5 stages", "2: fill_levels[0] is", "3: cup is at coaster"]),
    ],
)
def test_the_stages_of_the_long_tasks_are_told_in_words(task, words, default_settings):
    demos = open_demos(default_settings("task", f"task={task}"), None, None, None)
    spec = make_dataset(demos).spec
    assert all(each in "\n".join(in_words(spec)) for each in words)
    obs = dict(demos.episodes[0].obs)
    assert not spec.stage_of.spoiled(spec.spaces.flatten(obs)).any()
    if task == "dishes":
        assert spec.stage_of.spoiled(spec.spaces.flatten(obs | {"cracked": obs["cracked"] + [0, 1, 0]})).all()


def test_a_task_of_stages_is_learned_saved_and_exported_and_nothing_leaks(demos, tmp_path, monkeypatch):
    pipeline.save_demos(
        tmp_path / "demos.hdf5", [each.obs for each in demos], [each.actions for each in demos]
    )
    settings = {
        "demos": tmp_path / "demos.hdf5",
        "steps": 1200,
        "cloning": {"updates": 700, "hidden": 64, "batch_size": 32},
        "learner": {"hidden": 16, "warmup_updates": 10},
        "reward": {"updates": 5, "hidden": 16, "distillation.updates": 150, "distillation.hidden": 32},
        "training": {"keep_better": False, "batch_size": 32},
    }
    trained = pipeline.train_irl("Tidy-v0", out=tmp_path / "run", **settings)
    policy, reward = pipeline.load_policy(tmp_path / "run"), pipeline.load_reward(tmp_path / "run")
    assert pipeline.evaluate(policy, "Tidy-v0", episodes=20).success_rate >= 0.9
    obs = demos[0].obs
    assert np.floor(5 * reward(obs)).tolist() == trained.spec.stage_of(obs).tolist()

    write_onnx(tmp_path / "policy.onnx", policy.net, policy.record)
    (exported,) = onnxruntime.InferenceSession(tmp_path / "policy.onnx").run(None, {"state": obs})
    assert exported == pytest.approx(trained.policy(obs), abs=1e-4)

    true_step = Tidy.step
    monkeypatch.setattr(
        Tidy, "step", lambda *given: (true_step(*given)[0], -1.0, False, False, {"is_success": False})
    )
    lied_to = pipeline.train_irl("Tidy-v0", **settings)
    for ours, theirs in ((trained.policy, lied_to.policy), (trained.reward, lied_to.reward)):
        assert all(map(torch.equal, ours.net.parameters(), theirs.net.parameters()))


def test_training_leaves_the_stage_of_rest_as_it_was_cloned(demos, default_settings):
    """Demos that wait at the goal, under actions that are displacements, have such a stage."""
    waiting = [
        Trajectory(np.r_[demo.obs, demo.obs[[-1] * 4]], np.r_[demo.actions, np.float32([[0, 0, 1]] * 4)])
        for demo in demos
    ]
    spec = spec_of(waiting, facts=TaskFacts(displacements=True))
    assert spec.stage_of.rests
    actor = Actor(Encoder.fitted(spec), Architecture(8), 3)
    learner = default_settings("learner", "learner.warmup_updates=0").starting(1, spec).build(actor)
    features = actor.encoder.along(waiting[0].obs)
    before, rows = actor.head(features).detach(), len(features)
    for _ in range(4):
        learner.update(Batch(features, before, torch.ones(rows), torch.zeros(rows), features), 0)
    changed = (actor.head(features) != before).any(1)
    assert changed.tolist() == (~spec.stage_of.at_rest(waiting[0].obs)).tolist()
