"""The classic learners, curiosity, pixels, and IRL on Gymnasium's tasks.

python benchmarks/toolbox.py --jobs 2
python benchmarks/toolbox.py --only doom      # timed, so on an idle machine
"""

import json
from pathlib import Path

import gymnasium
import numpy as np
from suites import Runs, beside_cloning, main, score

from pipeline.data.task import Task
from pipeline.envs.rollout import Rollout
from pipeline.envs.task import make
from pipeline.learners.classic.planning import Model
from pipeline.training.warm_up import RandomPolicy

CARTPOLE, PENDULUM, LAKE, CLIFF = (
    ("task=gym", f"task.id={name}")
    for name in ("CartPole-v1", "Pendulum-v1", "FrozenLake-v1", "CliffWalking-v1")
)
CLASSIC = {
    CARTPOLE: {
        "reinforce": ["steps=60000"],
        "a2c": [],
        "a3c": [],
        "ppo": [],
        "dqn": ["steps=40000"],
        "rainbow": ["steps=70000"],
        "q_learning": ["learner.trace=0.8"],
    },
    PENDULUM: {"ddpg": ["steps=20000"], "sac": ["steps=20000"], "ppo": []},
}
MAZE_SIZE, MAZE_STEPS = 17, 250_000
MAZE = (
    "stage=rl",
    "task=grid",
    f"task.kwargs.size={MAZE_SIZE}",
    f"steps={MAZE_STEPS}",
    "learner=ppo",
    "episodes=1",
)
CURIOUS = "curiosity.weight=0.01"
TEACHER = (
    *("learner=ppo", "steps=500000"),
    *("learner.fragment_steps=128", "learner.actor_lr=4e-4"),
)
WALKING = "Hopper-v5", "HalfCheetah-v5"


def classic(runs: Runs) -> dict[str, float]:
    rows = {}
    for task, learners in CLASSIC.items():
        name = task[1].removeprefix("task.id=")
        for learner, settings in learners.items():
            result = runs(f"{name}-{learner}", "stage=rl", *task, f"learner={learner}", *settings)
            rows[f"{name}, `{' '.join([learner, *settings])}`"] = score(result)
    return rows


def tables(runs: Runs) -> dict[str, float]:
    model, rows = Model(gymnasium.make("FrozenLake-v1").unwrapped.P, 0.99), {}
    for learner, stage in (("value_iteration", "plan"), ("policy_iteration", "plan"), ("q_learning", "rl")):
        runs(learner, f"stage={stage}", *LAKE, f"learner={learner}", *["steps=300000"] * (stage == "rl"))
        actions = json.loads((runs.path(learner) / "values.json").read_text())["actions"]
        rows[f"FrozenLake, the exact value of `{learner}`'s policy"] = model.values_of(np.eye(4)[actions])[0]
    for learner in ("q_learning", "sarsa"):
        result = runs(
            f"cliff-{learner}", "stage=rl", *CLIFF, f"learner={learner}", "episodes=1", "steps=50000"
        )
        rows[f"CliffWalking, the return of `{learner}`"] = score(result)
    return rows


def doom(runs: Runs) -> dict[str, float]:
    result = runs("doom", "stage=rl", "task=doom", "learner=dqn", "learner.exploration=softmax")
    return {
        "episodes with a kill, %": score(result),
        "mean return": result["mean_return"],
        "minutes": result["seconds"] / 60,
    }


def pong(runs: Runs) -> dict[str, float]:
    common = "stage=rl", "task=atari", "learner=dqn", "episodes=40"
    first = runs("pong", *common)
    gently = "steps=170000", "learner.first_epsilon=0.01", "learner.lr=2.5e-4"
    further = runs("pong-further", *common, f"policy={runs.path('pong') / 'policy.pt'}", *gently)
    return {
        "mean return": first["mean_return"],
        "trained further": further["mean_return"],
        "minutes": (first["seconds"] + further["seconds"]) / 60,
    }


def maze(runs: Runs) -> dict[str, float]:
    kinds = {
        "no curiosity": [],
        "curiosity": [CURIOUS],
        "curiosity, with a screen of noise": [CURIOUS, "task.kwargs.screen=true"],
        "curiosity, and no task reward": [CURIOUS, "reward.scale=0"],
    }
    rows = {}
    for number, (label, settings) in enumerate(kinds.items()):
        runs(
            f"maze-{number}", *MAZE, *settings, program=(str(Path(__file__).with_name("counting_cells.py")),)
        )
        seen = json.loads((runs.path(f"maze-{number}") / "cells.json").read_text())
        rows |= {f"{label}: cells visited": seen["cells"], f"{label}: arrivals at the goal": seen["arrivals"]}
    return rows | {
        "a random policy: cells visited": runs.once("maze-random", lambda: _wander(runs.seed))["cells"]
    }


def _wander(seed: int) -> dict:
    envs = make(Task("grid", "Maze-v0", kwargs={"size": MAZE_SIZE}), 16)
    policy, cells = RandomPolicy(envs.record.spaces, seed), set()
    rollout = Rollout(envs, policy, range(MAZE_STEPS))
    for _ in range(MAZE_STEPS // 16):
        rollout.step(policy.act(rollout.obs))
        cells.update(rollout.obs["state"].tolist())
    return {"cells": len(cells)}


def cartpole_irl(runs: Runs) -> dict[str, float]:
    demos = f"demos={runs.shared / 'imitation/cartpole_0_final.npz'}"
    common = "stage=irl", *CARTPOLE, demos, "learner=ppo", "cloning=none", "steps=100000"
    return {
        f"`reward={reward}`": score(runs(f"cartpole-irl-{reward}", *common, f"reward={reward}"))
        for reward in ("progress", "constant")
    }


def locomotion(runs: Runs) -> dict[str, float]:
    rows = {}
    for name in WALKING:
        task = "task=gym", f"task.id={name}", "episodes=30"
        teacher = runs(f"{name}-teacher", "stage=rl", *task, *TEACHER)
        policy = f"policy={runs.path(f'{name}-teacher') / 'policy.pt'}"
        demos = runs.recorded(f"{name}-demos", policy, "episodes=10")
        result = runs(f"{name}-irl", "stage=irl", *task, demos)
        rows |= {f"{name}, the policy behind the demos": score(teacher)} | beside_cloning(name, result)
    return rows


if __name__ == "__main__":
    suites = {classic: 3, tables: 3, doom: 3, pong: 1, maze: 3, cartpole_irl: 3, locomotion: 1}
    main(__doc__, "toolbox", {suite.__name__: (suite, seeds) for suite, seeds in suites.items()})
