"""Our vector physics as a Stable-Baselines3 `VecEnv`, for versions 2.2 and later."""

from itertools import islice
from typing import Any

import numpy as np
from gymnasium.spaces import Box
from stable_baselines3.common.vec_env import VecEnv

from pipeline.common.arrays import Array
from pipeline.common.seeds import Purpose, episode_seeds

from .demos import Demos
from .job import Job


def spaces(demos: Demos) -> tuple[Box, Box]:
    """Of observations and of actions."""
    obs, actions = demos.columns["obs"], demos.columns["acts"]
    return Box(-np.inf, np.inf, obs.shape[1:]), Box(-1, 1, actions.shape[1:])


class ArmVecEnv(VecEnv):
    """Observations are normalised, starts are those of our training, and the reward is always zero."""

    def __init__(self, job: Job, demos: Demos, count: int, horizon: int | None = None) -> None:
        self._copies, self._demos = job.copies(count), demos
        self.horizon = horizon or self._copies.horizon
        self._starts = iter(episode_seeds(Purpose.TRAIN, job.seed))
        super().__init__(count, *spaces(demos))

    def reset(self) -> Array:
        self._elapsed = 0
        return self._demos.features(self._copies.reset(list(islice(self._starts, self.num_envs))))

    def step_async(self, actions: Array) -> None:
        self._actions = actions

    def step_wait(self) -> tuple[Array, Array, Array, list[dict[str, Any]]]:
        obs = self._demos.features(self._copies.step(self._actions))
        self._elapsed += 1
        ended = self._elapsed == self.horizon
        infos = [{"terminal_observation": row, "TimeLimit.truncated": True} if ended else {} for row in obs]
        rewards, dones = np.zeros(self.num_envs, np.float32), np.full(self.num_envs, ended)
        return self.reset() if ended else obs, rewards, dones, infos

    def get_attr(self, attr_name: str, indices: Any = None) -> list[None]:
        return [None] * self.num_envs  # Asked only for the render mode.

    def env_is_wrapped(self, wrapper_class: type, indices: Any = None) -> list[bool]:
        return [False] * self.num_envs

    def set_attr(self, *_: Any, **__: Any) -> None:
        raise NotImplementedError

    def env_method(self, *_: Any, **__: Any) -> list[Any]:
        raise NotImplementedError

    def close(self) -> None:
        pass
