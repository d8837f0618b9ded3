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

from pipeline.common.arrays import Array, Obs
from pipeline.common.seeds import Purpose, episode_seeds
from pipeline.data.episode import Episode
from pipeline.data.task import Task, TaskChoice
from pipeline.envs.registry import Script
from pipeline.envs.rollout import Policy, play
from pipeline.envs.task import make
from pipeline.learners.policies import TrainedPolicy
from pipeline.training.checkpoints import read_policy

EXAMPLES = Path(__file__).resolve().parents[1] / "examples"
DEMOS, EPISODES = 20, 50


def task_of(name: str) -> Task:
    return TaskChoice(None, None, None, None, {}, file=EXAMPLES / f"{name}.yaml").resolve()


class Acting(Policy):
    def __init__(self, act: Callable[[Obs], Array]) -> None:
        self._act = act

    def act(self, obs: Obs) -> Array:
        return self._act(obs)


def episodes_of(name: str, script: Script, seed: int) -> list[Episode]:
    """From unseen starts."""
    envs = make(task_of(name), 10)
    policy = Acting(lambda obs: envs.simulation.actions_for(script(obs)[0]))
    return list(play(envs, policy, episode_seeds(Purpose.EVALUATE, seed)[:EPISODES]))


def agreement(name: str, run: Path, result: dict, seed: int) -> dict[str, float]:
    """For each kind of episode, in how many percent the goal test says what is true."""
    actor, record = read_policy(run / "policy.pt")
    passes = TrainedPolicy(actor, record.spaces).passes_goal_test
    shares = {"the policy": result["goal_test_agreement"]}
    for kind, script in {"the clean script": CLEAN[name], **NEAR_MISSES[name]}.items():
        shares[kind] = np.mean([passes(each) == each.success for each in episodes_of(name, script, seed)])
    shares["the mean of these"] = np.mean(list(shares.values()))
    return {f"{name}, goal test right on {kind}": 100 * float(share) for kind, share in shares.items()}


def example(name: str, runs: Runs) -> dict[str, float]:
    demos = runs.path(f"{name}-demos").with_suffix(".hdf5")
    if not demos.exists():
        demos.parent.mkdir(parents=True, exist_ok=True)
        key_presser.record(task_of(name), demos, DEMOS, runs.seed, SCRIPTS[name])
    result = runs(name, "stage=irl", f"demos={demos}")
    tested = runs.once(f"{name}-goal", partial(agreement, name, runs.path(name), result, runs.seed))
    return beside_cloning(name, result) | {f"{name}, minutes": result["seconds"] / 60} | tested


if __name__ == "__main__":
    main(__doc__, "scenes", {name: (partial(example, name), 2) for name in SCRIPTS})
