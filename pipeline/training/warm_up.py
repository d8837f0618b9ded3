"""The normaliser's warm-up: with no demos, a random policy shows how far observations range."""

import numpy as np

from pipeline.common.arrays import Array, Obs
from pipeline.common.seeds import Purpose, episode_seeds
from pipeline.data.spaces import Spaces
from pipeline.envs.rollout import Policy, Rollout
from pipeline.envs.task import TaskEnvs

_STEPS, _MOST_SHARE, _RESTARTS = 400, 0.1, 8


class RandomPolicy(Policy):
    def __init__(self, spaces: Spaces, seed: int) -> None:
        self._spaces, self._rng = spaces, np.random.default_rng(seed)

    def act(self, obs: Obs) -> Array:
        rows = len(next(iter(obs.values())))
        return self._spaces.from_unit(self._rng.uniform(-1, 1, (rows, self._spaces.unit_size)))


def warm_up(probe: TaskEnvs, budget: int, seed: int) -> tuple[Array, int]:
    """Flattened observations, and the steps that they cost. Discrete ones and images need none."""
    spaces = probe.record.spaces
    policy = RandomPolicy(spaces, seed)
    rollout = Rollout(probe, policy, reversed(episode_seeds(Purpose.TRAIN, seed)))
    steps = min(_STEPS, int(_MOST_SHARE * budget)) if spaces.obs_size > sum(spaces.categories.values()) else 0
    rows = [spaces.flatten(rollout.obs)]
    for step in range(1, steps + 1):
        rollout.step(policy.act(rollout.obs))
        if step % (_STEPS // _RESTARTS) == 0:
            rollout.restart()
        rows.append(spaces.flatten(rollout.obs))
    return np.concatenate(rows), steps
