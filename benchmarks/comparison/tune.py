"""Try one setting of a peer on the tuning seed, and add what it scored to tried.csv.

cd benchmarks && python -m comparison.tune gail plate 60 '{"ppo_lr": 3e-4}'
"""

import argparse
import csv
import json
from pathlib import Path
from typing import Any

from .bench import Bench
from .job import Result
from .settings import starting_point

_SEED = 100


def note(result: Result) -> dict[str, Any]:
    job, snapshots = result["job"], result["snapshots"]
    start, last = starting_point(job["method"]), snapshots[-1]
    row = {
        "method": job["method"],
        "task": job["task"],
        "arrived": result["arrived"],
        "best_success": round(max(snapshot["success"] for snapshot in snapshots), 3),
        "last_success": round(last["success"], 3),
        "cpu_seconds": round(last["seconds"], 1),
        "env_steps": last["env_steps"],
        "updates": last["updates"],
        "changes": " ".join(
            f"{name}={value}" for name, value in job["settings"].items() if value != start[name]
        ),
    }
    with Path(__file__).with_name("tried.csv").open("a", newline="") as file:
        writer = csv.DictWriter(file, row, lineterminator="\n")
        if not file.tell():
            writer.writeheader()
        writer.writerow(row)
    return row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("method", choices=("bc", "gail", "airl"))
    parser.add_argument("task")
    parser.add_argument("seconds", type=float, help="of processor time")
    parser.add_argument("changes", type=json.loads, help="to the starting point in settings.toml, as JSON")
    parser.add_argument("--out", type=Path, default=Path(__file__).resolve().parents[2] / "outputs/peers")
    options = parser.parse_args()
    start = starting_point(options.method)
    if unknown := options.changes.keys() - start.keys():
        parser.error(f"there is no setting {', '.join(unknown)}")
    bench = Bench(options.out, [options.task], [_SEED])
    details = {
        "settings": start | options.changes,
        "cap": options.seconds,
        "one_core": True,
        "tuning": True,
    }
    print(note(bench.run("tuning", bench.job(options.method, options.task, _SEED, **details))))


if __name__ == "__main__":
    main()
