"""Default settings on tasks that others wrote: Meta-World, OGBench's cubes, and six tiny ones.

    pip install --no-deps metaworld==3.1.2 ogbench==1.2.2 dm_control dm-env dm-tree absl-py attrs
    pip install --no-deps wrapt lxml scipy
    python benchmarks/outside_tasks.py --jobs 2
    python benchmarks/outside_tasks.py --only short --seeds 0

Each run is saved under --out as it ends, and a second call does only what is missing.
"""

import argparse
import contextlib
import io
import json
import os
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from importlib import import_module
from pathlib import Path
from statistics import fmean

import gymnasium
import numpy as np
import torch
from textbook import TextbookClone

import pipeline
from pipeline.common.console import hide_progress_bars
from pipeline.common.seeds import Purpose, episode_seeds
from pipeline.data.hdf5 import read_demos
from pipeline.data.task import Task
from pipeline.envs.rollout import Policy, Rollout
from pipeline.envs.task import make
from pipeline.learners.policies import TrainedPolicy
from pipeline.rewards.base import Reward

TUNING = (
    *(
        "pick-place",
        "push",
        "peg-insert-side",
        "assembly",
        "box-close",
        "hammer",
        "stick-pull",
        "bin-picking",
    ),
    *("basketball", "coffee-pull", "sweep-into", "lever-pull", "door-open", "hand-insert", "disassemble"),
)
REPORT_ONLY = (
    *("stick-push", "pick-place-wall", "coffee-push", "push-back", "dial-turn", "peg-unplug-side"),
    *("drawer-open", "button-press-wall", "plate-slide-side", "soccer"),
)
HARD = "pick-place", "box-close", "hammer", "hand-insert"
TOYS = "Corner", "Belt", "Sort", "Tiny", "Far", "Pillar"
EPISODES = 50
SUCCEEDED_STEPS = 6  # A `short` demo stops this many steps after it has succeeded.


@dataclass(frozen=True)
class Suite:
    tasks: tuple[str, ...]
    seeds: int = 1
    settings: dict = field(default_factory=dict)
    spec: str | None = None
    """The text of a task spec to give."""
    clones: bool = True
    """Whether the clones are tested too."""


def named(kind: str, names: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(f"{kind}-{name}" for name in names)


def ablation(settings: dict | None = None, spec: str | None = None) -> Suite:
    return Suite(named("short", HARD), settings={"steps": 20_000} | (settings or {}), spec=spec, clones=False)


SUITES = {
    "short": Suite(named("short", TUNING), seeds=2),
    "report_only": Suite(named("short", REPORT_ONLY)),
    "three_demos": Suite(named("short", TUNING), settings={"max_demos": 3}),
    "plain": Suite(named("plain", TUNING)),
    "move": Suite(("Move1",), seeds=3),
    "two_moves": Suite(("Move2",)),
    "toys": Suite(TOYS),
    "constant": Suite(named("short", TUNING), settings={"reward": "constant", "steps": 20_000}, clones=False),
    "true_success": Suite(named("short", TUNING), settings={"reward": "true success"}, clones=False),
    "whole_recipe": ablation(),
    "no_relations": ablation(spec="relations: []"),
    "no_context": ablation(spec="context: []"),
    "no_progress_labels": ablation({"reward.steepness": 1e-6}),
    "one_step_returns": ablation({"training.n_step": 1, "training.discount": 0.95}),
    "one_clone": ablation({"cloning.candidates": 1}),
}


class NotingSuccess(gymnasium.Wrapper):
    """For the control alone: it notes every observation at which the task's own flag is up."""

    def __init__(self, env_id: str, successes: set[bytes]) -> None:
        super().__init__(gymnasium.make(env_id, disable_env_checker=True))
        self._successes = successes

    def step(self, action):
        step = self.env.step(action)
        if step[-1]["is_success"]:
            self._successes.add(step[0].tobytes())
        return step


class TrueSuccess(Reward):
    def __init__(self, context, successes: set[bytes]) -> None:
        self._successes = successes

    def score(self, steps):
        return torch.tensor([float(row.tobytes() in self._successes) for row in steps.next_obs.numpy()])


def demos_of(task: str, seed: int, out: Path) -> tuple[str, Path]:
    """The task's id, and a file of its suite's own scripted demos."""
    module = "toy_tasks" if task in TOYS else "blocks" if task.startswith("Move") else "metaworld_tasks"
    path, suite = out / "demos" / f"{task}-{seed}.hdf5", import_module(module)
    if not path.exists():
        if task in TOYS:
            episodes = [_shown(gymnasium.make(f"{task}-v0"), 20 * seed + number) for number in range(20)]
        else:
            episodes = suite.demos(task, seed, 20)[0] if module == "blocks" else suite.demos(task, seed)
        observations, actions, *ends = zip(*episodes, strict=True)
        pipeline.save_demos(path, observations, actions, terminated=ends[0] if ends else None)
    return f"{module}:{task}-v0", path


def _shown(env: gymnasium.Env, seed: int) -> tuple[np.ndarray, np.ndarray, bool]:
    observations, actions, terminated, truncated = [env.reset(seed=seed)[0]], [], False, False
    while not (terminated or truncated):
        actions.append(env.unwrapped.shown())
        obs, _, terminated, truncated, _ = env.step(actions[-1])
        observations.append(obs)
    return np.array(observations), np.array(actions), terminated


def success(env_id: str, policy: Policy, seed: int) -> float:
    """In percent. Meta-World counts success at any step, so its episodes need not go on after that."""
    seeds, flags = episode_seeds(Purpose.EVALUATE, seed)[:EPISODES], []
    rollout = Rollout(make(Task("gym", env_id), 5), policy, seeds)
    while len(flags) < EPISODES:
        ended = rollout.advance(policy.act(rollout.obs))
        if env_id.startswith("metaworld"):
            ended |= [rollout.verdict(row)[0] for row in range(len(ended))]
        flags += [episode.success for episode in rollout.collect_ended(ended)]
    return 100 * fmean(flags)


def measure(out: Path, name: str, task: str, seed: int) -> dict:
    saved, suite = out / name / f"{task}-{seed}.json", SUITES[name]
    if saved.exists():
        return json.loads(saved.read_text())
    saved.parent.mkdir(parents=True, exist_ok=True)
    env_id, path = demos_of(task, seed, out)
    demos = read_demos(path).kept[: suite.settings.get("max_demos")]
    env, settings = env_id, dict(suite.settings)
    if "reward" not in settings:  # reward.pt is made after the policy, and is not tested here.
        settings["reward.distillation.updates"] = 1
    elif settings["reward"] == "true success":
        successes = {row.tobytes() for demo in demos for row in demo.obs["state"][-SUCCEEDED_STEPS:]}
        env, settings["reward"] = (
            partial(NotingSuccess, env_id, successes),
            partial(TrueSuccess, successes=successes),
        )
    if suite.spec:
        settings["spec"] = saved.with_suffix(".yaml")
        settings["spec"].write_text(suite.spec)
    hide_progress_bars()
    torch.set_num_threads(1)
    started = time.process_time()
    with contextlib.redirect_stdout(io.StringIO()):
        trained = pipeline.train_irl(env, demos=path, seed=seed, **settings)
    result = {
        "steps": trained.env_steps,
        "seconds": time.process_time() - started,
        "decisions": trained.decisions,
    }
    spaces = trained.record.spaces
    players = {"IRL": TrainedPolicy(trained.policy.net, spaces)}
    if suite.clones:
        players["cloning"] = TrainedPolicy(trained.start["cloning"].net, spaces)
        players["textbook"] = TextbookClone(demos, make(Task("gym", env_id), 1).record.spaces, seed)
    result |= {label: success(env_id, player, seed) for label, player in players.items()}
    saved.write_text(json.dumps(result))
    return result


def table(name: str, results: dict[tuple[str, int], dict]) -> str:
    """Each cell has a figure for each seed."""
    columns = [
        column for column in ("textbook", "cloning", "IRL", "steps") if column in next(iter(results.values()))
    ]
    lines = [f"| {name} | {' | '.join(columns)} |", "|---" * (len(columns) + 1) + "|"]
    for task in dict.fromkeys(task for task, _ in results):
        runs = [result for (each, _), result in results.items() if each == task]
        cells = (" / ".join(f"{run[column]:,.0f}" for run in runs) for column in columns)
        lines.append(f"| {task} | {' | '.join(cells)} |")
    means = {column: fmean(run[column] for run in results.values()) for column in columns}
    cells = (f"**{mean:,.{0 if column == 'steps' else 1}f}**" for column, mean in means.items())
    return "\n".join([*lines, f"| mean | {' | '.join(cells)} |"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--out", type=Path, default=Path("outputs/benchmarks/outside"))
    parser.add_argument("--shared", type=Path, default=Path("../shared"), help="holds suites/ and faults/")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--only", nargs="+", choices=SUITES, default=list(SUITES))
    parser.add_argument("--seeds", type=int, nargs="+")
    options = parser.parse_args()
    sys.path += [str(options.shared / folder) for folder in ("suites", "faults")]
    os.environ["LOKY_MAX_CPU_COUNT"] = "1"  # Each run keeps to one process.
    with ProcessPoolExecutor(options.jobs) as pool:
        running = {
            name: {
                (task, seed): pool.submit(measure, options.out, name, task, seed)
                for seed in options.seeds or range(SUITES[name].seeds)
                for task in SUITES[name].tasks
            }
            for name in options.only
        }
        for name, futures in running.items():
            print(f"\n{table(name, {key: future.result() for key, future in futures.items()})}", flush=True)


if __name__ == "__main__":
    main()
