"""How fast the tasks step, how much of that time is MuJoCo's, and what a second core adds.

    python benchmarks/stepping.py [plate drawer "ten blocks" ...]

Each figure is the median of three seeds. The actions are a script's, worked out beforehand.
"""

import json
import sys
import time
from dataclasses import replace
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import gymnasium
import numpy as np
from scene_scripts import CLEAN
from scenes import Acting
from scenes import task_of as example

from pipeline.common.arrays import Array, Obs
from pipeline.data.task import SCENE_TASK, Task
from pipeline.envs.registry import Script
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


def scripted_actions(task: Task, script: Script | None, seeds: range) -> np.ndarray:
    envs = make(task, len(seeds))
    if script:
        policy = Acting(lambda obs: envs.simulation.actions_for(script(obs)[0]))
    else:
        policy = Scripted("operator", 0.3, 0.6, 0.03).policy(envs, stops=False)
    return np.stack([episode.actions for episode in play(envs, policy, seeds)], 1)


def blocks(folder: Path, count: int) -> Task:
    """A Panda over this many loose blocks."""
    body = '<body name="block{}" pos="0.5 0 0.02"><freejoint/><geom type="box" size="0.02 0.02 0.02"/></body>'
    bodies = "".join(map(body.format, range(count)))
    xml = f'<mujoco><worldbody><geom type="plane" size="1 1 1"/>{bodies}</worldbody></mujoco>'
    (folder / f"{count}.xml").write_text(xml)
    start = {
        f"block{number}": {"x": [0.35, 0.6], "y": [-0.3, 0.3], "yaw": [-45, 45]} for number in range(count)
    }
    (file := folder / f"{count}.yaml").write_text(
        json.dumps({"scene": f"{count}.xml", "robot": "panda", "start": start})
    )
    return replace(SCENE_TASK, kwargs={"file": str(file)})


def to_first_block(obs: Obs) -> tuple[Array, Array]:
    shift = np.clip(obs["hand_to_block0"] / 0.05, -1, 1)
    return np.c_[shift, np.zeros((len(shift), 3)), np.ones(len(shift))], np.zeros(len(shift), bool)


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


def main(folder: Path) -> None:
    tasks = {
        "plate": (Task("plate", "PlatePlace-v0"), None),
        "pour": (Task("pour", "Pour-v0"), None),
        **{name: (example(name), script) for name, script in CLEAN.items()},
        "one block": (blocks(folder, 1), to_first_block),
        "ten blocks": (blocks(folder, 10), to_first_block),
    }
    print("| Task | Interface | Steps a second | Inside MuJoCo | Against one core |\n|---|---|---|---|---|")
    for name in sys.argv[1:] or tasks:
        task, script = tasks[name]
        figures: dict[str, list[tuple[float, float]]] = {}
        for first in range(0, 3 * COPIES, COPIES):
            actions = scripted_actions(task, script, range(first, first + COPIES))
            single = [(first + row, actions[:, row]) for row in range(COPIES)]
            figures.setdefault("`gymnasium.make`", []).append(
                measure(gymnasium.make(task.id, **task.kwargs), single, 1)
            )
            for cores, label in ((1, "one core"), (2, "two cores")):
                vector = gymnasium.make_vec(task.id, COPIES, threads=cores, **task.kwargs)
                figures.setdefault(f"`make_vec`, {COPIES} copies, {label}", []).append(
                    measure(vector, [(first, actions)] * 3, COPIES)
                )
        rates = [median(rate for rate, _ in runs) for runs in figures.values()]
        for (label, runs), rate in zip(figures.items(), rates, strict=True):
            inside = median(share for _, share in runs)
            print(f"| {name} | {label} | {rate:,.0f} | {inside:.0%} | {rate / rates[1]:.2f} |")


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        main(Path(scratch))
