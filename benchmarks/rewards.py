"""What a learned reward can do on its own, few and failed demos, and the published methods.

    python benchmarks/rewards.py --jobs 2           # the tables of docs/benchmarks.md
    python benchmarks/rewards.py --only reuse few

Each run is saved under --out as it ends, and a second call does only what is missing.
"""

import argparse
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import islice, product
from pathlib import Path
from statistics import fmean

from main_job import TASKS, demos_for, no_report, pipeline, share_cores, table_head, table_row

from pipeline.common.seeds import Purpose, episode_seeds
from pipeline.data.hdf5 import read_demos, write_demos
from pipeline.envs.rollout import play
from pipeline.envs.scripted import Scripted
from pipeline.envs.task import make

# Plate has a gripper to discover, and needs longer than the stages' defaults.
WITHOUT_DEMOS = {"plate": "steps=160000", "pour": "steps=100000"}
FROM_ONE_DEMO = {"plate": "steps=150000", "pour": "steps=60000"}
MORE_UPDATES = "training.updates_per_step=0.75"
_FAILED = 5


class Runs:
    """Of one task and seed."""

    def __init__(self, options: argparse.Namespace, task: str, seed: int) -> None:
        self._out, self.task, self._seed = options.out, task, seed
        self._demo_file = demos_for(options, "operator", task, seed)
        self._learned = self._out / "operator" / f"{task}-progress-{seed}"  # Shared with main_job.py.
        self.demos = f"demos={self._demo_file}"
        self.policy = f"policy={self._learned / 'policy.pt'}"

    def default(self) -> dict:
        return self._run(self._learned, "stage=irl", self.demos)

    def irl(self, name: str, *settings: str) -> dict:
        return self._run(self._folder(name), "stage=irl", *settings)

    def on_saved_reward(self, name: str, *settings: str, program: tuple[str, ...] = ()) -> dict:
        reward = "reward=frozen", f"reward.path={self._learned / 'reward.pt'}"
        return self._run(self._folder(name), *settings, *reward, program=program)

    def demos_with_failures(self) -> str:
        """The operator's own failed attempts take the place of five demos, and no episode has a label."""
        path = self._demo_file.with_stem(f"{self._demo_file.stem}-with-failures")
        if not path.exists():
            file = read_demos(self._demo_file)
            envs = make(file.record.task, 8)
            operator = Scripted("operator", 0.3, 0.6, 0.03).policy(envs, stops=True)
            attempts = play(envs, operator, episode_seeds(Purpose.RECORD, self._seed)[:1000])
            failed = islice((episode for episode in attempts if not episode.success), _FAILED)
            mixed = [*file.kept[_FAILED:], *failed]
            write_demos(path, file.record, [replace(each, success=None, outcome=None) for each in mixed])
        return f"demos={path}"

    def _folder(self, name: str) -> Path:
        return self._out / "rewards" / f"{self.task}-{name}-{self._seed}"

    def _run(self, folder: Path, *settings: str, program: tuple[str, ...] = ()) -> dict:
        common = f"task={self.task}", f"seed={self._seed}", *no_report(settings)
        return pipeline(folder, *settings, *common, program=program)


Rows = dict[str, dict]
"""Results by their label in a table."""


def reuse(runs: Runs) -> Rows:
    changed = "task.variant=true", "steps=50000"
    variant = runs.on_saved_reward("variant", "stage=rl", *changed, runs.demos, runs.policy)
    return {
        "a new policy, demos in replay": runs.on_saved_reward("replay", "stage=rl", runs.demos),
        "the same, with three times the updates": runs.on_saved_reward(
            "replay-more", "stage=rl", runs.demos, MORE_UPDATES
        )
        if runs.task == "plate"
        else None,
        "a new policy, no demos": runs.on_saved_reward("alone", "stage=rl", WITHOUT_DEMOS[runs.task]),
        "variant, the old policy untouched": variant["compared"]["given policy"],
        "variant, trained further": variant,
    }


def ranking(runs: Runs) -> Rows:
    return runs.on_saved_reward("ranking", "stage=eval", runs.policy)["ranking"]


def few(runs: Runs) -> Rows:
    results = {
        "5 demos": runs.irl("5-demos", runs.demos, "max_demos=5"),
        "1 demo": runs.irl("1-demo", runs.demos, "max_demos=1", FROM_ONE_DEMO[runs.task]),
        "15 demos and 5 failures": runs.irl("failures", runs.demos_with_failures()),
    }
    return {
        f"{label}, {name}": figures
        for label, result in results.items()
        for name, figures in (("cloning", result["compared"]["cloning"]), ("IRL", result))
    }


def methods(runs: Runs) -> Rows:
    return {
        "cloning": runs.default()["compared"]["cloning"],
        "the default reward": runs.default(),
        "GAIL": runs.irl("gail", runs.demos, "reward=gail"),
        "AIRL": runs.irl("airl", runs.demos, "reward=airl", "learner=sac"),
        "GCL": runs.irl("gcl", runs.demos, "reward=gcl", "learner=sac"),
    }


def by_hand(runs: Runs) -> Rows:
    if runs.task != "plate":
        return {}
    script = str(Path(__file__).with_name("hand_written.py"))
    labels = {"seated": "by hand: in the rack", "shaped": "by hand: with distance shaping"}
    return {
        label: runs.on_saved_reward(kind, "stage=rl", WITHOUT_DEMOS[runs.task], program=(script, kind))
        for kind, label in labels.items()
    } | {"learned": runs.on_saved_reward("alone", "stage=rl", WITHOUT_DEMOS[runs.task])}


def _cracks_row(label: str, results: list[dict]) -> str:
    shares = [{"success_rate": run["failures"].get("cracked", 0) / run["episodes"]} for run in results]
    return f"{table_row(f'{label}, success', results)}\n{table_row(f'{label}, cracked', shares)}"


def _auc_row(label: str, results: list[dict | None]) -> str:
    """A seed may have no failure of some kind."""
    cells = [f"{run['auc']:.3f} ({run['episodes']})" if run else "none" for run in results]
    return f"| {label} | {' | '.join(cells)} | **{fmean(run['auc'] for run in results if run):.3f}** |"


TABLES: dict[str, tuple[Callable[[Runs], Rows], Callable[[str, list], str]]] = {
    "reuse": (reuse, table_row),
    "ranking": (ranking, _auc_row),
    "few": (few, table_row),
    "methods": (methods, table_row),
    "by_hand": (by_hand, _cracks_row),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--out", type=Path, default=Path("outputs/benchmarks"))
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--only", nargs="+", choices=TABLES, default=list(TABLES))
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    seeds = range(options.seeds)
    share_cores(options.jobs)
    runs = {key: Runs(options, *key) for key in product(TASKS, seeds)}
    with ThreadPoolExecutor(options.jobs) as pool:
        list(pool.map(Runs.default, runs.values()))
        for name in options.only:
            measure, row = TABLES[name]
            results = dict(zip(runs, pool.map(measure, runs.values()), strict=True))
            print(f"\n{table_head(seeds)}")
            for task in TASKS:
                for label in dict.fromkeys(
                    label for seed in seeds for label, found in results[task, seed].items() if found
                ):
                    print(
                        row(f"{task}, {label}", [results[task, seed].get(label) for seed in seeds]),
                        flush=True,
                    )


if __name__ == "__main__":
    main()
