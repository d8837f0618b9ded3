"""Evaluate whatever a user calls a policy: a file, a trained one, or any function of an observation."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import spaces

from pipeline.common.arrays import Array, Obs
from pipeline.common.errors import InputError
from pipeline.common.settings import EpisodeCount, Seed, UserPath
from pipeline.data.spaces import PLAIN_KEY
from pipeline.data.task import TaskChoice
from pipeline.envs.rollout import Policy
from pipeline.envs.task import TaskEnvs
from pipeline.nets.mlp import Network
from pipeline.training.evaluation import Evaluation, evaluate
from pipeline.training.inputs import load_saved
from pipeline.training.learned import LearnedPolicy


def evaluate_policy(
    task: TaskChoice,
    policy: UserPath | Callable[..., Any],
    network: Network | None,
    episodes: EpisodeCount | None,
    seed: Seed,
) -> Evaluation:
    if isinstance(policy, Path | LearnedPolicy):
        saved = load_saved(task, policy, network=network)
        return evaluate(saved.probe.record.task, saved.policy, episodes, seed)
    # It may keep state from step to step, so it plays one episode at a time.
    return evaluate(task.resolve(), partial(_FunctionPolicy, policy), episodes, seed, most_envs=1)


class _FunctionPolicy(Policy):
    """Gets observations as a single environment gives them. If it has `reset()`, each episode calls that."""

    def __init__(self, function: Callable[..., Any], envs: TaskEnvs) -> None:
        self._function, self._space = function, envs.vector.single_observation_space
        self._action_size = envs.record.spaces.action_size

    def begin(self, row: int, seed: int) -> None:
        if hasattr(self._function, "reset"):
            self._function.reset()

    def act(self, obs: Obs) -> Array:
        action = np.asarray(self._function(_nested(self._space, obs)))
        if (
            action.size != self._action_size
            or action.dtype.kind not in "biuf"
            or not np.isfinite(action).all()
        ):
            raise InputError(
                f"the policy returned {action}, where the task takes {self._action_size} numbers"
            )
        return action.reshape(1, -1)


def _nested(space: Any, obs: Obs, name: str = "") -> Any:
    """The first row of `obs`, in the dicts and tuples that `named_parts` took apart."""
    prefix = f"{name}." if name else ""
    if isinstance(space, Mapping):
        return {key: _nested(part, obs, f"{prefix}{key}") for key, part in space.items()}
    if isinstance(space, spaces.Tuple):
        return tuple(_nested(part, obs, f"{prefix}{index}") for index, part in enumerate(space))
    return obs[name or PLAIN_KEY][0].copy()
