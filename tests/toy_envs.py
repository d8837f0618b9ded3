"""Tiny tasks with known answers."""

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Discrete, MultiBinary

from pipeline.analysis.proposal import analyse
from pipeline.analysis.spec_text import SpecEdits
from pipeline.data.hdf5 import write_demos
from pipeline.data.spaces import Spaces
from pipeline.envs.rollout import Policy, play
from pipeline.envs.task import make


class Reach(gymnasium.Env):
    """Move a point on a line to zero, and stay. Actions lie in [0, 4], where 2 stands still."""

    observation_space = Box(-np.inf, np.inf, (1,))
    action_space = Box(0, 4, (1,))

    def __init__(
        self, ends_at_goal=False, discrete=False, unbounded=False, drawn=False, start=None, dense=False
    ):
        self.ends_at_goal, self.drawn, self.start, self.dense = ends_at_goal, drawn, start, dense
        if discrete:
            self.action_space = Discrete(5)
        if unbounded:
            self.action_space = Box(-np.inf, np.inf, (1,))
        if drawn:
            self.observation_space = Box(0, 255, (16, 24), np.uint8)

    def _obs(self):
        if self.drawn:
            return np.tile(np.uint8(255 * (np.linspace(-1.2, 1.2, 24) < self.place)), (16, 1))
        return np.float32([self.place])

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place = self.start or self.np_random.uniform(0.5, 1) * self.np_random.choice([-1, 1])
        return self._obs(), {}

    def step(self, action):
        self.place += 0.1 * (float(np.ravel(action)[0]) - 2)
        there = abs(self.place) < 0.1
        return (
            self._obs(),
            float(there) - self.dense * abs(self.place),
            there and self.ends_at_goal,
            False,
            {"is_success": there},
        )


class Cruise(gymnasium.Env):
    """Turn a wheel at speed 0.5 for ever: like walking, it has no goal to end in."""

    observation_space = Box(-np.inf, np.inf, (3,))
    action_space = Box(-1, 1, (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.angle, self.speed = self.np_random.uniform(0, 2 * np.pi), 0.0
        return self._obs(), {}

    def step(self, action):
        self.speed = float(action[0])
        self.angle += self.speed
        return self._obs(), -abs(self.speed - 0.5), False, False, {}

    def _obs(self):
        return np.float32([np.cos(self.angle), np.sin(self.angle), self.speed])


gymnasium.register("Reach-v0", Reach, max_episode_steps=20)
gymnasium.register("Unsupported-v0", lambda: type("Keys", (Cruise,), {"action_space": MultiBinary(2)})())
gymnasium.register("Cruise-v0", Cruise, max_episode_steps=20)


class Teacher(Policy):
    source = "scripted"

    def __init__(self):
        self.rng = np.random.default_rng(0)

    def act(self, obs):
        state = obs["state"]
        noise = self.rng.normal(0, 0.1, (len(state), 1))
        return np.float32(np.clip(2 - 5 * state + noise, 0, 4) if state.shape[1] == 1 else 0.5 + noise)


def write_toy_demos(path, task):
    envs = make(task, 5)
    episodes = list(play(envs, Teacher(), range(10)))
    write_demos(path, envs.record, episodes)
    return envs.record


def spec_of(demos, labels=None, facts=None, **edits):
    """For trajectories that belong to no environment."""
    size, controls = demos[0].obs.shape[1], demos[0].actions.shape[1]
    spaces = Spaces({"x": (size,)}, (-1.0,) * controls, (1.0,) * controls)
    return analyse(demos, spaces, labels, facts, SpecEdits(**edits))


def clone_of(demos, settings, **edits):
    from pipeline.training.cloning import clone  # Workers import this module, and need no torch.
    from pipeline.training.dataset import Dataset

    spec = spec_of(demos, **edits)
    return clone(Dataset(None, None, demos, spec), settings.variants(spec)[0])
