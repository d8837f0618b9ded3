"""Our batched simulations, without the Gymnasium 1 interface that imitation's environment cannot import."""

from collections.abc import Sequence

import numpy as np

from pipeline.common.arrays import Array, Obs
from pipeline.envs import entry_for
from pipeline.envs.arm import SUCCESS
from pipeline.envs.tasks.plate.simulation import PlateSimulation
from pipeline.envs.tasks.pour.simulation import PourSimulation

from .watchers import Act

_SIMULATIONS = {"plate": PlateSimulation, "pour": PourSimulation}


class Copies:
    """Copies of a task whose episodes begin and end together."""

    def __init__(self, task: str, count: int, threads: int) -> None:
        self.simulation = _SIMULATIONS[task](count, threads)
        self.horizon = entry_for(task).horizon

    def reset(self, seeds: Sequence[int]) -> Obs:
        self.simulation.reset(np.arange(len(seeds)), [np.random.default_rng(seed) for seed in seeds])
        return self.simulation.observe()

    def step(self, actions: Array) -> Obs:
        self.simulation.step(np.asarray(actions, float))
        return self.simulation.observe()

    def successes(self, act: Act, seeds: Sequence[int]) -> int:
        obs = self.reset(seeds)
        for _ in range(self.horizon):
            obs = self.step(act(obs))
        return int((self.simulation.outcomes() == SUCCESS).sum())
