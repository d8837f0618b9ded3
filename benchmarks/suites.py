"""A command line for scripts that fill tables, with a row for each figure and a column for each seed."""

import argparse
import json
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from main_job import no_report, pipeline, share_cores, table_head


@dataclass(frozen=True)
class Runs:
    """Of one seed. Each is saved as it ends, and is not repeated."""

    out: Path
    shared: Path
    seed: int

    def path(self, name: str) -> Path:
        return self.out / f"{name}-{self.seed}"

    def __call__(self, name: str, *settings: str, program: tuple[str, ...] = ()) -> dict:
        return pipeline(
            self.path(name), *settings, f"seed={self.seed}", *no_report(settings), program=program
        )

    def recorded(self, name: str, *settings: str) -> str:
        demos = f"demos={self.path(name)}.hdf5"
        self(name, "stage=record", demos, *settings)
        return demos

    def once(self, name: str, measure: Callable[[], dict]) -> dict:
        saved = self.path(name).with_suffix(".json")
        if not saved.exists():
            saved.parent.mkdir(parents=True, exist_ok=True)
            saved.write_text(json.dumps(measure()))
        return json.loads(saved.read_text())


def score(result: dict) -> float:
    """Success in percent, or else the mean return."""
    return 100 * result["success_rate"] if "success_rate" in result else result["mean_return"]


def beside_cloning(label: str, result: dict) -> dict[str, float]:
    return {f"{label}, cloning": score(result["compared"]["cloning"]), f"{label}, IRL": score(result)}


def main(
    description: str, folder: str, suites: dict[str, tuple[Callable[[Runs], dict[str, float]], int]]
) -> None:
    """Each suite comes with its usual number of seeds."""
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--out", type=Path, default=Path("outputs/benchmarks"))
    parser.add_argument("--shared", type=Path, default=Path("../shared/data"), help="the public demo files")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--only", nargs="+", choices=suites, default=list(suites))
    parser.add_argument("--seeds", type=int, nargs="+")
    options = parser.parse_args()
    share_cores(options.jobs)
    for name in options.only:
        measure, count = suites[name]
        seeds = options.seeds or range(count)
        with ThreadPoolExecutor(options.jobs) as pool:
            columns = list(
                pool.map(measure, (Runs(options.out / folder, options.shared, seed) for seed in seeds))
            )
        print(f"\n{table_head(seeds)}")
        for label in columns[0]:
            figures = [column[label] for column in columns]
            digits = 3 if max(map(abs, figures)) < 1 else 1
            cells = " | ".join(f"{figure:,.{digits}f}" for figure in figures)
            print(f"| {label} | {cells} | **{fmean(figures):,.{digits}f}** |", flush=True)
