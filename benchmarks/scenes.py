"""The example scenes: 20 demos by a script through the key map, default IRL, and the learned goal test.

python benchmarks/scenes.py      # timed, so on an idle machine. Needs the robots extra.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import key_presser
import numpy as np
from scene_scripts import CLEAN, NEAR_MISSES, SCRIPTS
from suites import Runs, beside_cloning, main

import pipeline
from pipeline.common.arrays import Array, Obs
from pipeline.common.seeds import Purpose, episode_seeds
from pipeline.data.task import Task, TaskChoice
from pipeline.envs.registry import Script
from pipeline.envs.rollout import Policy, play
from pipeline.envs.task import make

EXAMPLES = Path(__file__).resolve().parents[1] / "examples"
DEMOS, EPISODES = 20, 50


def task_of(name: str) -> Task:
    return TaskChoice(None, None, None, None, {}, file=EXAMPLES / f"{name}.yaml").resolve()


class Acting(Policy):
    def __init__(self, act: Callable[[Obs], Array]) -> None:
        self._act = act

    def act(self, obs: Obs) -> Array:
        return self._act(obs)


class Saved(Policy):
    """A policy.pt, through the public interface, with a memory for each environment."""

    def __init__(self, path: Path, count: int) -> None:
        self._policies = [pipeline.load_policy(path) for _ in range(count)]

    def begin(self, row: int, seed: int) -> None:
        self._policies[row].reset()

    def act(self, obs: Obs) -> Array:
        rows = ({key: values[row] for key, values in obs.items()} for row in range(len(self._policies)))
        return np.array([policy(row) for policy, row in zip(self._policies, rows, strict=True)])


def endings(name: str, player: Script | Path, seed: int) -> tuple[Obs, Array]:
    """The last observations of episodes from unseen starts, and whether each truly succeeded."""
    envs = make(task_of(name), 10)
    policy = (
        Saved(player, 10)
        if isinstance(player, Path)
        else Acting(lambda obs: envs.simulation.actions_for(player(obs)[0]))
    )
    played = list(play(envs, policy, episode_seeds(Purpose.EVALUATE, seed)[:EPISODES]))
    last = {key: np.array([episode.obs[key][-1] for episode in played]) for key in played[0].obs}
    return last, np.array([episode.success for episode in played])


def agreement(name: str, run: Path, seed: int) -> dict[str, float]:
    """For each kind of episode, in how many percent the goal test says what is true."""
    reached_goal = pipeline.load_reward(run / "reward.pt").reached_goal
    players = {"the policy": run / "policy.pt", "the clean script": CLEAN[name], **NEAR_MISSES[name]}
    rows = {}
    for kind, player in players.items():
        last, truth = endings(name, player, seed)
        rows[f"{name}, goal test right on: {kind}"] = 100 * float(np.mean(reached_goal(last) == truth))
    return rows | {f"{name}, goal test right on all": float(np.mean(list(rows.values())))}


def example(name: str, runs: Runs) -> dict[str, float]:
    demos = runs.path(f"{name}-demos").with_suffix(".hdf5")
    if not demos.exists():
        demos.parent.mkdir(parents=True, exist_ok=True)
        key_presser.record(task_of(name), demos, DEMOS, runs.seed, SCRIPTS[name])
    result = runs(name, "stage=irl", f"demos={demos}")
    tested = runs.once(f"{name}-goal", partial(agreement, name, runs.path(name), runs.seed))
    return beside_cloning(name, result) | {f"{name}, minutes": result["seconds"] / 60} | tested


if __name__ == "__main__":
    main(__doc__, "scenes", {name: (partial(example, name), 2) for name in SCRIPTS})
