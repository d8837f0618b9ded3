"""Dishes and serve: 20 demos for each seed, default IRL, and 100 unseen episodes.

python benchmarks/long_tasks.py      # timed, so on an idle machine
python benchmarks/long_tasks.py --only dishes recovery --seeds 0
"""

from functools import partial
from pathlib import Path
from statistics import fmean

import key_presser
import numpy as np
from suites import Runs, beside_cloning, main, score

from pipeline.common.arrays import Array, Obs
from pipeline.common.seeds import Purpose, episode_seeds
from pipeline.data.task import Task
from pipeline.envs.rollout import Policy, play
from pipeline.envs.task import TaskEnvs, make
from pipeline.envs.tasks.dishes.layout import DEFAULT_PLATES, horizon
from pipeline.learners.policies import TrainedPolicy
from pipeline.training.checkpoints import read_policy

DEMOS, EPISODES = 20, 100
DISHES = "dishes", "Dishes-v0"
MEDDLINGS = {
    "the first plate, once it is placed": (0, 1),
    "the first plate, once two are placed": (0, 2),
    "the second plate, once two are placed": (1, 2),
}


def irl(runs: Runs, name: str, *settings: str) -> dict:
    return runs(name, "stage=irl", f"episodes={EPISODES}", *settings)


def operator_demos(runs: Runs, task: str) -> list[str]:
    """Those of seed 0 are shipped, and are the default."""
    own = [runs.recorded(f"{task}-demos", f"task={task}")] if runs.seed else []
    return [f"task={task}", *own]


def figures(label: str, result: dict) -> dict[str, float]:
    return beside_cloning(label, result) | {
        f"{label}, thousands of steps": result["env_steps"] / 1000,
        f"{label}, minutes": result["seconds"] / 60,
        f"{label}, peak MB": result["megabytes"],
    }


def default(task: str, runs: Runs) -> dict[str, float]:
    return figures(task, irl(runs, task, *operator_demos(runs, task)))


def constant(runs: Runs) -> dict[str, float]:
    return {
        f"{task}, IRL with `reward=constant`": score(
            irl(runs, f"{task}-constant", "reward=constant", *operator_demos(runs, task))
        )
        for task in ("dishes", "serve")
    }


def five_plates(runs: Runs) -> dict[str, float]:
    task = "task=dishes", "task.plates=5"
    return figures("five plates", irl(runs, "five_plates", *task, runs.recorded("five_plates-demos", *task)))


def keyboard(runs: Runs) -> dict[str, float]:
    demos = runs.path("keyboard-demos").with_suffix(".hdf5")
    if not demos.exists():
        demos.parent.mkdir(parents=True, exist_ok=True)
        key_presser.record(Task(*DISHES), demos, DEMOS, runs.seed)
    return figures("dishes, key presser", irl(runs, "keyboard", "task=dishes", f"demos={demos}"))


class MeddledWith(Policy):
    """Once in each episode, when the first `placed` plates are placed, `plate` goes back to the holder."""

    def __init__(self, policy: Policy, envs: TaskEnvs, plate: int, placed: int) -> None:
        self._policy, self._dishes, self._plate, self._placed = policy, envs.simulation, plate, placed
        self._seeds: dict[int, int] = {}
        self.meddled: set[int] = set()
        """The seeds of the episodes that got that far."""

    def begin(self, row: int, seed: int) -> None:
        self._seeds[row] = seed
        self._policy.begin(row, seed)

    def act(self, obs: Obs) -> Array:
        for row in np.flatnonzero(self._dishes.placed()[:, : self._placed].all(1)).tolist():
            if self._seeds[row] not in self.meddled:
                self.meddled.add(self._seeds[row])
                self._dishes.return_to_holder(row, self._plate)
        return self._policy.act(obs)


def recovered(policy: Path, seed: int) -> dict[str, float]:
    """Episodes are as long as those with one plate more."""
    actor, record = read_policy(policy)
    envs = make(Task(*DISHES, horizon=horizon(DEFAULT_PLATES + 1)), min(EPISODES, 25))
    rows = {}
    for label, when in MEDDLINGS.items():
        player = MeddledWith(TrainedPolicy(actor, record.spaces), envs, *when)
        played = list(play(envs, player, episode_seeds(Purpose.EVALUATE, seed)[:EPISODES]))
        finished = [episode.success for episode in played if episode.seed in player.meddled]
        rows[f"moved back: {label}, episodes"] = len(finished)
        rows[f"moved back: {label}, of which succeed (%)"] = 100 * fmean(finished or [0])
    return rows


def recovery(runs: Runs) -> dict[str, float]:
    default("dishes", runs)
    return runs.once("recovery", partial(recovered, runs.path("dishes") / "policy.pt", runs.seed))


if __name__ == "__main__":
    suites = {
        "dishes": (partial(default, "dishes"), 3),
        "serve": (partial(default, "serve"), 3),
        "constant": (constant, 3),
        "five_plates": (five_plates, 1),
        "keyboard": (keyboard, 1),
        "recovery": (recovery, 3),
    }
    main(__doc__, "long_tasks", suites)
