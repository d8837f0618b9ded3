"""This tool beside imitation and Stable-Baselines3, on the same tasks, demos, seeds and cores.

    python benchmarks/peers.py --only install   # needs the package index
    python benchmarks/peers.py                  # rewrites its part of docs/benchmarks.md
    python benchmarks/peers.py --only metaworld --seeds 0   # needs what outside_tasks.py needs

Each run is saved under --out as it ends, and a second call does only what is missing.
Times are meaningful only on an idle machine. docs/peers.md describes the method.
"""

import argparse
from pathlib import Path

from comparison import install, page, plot, tables
from comparison.bench import Bench
from comparison.races import metaworld_races, races
from comparison.throughput import cloning_rates, training_rates
from main_job import TASKS
from outside_tasks import TUNING, named

DOCS = Path(__file__).resolve().parent.parent / "docs"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--out", type=Path, default=Path("outputs/peers"))
    parser.add_argument("--page", type=Path, default=DOCS / "benchmarks.md", help="the plot goes beside it")
    parser.add_argument(
        "--only", choices=("install", "races", "throughput", "metaworld"), help="and leave the page alone"
    )
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=list(TASKS))
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--cap", type=float, default=15, help="a peer's time, as a multiple of ours")
    parser.add_argument("--episodes", type=int, choices=(10, 50, 100, 200), default=200)
    parser.add_argument("--steps", type=int, default=8000, help="over which throughput is measured")
    options = parser.parse_args()
    if not options.only:
        page.around_markers(options.page)  # Fail now, and not after the runs.
    if options.only == "metaworld":
        bench = Bench(options.out, list(named("short", TUNING[:5])), options.seeds)
        print(tables.races(metaworld_races(bench)))
        return
    for peer in install.PINS:
        install.interpreter(options.out, peer)
    if options.only == "install":
        return

    bench = Bench(options.out, options.tasks, options.seeds)
    picture, sections = options.page.with_name("time_to_success.png"), []
    if options.only != "throughput":
        results = races(bench, options.cap, options.episodes)
        sections += [tables.races(results), f"![Success against time]({picture.name})"]
    if options.only != "races":
        sections.append(
            tables.rates("Training, environment steps a second", training_rates(bench, options.steps))
        )
        sections.append(tables.rates("Cloning, updates a second", cloning_rates(bench)))
    text = "\n\n".join(sections)
    print(text)
    if not options.only:
        plot.draw(results, picture)
        page.write(options.page, text)


if __name__ == "__main__":
    main()
