"""Tiny tasks that mislead a guess about the demos. Each must be learned with no label and no hint."""

import gymnasium
import numpy as np
import onnxruntime
import pytest
from gymnasium.spaces import Box

import pipeline


class Puck(gymnasium.Env):
    """Slide a puck to within 1 of its place. A subclass changes one thing."""

    action_space, steps, stops = Box(-1, 1, (2,)), 25, False

    def __init__(self):
        self.observation_space = Box(-np.inf, np.inf, self.reset(seed=0)[0].shape, np.float64)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.at, self.time, self.coin, self.fouled = (
            self.np_random.normal(0, 0.3, 2),
            0,
            self.np_random.random(),
            False,
        )
        self.place = self.np_random.uniform(-8, 8, 2)
        return self.look(), {}

    def step(self, action):
        self.at, self.time = self.at + self.slide(action), self.time + 1
        self.fouled |= self.foul()
        near = bool(np.abs(self.at - self.wanted()).max() < 1)
        return self.look(), 0.0, near and self.stops, False, {"is_success": near and not self.fouled}

    def slide(self, action):
        return action

    def look(self):
        return np.r_[self.at, self.place]

    def wanted(self):
        return self.place

    def foul(self):
        return False

    def expert(self):
        return np.clip(0.7 * (self.wanted() - self.at), -1, 1)


class JustInTime(Puck):
    steps, stops = 24, True

    def wanted(self):
        return np.array([15.0, 7])

    def look(self):
        return self.at.copy()

    def expert(self):
        return np.array([1.0, -self.at[1].clip(-1, 1)]) if self.at[0] < 13 else super().expert()


class SlowGate(JustInTime):
    """The puck must not leave before a gate has crept open."""

    steps = 110

    def look(self):
        return np.r_[self.at, self.gate()]

    def gate(self):
        return min(self.time / 70 + self.coin / 5, 1)

    def foul(self):
        return self.gate() < 0.75 and self.at[0] > 3

    def expert(self):
        return Puck.expert(self) * (self.gate() > 0.9)


class RareKind(Puck):
    def look(self):
        return np.r_[self.at, self.coin < 0.2]

    def wanted(self):
        return np.array([6, -6.0 if self.coin < 0.2 else 6])


class InKilometres(Puck):
    def look(self):
        return super().look() * 1e-5


class OnAMap(Puck):
    def look(self):
        return super().look() + 3e8


class TwoWays(JustInTime):
    steps, stops = 30, False

    def wanted(self):
        return np.array([14.0, 0])

    def foul(self):
        return np.linalg.norm(self.at - [7, 0]) < 2.5

    def expert(self):
        waypoint = [11, np.copysign(4.5, self.coin - 0.5)]
        return np.clip(0.7 * (waypoint - self.at), -1, 1) if self.at[0] < 9.5 else Puck.expert(self)


class Servo(Puck):
    """An action is where the puck should be."""

    action_space = Box(-12, 12, (2,))

    def slide(self, action):
        return 0.8 * (action - self.at).clip(-2, 2)

    def expert(self):
        return self.at + super().expert()


def shown(task, path):
    def make():
        return gymnasium.wrappers.TimeLimit(task(), task.steps)

    env, demos = make(), []
    for seed in range(20):
        observations, actions, ends = [env.reset(seed=seed)[0]], [], (False,)
        while not any(ends):
            actions.append(env.unwrapped.expert())
            obs, _, *ends, info = env.step(actions[-1])
            observations.append(obs)
        assert info["is_success"]
        demos.append((np.array(observations), np.array(actions), ends[0]))
    observations, actions, terminated = zip(*demos, strict=True)
    pipeline.save_demos(path, observations, actions, terminated=terminated)
    return make


@pytest.mark.parametrize("task", [JustInTime, SlowGate, RareKind, InKilometres, OnAMap, TwoWays, Servo])
def test_an_awkward_task_is_cloned(task, tmp_path):
    env = shown(task, tmp_path / "demos.hdf5")
    trained = pipeline.train_bc(env, tmp_path / "demos.hdf5", cloning={"updates": 700, "candidates": 1})
    tested = pipeline.evaluate(trained.policy, env, episodes=40)
    assert tested.success_rate >= 0.95
    assert tested.goal_test_agreement >= 0.9
    assert len(trained.spec.spaces.targets) == 2 * (task is Servo)


def test_offsets_and_an_origin_survive_saving_and_onnx(tmp_path, run_stage):
    class ServoOnAMap(Servo, OnAMap):
        pass

    env = shown(ServoOnAMap, tmp_path / "demos.hdf5")
    trained = pipeline.train_bc(env, tmp_path / "demos.hdf5", cloning={"updates": 50, "candidates": 1})
    assert trained.spec.spaces.origin and trained.spec.spaces.targets
    trained.save(tmp_path)
    obs = np.array([env().reset(seed=seed)[0] for seed in range(3)])
    assert np.array_equal(pipeline.load_policy(tmp_path)(obs), trained.policy(obs))
    exported = run_stage("stage=export", f"policy='{tmp_path}/policy.pt'") / "policy.onnx"
    (actions,) = onnxruntime.InferenceSession(exported).run(None, {"state": obs})
    assert actions == pytest.approx(trained.policy(obs), abs=1e-4)
