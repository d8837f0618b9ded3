"""Steps and updates a second, for ours and for peers of the same sizes."""

from dataclasses import replace
from typing import Any, TypeAlias

from .bench import Bench
from .job import Job, Result
from .ours import sizes
from .settings import starting_point

Rates: TypeAlias = dict[str, dict[str, list[Result]]]
"""By task and then by contender, ours first, one result for each seed."""

_PEER_WARM_UP = 300  # Steps or updates. TD3 begins to learn after 100 steps.
_PROBE_SHARE = 4


def training_rates(bench: Bench, steps: int) -> Rates:
    equal = sizes()
    ours = {"counted": "env_steps", "warm_up": equal["warm_up_steps"], "measured": steps}
    return _rates(bench, bench.tasks, ours, "td3", "Stable-Baselines3's TD3", equal)


def cloning_rates(bench: Bench) -> Rates:
    """On one task, since the task decides little more than the width of the first layer."""
    equal = sizes()
    measured = equal["cloning_updates"] - _PEER_WARM_UP
    ours = {"counted": "updates", "warm_up": _PEER_WARM_UP, "measured": measured}
    shape = {"layers": equal["actor_layers"], "activation": "ReLU", "bc_batch": equal["cloning_batch"]}
    settings = starting_point("bc") | shape | {"bc_updates": equal["cloning_updates"]}
    return _rates(bench, bench.tasks[:1], ours, "bc", "imitation's BC", settings)


def _rates(
    bench: Bench, tasks: list[str], ours: dict[str, Any], peer: str, name: str, settings: dict[str, Any]
) -> Rates:
    def peer_job(task: str, seed: int, shortcuts: bool, **details: Any) -> Job:
        job = bench.job(peer, task, seed, settings=settings | {"shortcuts": shortcuts}, **ours)
        return replace(job, warm_up=_PEER_WARM_UP, **details)

    purpose = ours["counted"]
    probe = peer_job(tasks[0], bench.seeds[0], True, measured=ours["measured"] // _PROBE_SHARE)
    fastest = bench.fastest_torch(purpose, probe)
    rates: Rates = {task: {} for task in tasks}
    for task in tasks:
        for seed in bench.seeds:  # Contenders take turns, so that a drift in the machine's speed hits all.
            contenders = {
                "this tool": (purpose, bench.job("ours", task, seed, **ours)),
                name: (purpose, peer_job(task, seed, False, torch_threads=fastest["torch_threads"])),
                f"{name}, with shortcuts": (f"{purpose}-shortcuts", peer_job(task, seed, True, **fastest)),
            }
            for label, (folder, job) in contenders.items():
                rates[task].setdefault(label, []).append(bench.run(folder, job))
    return rates
