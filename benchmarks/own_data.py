"""The gymnasium-robotics presets, cloning's spread over seeds, cameras, and the options of cloning.

python benchmarks/own_data.py --jobs 2 --only fetch door options
python benchmarks/own_data.py --only cameras      # timed, so on an idle machine
"""

import argparse

from main_job import demos_for
from suites import Runs, beside_cloning, main, score

DOOR = "d4rl-door-human/door-v0_demos_clipped.hdf5"
OPTIONS = "cloning.history=1", "cloning.history=3", "cloning.chunk=4", "cloning.modes=4"


def fetch(runs: Runs) -> dict[str, float]:
    rows = {}
    for task in ("fetch_pick", "fetch_push"):
        demos = runs.recorded(f"{task}-demos", f"task={task}")
        rows |= beside_cloning(task, runs(task, "stage=irl", f"task={task}", demos))
    return rows


def plate_clones(runs: Runs) -> dict[str, float]:
    """From the shipped demos, so that only the seed differs."""
    return {"plate, cloning": score(runs("plate-clone", "stage=bc", "episodes=100"))}


def door(runs: Runs) -> dict[str, float]:
    return beside_cloning("door", runs("door", "stage=irl", "task=door", f"demos={runs.shared / DOOR}"))


def cameras(runs: Runs) -> dict[str, float]:
    demos = runs.recorded("camera-demos", "task.cameras=true", "episodes=50")
    result = runs("cameras", "stage=irl", demos, "distill.enabled=false")
    return beside_cloning("plate from images alone", result) | {"minutes": result["seconds"] / 60}


def options(runs: Runs) -> dict[str, float]:
    keyed = demos_for(argparse.Namespace(out=runs.out.parent), "key-presser", "plate", runs.seed)
    data = {"door": runs.shared / DOOR, "plate": keyed}
    return {
        f"{task}, `{option}`": score(
            runs(
                f"{task}-{option.replace('=', '-')}",
                "stage=bc",
                f"task={task}",
                f"demos={path}",
                option,
                "episodes=50",
            )
        )
        for task, path in data.items()
        for option in OPTIONS
    }


if __name__ == "__main__":
    main(
        __doc__,
        "own_data",
        {
            "fetch": (fetch, 3),
            "plate_clones": (plate_clones, 10),
            "door": (door, 3),
            "cameras": (cameras, 1),
            "options": (options, 3),
        },
    )
