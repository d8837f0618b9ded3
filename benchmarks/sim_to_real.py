"""Policies that see cameras or cope with faults, from 20 operator demos, beside the default policy.

python benchmarks/sim_to_real.py --only plate faults      # and pour, dishes, so101, camera_faults, stress

Times are CPU seconds of the whole command, with its tests. They need --jobs 1.
"""

import resource
from dataclasses import replace
from functools import partial
from pathlib import Path

import key_presser
import numpy as np
from omegaconf import OmegaConf
from scene_scripts import SCRIPTS
from scenes import task_of
from suites import Runs, main, score

import pipeline
from pipeline.common.config import compose
from pipeline.common.settings import build
from pipeline.learners.policies import TrainedPolicy
from pipeline.training.evaluation import DEFAULT_EPISODES, play_unseen
from pipeline.training.stress import conditions

REAL = build(OmegaConf.to_container(compose(["randomize=real"]).randomize))


def timed(runs: Runs, name: str, *settings: str) -> dict:
    def measure() -> dict:
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        result = runs(name, *settings)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        return result | {"cpu_seconds": after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime}

    return runs.once(name, measure)


def demos_of(task: str, runs: Runs) -> str:
    if task != "so101":
        return runs.recorded(f"{task}-demos", f"task={task}")
    path = runs.path("so101-demos").with_suffix(".hdf5")
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        key_presser.record(task_of("cube_in_bowl"), path, 20, runs.seed, SCRIPTS["cube_in_bowl"])
    return f"demos={path}"


def from_cameras(task: str, runs: Runs) -> dict[str, float]:
    result = timed(runs, task, "stage=irl", "task.cameras=true", demos_of(task, runs))
    return {
        f"{task}, cloning from the state": score(result["compared"]["cloning"]),
        f"{task}, teacher": score(result["compared"]["teacher"]),
        f"{task}, from cameras": score(result),
        f"{task}, CPU seconds": result["cpu_seconds"],
    }


def under(runs: Runs, name: str, path: Path, condition: str) -> dict:
    """One row of the stress test, and how the hand moves in the episodes that succeed."""

    def measure() -> dict:
        policy = pipeline.load_policy(path)
        task = replace(
            policy.record.task, faults=conditions(replace(policy.record.task, faults=REAL))[condition]
        )
        flags, accelerations, last_speeds = [], [], []
        for episode in play_unseen(
            task, TrainedPolicy(policy.net, policy.spaces), DEFAULT_EPISODES, runs.seed
        ):
            flags.append(episode.success)
            if episode.success:
                velocities = np.diff(episode.obs["hand_position"], axis=0) * policy.record.control_rate
                changes = np.diff(velocities, axis=0) * policy.record.control_rate
                accelerations.append(np.linalg.norm(changes, axis=1).mean())
                last_speeds.append(np.linalg.norm(velocities[-10:], axis=1).mean())
        return {
            "success_rate": np.mean(flags),
            "acceleration": float(np.mean(accelerations or 0)),
            "last_speed": float(np.mean(last_speeds or 0)),
        }

    return runs.once(f"{name}-{condition.replace(' ', '_')}", measure)


def randomised(runs: Runs, name: str, *settings: str) -> dict:
    """Taught by the teacher of the plate suite."""
    from_cameras("plate", runs)
    teacher = f"policy={runs.path('plate') / 'teacher.pt'}"
    return timed(runs, name, "stage=distill", teacher, "randomize=real", "report.enabled=false", *settings)


def faults(runs: Runs) -> dict[str, float]:
    result = randomised(runs, "faults", "task.cameras=false")
    rows = {}
    for label, path, with_all in (
        ("default", runs.path("plate") / "teacher.pt", result["compared"]["teacher"]),
        ("randomised", runs.path("faults"), result),
    ):
        clean, late = (under(runs, label, path, each) for each in ("no faults", "delay 200 ms"))
        rows |= {
            f"{label}, no faults": score(clean),
            f"{label}, delay 200 ms": score(late),
            f"{label}, all together": score(with_all),
            f"{label}, mean acceleration in m/s^2": clean["acceleration"],
            f"{label}, speed in the last second in mm/s": 1000 * clean["last_speed"],
        }
    return rows | {"CPU seconds": result["cpu_seconds"]}


def camera_faults(runs: Runs) -> dict[str, float]:
    result = randomised(runs, "camera_faults")
    rows = {
        f"{label}, {condition}": score(under(runs, f"{label}_camera", runs.path(run), condition))
        for label, run in (("randomised", "camera_faults"), ("default", "plate"))
        for condition in ("cameras moved", "light and colours")
    }
    return rows | {"randomised, all together": score(result), "CPU seconds": result["cpu_seconds"]}


def stress(runs: Runs) -> dict[str, float]:
    randomised(runs, "faults", "task.cameras=false")
    rows = {}
    for label, path in (("default", runs.path("plate") / "teacher.pt"), ("randomised", runs.path("faults"))):
        table = runs(f"stress-{label}", "stage=eval", "stress=true", f"policy={path}")["stress"]
        rows |= {f"{label}, {condition}": score(result) for condition, result in table.items()}
    return rows


if __name__ == "__main__":
    seeds = {"plate": 3, "pour": 3, "dishes": 1, "so101": 1}
    suites = {task: (partial(from_cameras, task), count) for task, count in seeds.items()}
    main(
        __doc__,
        "sim_to_real",
        suites | {"faults": (faults, 3), "camera_faults": (camera_faults, 1), "stress": (stress, 1)},
    )
