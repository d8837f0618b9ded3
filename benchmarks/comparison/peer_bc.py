"""imitation's behavioural cloning. Runs in imitation's environment."""

from collections.abc import Callable, Iterator
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import torch
from imitation.algorithms.bc import BC
from imitation.data.types import Transitions
from imitation.util import logger
from stable_baselines3.common.policies import ActorCriticPolicy

from pipeline.common.arrays import Array

from .demos import Demos
from .job import Job
from .peer_setup import ENDLESS, prepare_torch
from .vec_env import spaces
from .watchers import Act, Watcher, serve


class Batches:
    """Random batches cut straight from arrays. imitation accepts these, and its own loader is slower."""

    def __init__(self, demos: Demos, rows: Array, size: int, seed: int) -> None:
        self._columns, self._rows, self._size = demos.columns, rows, size
        self._rng = np.random.default_rng(seed)

    def __iter__(self) -> Iterator[dict[str, Array]]:
        while True:
            rows = self._rng.choice(self._rows, self._size, replace=False)
            yield {name: column[rows] for name, column in self._columns.items()}


def silent_logger(job: Job) -> logger.HierarchicalLogger:
    return logger.configure(Path(job.demos).with_name("imitation-logs"), format_strs=[])


def policy_shape(settings: dict[str, Any], value_layers: list[int]) -> dict[str, Any]:
    return {
        "net_arch": {"pi": settings["layers"], "vf": value_layers},
        "activation_fn": getattr(torch.nn, settings["activation"]),
    }


def acting(policy: ActorCriticPolicy, demos: Demos) -> Callable[[], Act]:
    return lambda: lambda obs: policy.predict(demos.features(obs), deterministic=True)[0]


def cloner(job: Job, demos: Demos) -> BC:
    settings, (obs_space, action_space) = job.settings, spaces(demos)
    if settings["shortcuts"]:
        data = Batches(demos, demos.rows(), settings["bc_batch"], job.seed)
    else:
        data = Transitions(**demos.columns, infos=np.array([{} for _ in demos.rows()]))
    # Cloning computes the value head and never uses it, so it gets no hidden layers.
    shape = policy_shape(settings, [])
    return BC(
        observation_space=obs_space,
        action_space=action_space,
        rng=np.random.default_rng(job.seed),
        policy=ActorCriticPolicy(
            obs_space, action_space, lambda _: 0.0, log_std_init=settings["bc_log_std"], **shape
        ),
        demonstrations=data,
        batch_size=settings["bc_batch"],
        optimizer_kwargs={"lr": settings["bc_lr"], "fused": settings["shortcuts"]},
        ent_weight=settings["bc_entropy"],
        l2_weight=settings["bc_l2"],
        device="cpu",
        custom_logger=silent_logger(job),
    )


def fit(bc: BC, updates: int, after_update: Callable[[], None] | None = None) -> None:
    bc.train(n_batches=updates, on_batch_end=after_update, log_interval=ENDLESS, progress_bar=False)


def train(job: Job, watcher: Watcher) -> None:
    prepare_torch(job)
    demos = Demos(job.demos, job.settings["least_scale"])
    bc, updates = cloner(job, demos), count(1)
    policy = acting(bc.policy, demos)
    last = job.settings["bc_updates"]
    fit(bc, last, lambda: watcher.see(policy, updates=(done := next(updates)), now=done == last))


if __name__ == "__main__":
    serve(train)
