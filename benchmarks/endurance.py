"""Runs that are killed, runs that are long, and every stage at ten times its size.

python benchmarks/endurance.py --only kills long_plate long_pour
python benchmarks/endurance.py --only sizes      # timed, so on an idle machine
"""

import csv
import random
import shutil
import subprocess
import sys
import time
from pathlib import Path

import torch
from suites import Runs, main, score

import pipeline
from pipeline.data.hdf5 import read_demos

KILLS = 20


def kills(runs: Runs) -> dict[str, float]:
    """The default run on the plate, killed at random moments: start-up, training and checkpoints alike."""
    unbroken = runs("plate", "stage=irl")

    def measure() -> dict:
        out, rng = runs.path("killed"), random.Random(runs.seed)
        shutil.rmtree(out, ignore_errors=True)
        first = "stage=irl", f"seed={runs.seed}", f"out={out}", "report.enabled=false"
        for count in range(KILLS + 1):
            settings = [f"resume={out}"] if (out / "config.yaml").exists() else first
            command = [
                sys.executable,
                "-m",
                "pipeline",
                *settings,
                f"checkpoint_seconds={20 * (count == KILLS)}",
            ]
            process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
            try:
                if process.wait(rng.uniform(2, 8) if count < KILLS else None):
                    raise SystemExit(f"failed: {command}")
                break
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()
        equal = all(
            torch.equal(*(_weights(folder / name) for folder in (out, runs.path("plate"))))
            for name in ("policy.pt", "reward.pt")
        )
        return {"kills": count, "the same weights as an unbroken run (1 is yes)": equal}

    return runs.once("killed", measure) | {"success": score(unbroken)}


def _weights(path: Path) -> torch.Tensor:
    return torch.cat([tensor.flatten() for tensor in torch.load(path, weights_only=True)["weights"].values()])


def long(runs: Runs, task: str) -> dict[str, float]:
    watched = (str(Path(__file__).with_name("watching_memory.py")),)
    usual = runs(task, "stage=irl", f"task={task}")
    longer = runs(f"{task}-long", "stage=irl", f"task={task}", "steps=600000", program=watched)
    with (runs.path(f"{task}-long") / "metrics.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["env_steps"]]
    memory = {
        f"{task}, peak MB by {steps:,} steps": max(
            float(row["megabytes"]) for row in rows if int(row["env_steps"]) <= steps
        )
        for steps in (300_000, 450_000, 600_000)
    }
    return {f"{task}, 60,000 steps": score(usual), f"{task}, 600,000 steps": score(longer)} | memory


def sizes(runs: Runs) -> dict[str, float]:
    rows = {}
    for scale in (1, 10):
        demos, name = f"demos={runs.path(f'size-record-{scale}')}.hdf5", runs.path(f"size-irl-{scale}")
        stages = {
            "record": [demos, f"episodes={20 * scale}"],
            "inspect": [demos],
            "replay": [demos, "viewer=none"],
            "export": [demos],
            "import": [f"source={runs.path(f'size-export-{scale}')}/demos-v0", f"demos={name}-imported.hdf5"],
            "bc": [demos, "episodes=20"],
            "irl": [demos, "episodes=20", f"steps={6000 * scale}"],
            "eval": [f"policy={name}/policy.pt", f"episodes={200 * scale}"],
            "rl": [
                "task=gym",
                "task.id=CartPole-v1",
                "learner=ppo",
                f"steps={100_000 * scale}",
                "episodes=20",
            ],
            "plan": ["task=grid", f"task.kwargs.size={9 if scale == 1 else 27}"],
        }
        for stage, settings in stages.items():
            result = runs(f"size-{stage}-{scale}", f"stage={stage}", *settings)
            rows |= {f"{stage} x{scale}, s": result["seconds"], f"{stage} x{scale}, MB": result["megabytes"]}
        rows |= runs.once(f"size-python-{scale}", lambda: _from_python(demos, name, scale))  # noqa: B023
    return dict(sorted(rows.items()))


def _from_python(demos: str, run: Path, scale: int) -> dict:
    def timed(name: str, work: object) -> object:
        started = time.perf_counter()
        result = work()
        seconds[f"Python, {name} x{scale}, ms"] = 1000 * (time.perf_counter() - started)
        return result

    seconds: dict = {}
    episodes = timed("read_demos", lambda: read_demos(Path(demos.removeprefix("demos="))).episodes)
    obs, actions = [each.obs for each in episodes], [each.actions for each in episodes]
    (saved := run.with_suffix(".hdf5")).unlink(missing_ok=True)
    timed("save_demos", lambda: pipeline.save_demos(saved, obs, actions))
    for name, load in (("policy", pipeline.load_policy), ("reward", pipeline.load_reward)):
        timed(f"a loaded {name}", lambda net=load(run / f"{name}.pt"): list(map(net, obs)))  # noqa: B008
    return seconds


if __name__ == "__main__":
    suites = {
        "kills": kills,
        "long_plate": lambda runs: long(runs, "plate"),
        "long_pour": lambda runs: long(runs, "pour"),
        "sizes": sizes,
    }
    main(__doc__, "endurance", {name: (suite, 1) for name, suite in suites.items()})
