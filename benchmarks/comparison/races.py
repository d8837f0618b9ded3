"""Time from demos to the goal, for ours and then for each peer."""

from dataclasses import replace
from itertools import product
from typing import TypeAlias

from .bench import Bench
from .job import Result
from .settings import tuned

METHODS = {"ours": "this tool", "bc": "BC", "gail": "GAIL", "airl": "AIRL"}
_ON_METAWORLD, _METAWORLD_CAP = "gail", 10
Races: TypeAlias = dict[str, dict[str, list[Result]]]
"""By task and then by method, one result for each seed."""


def races(bench: Bench, cap: float, episodes: int) -> Races:
    results: Races = {task: {method: [] for method in METHODS} for task in bench.tasks}
    torch = {"bc": _fastest_torch(bench, "bc")} | dict.fromkeys(
        ("gail", "airl"), _fastest_torch(bench, "gail")
    )
    for task, seed in product(bench.tasks, bench.seeds):
        ours = bench.run("race", bench.job("ours", task, seed, episodes=episodes))
        results[task]["ours"].append(ours)
        limit = cap * ours["snapshots"][-1]["seconds"]
        for method, choice in torch.items():
            job = bench.job(method, task, seed, settings=tuned(method, task), cap=limit, episodes=episodes)
            results[task][method].append(bench.run("race", replace(job, **choice)))
    return results


def metaworld_races(bench: Bench) -> Races:
    """Each on one core. GAIL starts from a clone by its own library."""
    results: Races = {}
    for task, seed in product(bench.tasks, bench.seeds):
        ours = bench.run("race", bench.job("ours", task, seed, episodes=100, one_core=True))
        limit = _METAWORLD_CAP * ours["snapshots"][-1]["seconds"]
        details = {
            "settings": tuned(_ON_METAWORLD, task),
            "cap": limit,
            "episodes": 100,
            "one_core": True,
        }
        theirs = bench.run("race", bench.job(_ON_METAWORLD, task, seed, **details))
        for method, result in (("ours", ours), (_ON_METAWORLD, theirs)):
            results.setdefault(task, {}).setdefault(method, []).append(result)
    return results


def _fastest_torch(bench: Bench, method: str) -> dict[str, int | bool]:
    task = bench.tasks[0]
    job = bench.job(method, task, bench.seeds[0], settings=tuned(method, task))
    if method == "bc":
        return bench.fastest_torch(method, replace(job, counted="updates", warm_up=50, measured=500))
    uncloned = job.settings | {"bc_updates": 0}
    return bench.fastest_torch(
        method, replace(job, settings=uncloned, counted="env_steps", warm_up=1, measured=5000)
    )
