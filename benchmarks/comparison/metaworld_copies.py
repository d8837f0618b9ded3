"""Meta-World's `short` tasks from ../shared/suites, for either version of Gymnasium."""

from collections.abc import Sequence
from types import SimpleNamespace

import gymnasium
import numpy as np

from pipeline.common.arrays import Array, Obs

from .watchers import Act

# imitation needs Gymnasium 0.29. Meta-World names this when it is imported, for vector environments alone.
vars(gymnasium.vector).setdefault("AutoresetMode", SimpleNamespace(SAME_STEP=None))


class MetaWorldCopies:
    """Copies of a task whose episodes begin and end together."""

    def __init__(self, task: str, count: int) -> None:
        from metaworld_tasks import Short

        self._envs = [Short(task.removeprefix("short-")) for _ in range(count)]
        self.horizon = Short.steps

    def reset(self, seeds: Sequence[int]) -> Obs:
        pairs = zip(self._envs, seeds, strict=True)
        return {"state": np.array([env.reset(seed=seed)[0] for env, seed in pairs])}

    def step(self, actions: Array) -> Obs:
        pairs = zip(self._envs, actions, strict=True)
        return {"state": np.array([env.step(action)[0] for env, action in pairs])}

    def successes(self, act: Act, seeds: Sequence[int]) -> int:
        """Success at any step counts, so a copy that has succeeded need not go on."""
        total = 0
        for starts in np.reshape(seeds, (-1, len(self._envs))).tolist():
            obs = self.reset(starts)
            for _ in range(self.horizon):
                for row, (env, action) in enumerate(zip(self._envs, act(obs), strict=True)):
                    if not env.won:
                        obs["state"][row] = env.step(action)[0]
            total += sum(env.won for env in self._envs)
        return total
