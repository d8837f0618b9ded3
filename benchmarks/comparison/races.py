"""Time from demos to the goal, for ours and then for each peer."""

from dataclasses import replace
from itertools import product
from typing import Any, TypeAlias

from .bench import Bench
from .job import Result
from .settings import tuned

METHODS = {"ours": "this tool", "bc": "BC", "gail": "GAIL", "airl": "AIRL"}
Races: TypeAlias = dict[str, dict[str, list[Result]]]
"""By task and then by method, one result for each seed."""


def races(bench: Bench, cap: float, episodes: int) -> Races:
    torch = {"bc": _fastest_torch(bench, "bc")} | dict.fromkeys(
        ("gail", "airl"), _fastest_torch(bench, "gail")
    )
    return _against(torch, bench, cap, episodes=episodes)


def metaworld_races(bench: Bench) -> Races:
    """Each on one core. GAIL starts from a clone by its own library."""
    return _against({"gail": {}}, bench, cap=10, episodes=100, one_core=True)


def _against(peers: dict[str, dict[str, int | bool]], bench: Bench, cap: float, **details: Any) -> Races:
    """Each peer comes with its choice of torch, and gets `cap` times our time."""
    results: Races = {task: {method: [] for method in ("ours", *peers)} for task in bench.tasks}
    for task, seed in product(bench.tasks, bench.seeds):
        ours = bench.run("race", bench.job("ours", task, seed, **details))
        results[task]["ours"].append(ours)
        limit = cap * ours["snapshots"][-1]["seconds"]
        for method, torch in peers.items():
            job = bench.job(method, task, seed, settings=tuned(method, task), cap=limit, **details, **torch)
            results[task][method].append(bench.run("race", job))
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
