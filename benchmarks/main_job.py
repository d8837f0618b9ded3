"""Success of cloning and IRL, through the command line, with default settings.

    python benchmarks/main_job.py                 # the main table of docs/benchmarks.md
    python benchmarks/main_job.py --suite keyboard --jobs 2

Each run is saved under --out as it ends, and a second call does only what is missing.
Times are meaningful only with --jobs 1 on an idle machine.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from statistics import fmean

import key_presser

from pipeline.common.cores import available_cores
from pipeline.data.task import Task

TASKS = {"plate": "PlatePlace-v0", "pour": "Pour-v0"}


@dataclass(frozen=True)
class Suite:
    tasks: tuple[str, ...]
    demonstrator: str
    seeds: int
    rewards: tuple[str, ...]
    settings: tuple[str, ...] = ()


SUITES = {
    "operator": Suite(("plate", "pour"), "operator", 5, ("progress", "constant")),
    "keyboard": Suite(("plate", "pour"), "key-presser", 3, ("progress", "constant")),
    "pendulum": Suite(
        ("gym",), "imitation", 3, ("progress",), ("task.id=Pendulum-v1", "max_demos=4", "episodes=1000")
    ),
}


def pipeline(folder: Path, *settings: str, program: tuple[str, ...] = ()) -> dict:
    """The run's result with its time and peak memory, from an earlier call if that one finished."""
    saved = folder / "benchmark.json"
    if not saved.exists():
        shutil.rmtree(folder, ignore_errors=True)
        started = time.perf_counter()
        command = [sys.executable, *(program or ("-m", "pipeline")), f"out={folder}", *settings]
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            raise SystemExit(f"failed: {command}")
        megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
        cost = {"seconds": time.perf_counter() - started, "megabytes": megabytes}
        saved.write_text(json.dumps(json.loads((folder / "result.json").read_text()) | cost))
    return json.loads(saved.read_text())


def no_report(settings: tuple[str, ...]) -> list[str]:
    """Only the stages that train write a report, and the others refuse the setting."""
    return ["report.enabled=false"] if {"stage=bc", "stage=irl", "stage=rl"} & set(settings) else []


def demos_for(options: argparse.Namespace, demonstrator: str, task: str, seed: int) -> Path:
    path = options.out / f"{demonstrator}-{task}-{seed}.hdf5"
    if demonstrator == "key-presser":
        if not path.exists():
            key_presser.record(Task(task, TASKS[task]), path, 20, seed)
    elif demonstrator == "imitation":
        source = f"source={options.pendulum_npz}"
        pipeline(
            path.with_suffix(""), "stage=import", "task=gym", "task.id=Pendulum-v1", source, f"demos={path}"
        )
    else:
        pipeline(path.with_suffix(""), "stage=record", f"task={task}", f"seed={seed}", f"demos={path}")
    return path


def share_cores(jobs: int) -> None:
    """Give the physics of each of this many runs its share of the cores."""
    os.environ["LOKY_MAX_CPU_COUNT"] = str(max(available_cores() // jobs, 1))


def table_head(seeds: range) -> str:
    return f"| | {' | '.join(f'seed {seed}' for seed in seeds)} | mean |\n|{'---|' * (len(seeds) + 2)}"


def table_row(label: str, results: list[dict]) -> str:
    figures = [
        100 * result["success_rate"] if "success_rate" in result else result["mean_return"]
        for result in results
    ]
    return f"| {label} | {' | '.join(f'{figure:.1f}' for figure in figures)} | **{fmean(figures):.1f}** |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--suite", choices=SUITES, default="operator")
    parser.add_argument("--out", type=Path, default=Path("outputs/benchmarks"))
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--seeds", type=int, help="how many")
    parser.add_argument("--tasks", nargs="+", help="only these of the suite's tasks")
    parser.add_argument("--rewards", nargs="+", help="only these of the suite's rewards")
    parser.add_argument("--pendulum-npz", default="../shared/data/imitation/pendulum_0_final.npz")
    parser.add_argument("settings", nargs="*", help="for every run, such as report.enabled=false")
    options = parser.parse_args()
    share_cores(options.jobs)
    suite = SUITES[options.suite]
    tasks, rewards = options.tasks or suite.tasks, options.rewards or suite.rewards
    seeds = range(options.seeds or suite.seeds)
    demos = {key: demos_for(options, suite.demonstrator, *key) for key in product(tasks, seeds)}

    def train(key: tuple[str, str, int]) -> dict:
        task, reward, seed = key
        folder = options.out / options.suite / f"{task}-{reward}-{seed}"
        choices = f"task={task}", f"reward={reward}", f"seed={seed}", f"demos={demos[task, seed]}"
        return pipeline(folder, "stage=irl", *choices, *options.settings, *suite.settings)

    keys = list(product(tasks, rewards, seeds))
    with ThreadPoolExecutor(options.jobs) as pool:
        results = dict(zip(keys, pool.map(train, keys), strict=True))

    print(table_head(seeds))
    for task in tasks:
        runs = {reward: [results[task, reward, seed] for seed in seeds] for reward in rewards}
        print(table_row(f"{task}, cloning", [run["compared"]["cloning"] for run in runs[rewards[0]]]))
        for reward in rewards:
            print(table_row(f"{task}, IRL with `reward={reward}`", runs[reward]))
    for key, run in results.items():
        print(
            *key,
            f"{run['env_steps']} steps, {run['seconds']:.0f} s, {run['megabytes']:.0f} MB",
            run["failures"],
        )


if __name__ == "__main__":
    main()
