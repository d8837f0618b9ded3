"""How fast the tasks step, how much of that time is MuJoCo's, and what a second core adds.

    python benchmarks/stepping.py

Each figure is the median of three seeds. The actions are the scripted operator's, worked out beforehand.
"""

import time
from statistics import median
from typing import Any

import gymnasium
import numpy as np

from pipeline.data.task import Task
from pipeline.envs.rollout import play
from pipeline.envs.scripted import Scripted
from pipeline.envs.task import make

COPIES = 16


class Stopwatch:
    """Stands in for MuJoCo's compiled batch, and adds up the time spent in its calls."""

    def __init__(self, batch: Any) -> None:
        self._batch, self.seconds = batch, 0.0

    def __getattr__(self, name: str) -> Any:
        member = getattr(self._batch, name)
        if not callable(member):
            return member

        def timed(*arguments: Any, **named: Any) -> Any:
            started = time.perf_counter()
            result = member(*arguments, **named)
            self.seconds += time.perf_counter() - started
            return result

        setattr(self, name, timed)
        return timed


def operator_actions(task: Task, seeds: range) -> np.ndarray:
    envs = make(task, len(seeds))
    policy = Scripted("operator", 0.3, 0.6, 0.03).policy(envs, stops=False)
    return np.stack([episode.actions for episode in play(envs, policy, seeds)], 1)


def measure(env: Any, episodes: list[tuple[int, np.ndarray]], copies: int) -> tuple[float, float]:
    """Steps a second, resets included, and the share of that time inside MuJoCo."""
    batch = env.unwrapped.simulation.batch
    watch = batch._b = Stopwatch(batch._b)
    started = time.perf_counter()
    for seed, actions in episodes:
        env.reset(seed=seed)
        for action in actions:
            env.step(action)
    seconds = time.perf_counter() - started
    return copies * sum(len(actions) for _, actions in episodes) / seconds, watch.seconds / seconds


def main() -> None:
    print("| Task | Interface | Steps a second | Inside MuJoCo | Against one core |\n|---|---|---|---|---|")
    for env_id, name in (("PlatePlace-v0", "plate"), ("Pour-v0", "pour")):
        figures: dict[str, list[tuple[float, float]]] = {}
        for first in range(0, 3 * COPIES, COPIES):
            actions = operator_actions(Task(name, env_id), range(first, first + COPIES))
            single = [(first + row, actions[:, row]) for row in range(COPIES)]
            figures.setdefault("`gymnasium.make`", []).append(measure(gymnasium.make(env_id), single, 1))
            for cores, label in ((1, "one core"), (2, "two cores")):
                vector = gymnasium.make_vec(env_id, COPIES, threads=cores)
                figures.setdefault(f"`make_vec`, {COPIES} copies, {label}", []).append(
                    measure(vector, [(first, actions)] * 3, COPIES)
                )
        rates = [median(rate for rate, _ in runs) for runs in figures.values()]
        for (label, runs), rate in zip(figures.items(), rates, strict=True):
            inside = median(share for _, share in runs)
            print(f"| {name} | {label} | {rate:,.0f} | {inside:.0%} | {rate / rates[1]:.2f} |")


if __name__ == "__main__":
    main()
