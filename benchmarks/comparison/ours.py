"""Our own `stage=irl`, watched from inside. No other file here knows how it trains."""

import sys
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from omegaconf import OmegaConf

from .job import Job
from .watchers import Act, Finished, Watcher, serve

_ENVS = 16  # As many as training steps together, which is not a setting.


def sizes() -> dict[str, Any]:
    """Our defaults, for the peers to match."""
    conf = Path(__file__).resolve().parents[2] / "conf"
    cloning, learner, training = (
        OmegaConf.load(conf / f"{name}.yaml")
        for name in ("cloning/default", "learner/ddpg", "training/default")
    )
    return {
        "actor_layers": [cloning.hidden] * 2,
        "critic_layers": [learner.hidden] * 2,
        "critics": learner.critics,
        "actor_delay": learner.actor_delay,
        "batch": training.batch_size,
        "updates_per_step": training.updates_per_step,
        "envs": _ENVS,
        "cloning_batch": cloning.batch_size,
        "cloning_updates": cloning.updates,
        # Until then the actor is not updated, and training is faster than it will be.
        "warm_up_steps": round(training.round_steps + learner.warmup_updates / training.updates_per_step),
    }


def train(job: Job, watcher: Watcher) -> None:
    from pipeline.cli import main as command_line
    from pipeline.learners.bc import Cloning
    from pipeline.learners.policies import TrainedPolicy
    from pipeline.training import irl
    from pipeline.training.off_policy import OffPolicyLoop

    real_load, real_update, real_train = irl.open_demos, Cloning.update, OffPolicyLoop.run
    opened, updates = [], count(1)

    def watched_update(cloning: Any, progress: float) -> float:
        loss = real_update(cloning, progress)
        watcher.see(lambda: TrainedPolicy(cloning._actor, opened[0].probe.record.spaces).act, next(updates))
        return loss

    def noted_demos(*arguments: Any) -> Any:
        opened.append(real_load(*arguments))
        return opened[0]

    def watched_train(loop: Any) -> Iterator[dict[str, float]]:
        def policy() -> Act:
            return TrainedPolicy(loop.learner.result, opened[0].record.spaces).act

        watcher.see(policy, now=True)
        for row in real_train(loop):
            yield row
            watcher.see(policy, env_steps=loop.used, now=True)
        raise Finished  # The stage's own evaluation is not needed.

    irl.open_demos, Cloning.update, OffPolicyLoop.run = noted_demos, watched_update, watched_train
    with TemporaryDirectory() as out:
        task = {"task": "gym", "task.id": f"metaworld_tasks:{job.task}-v0"} if job.is_metaworld else {}
        choices = {"task": job.task, "seed": job.seed, "demos": job.demos, "out": out, "device": "cpu"} | task
        sys.argv[1:] = ["stage=irl", *(f"{name}={value}" for name, value in (choices | job.settings).items())]
        command_line.main()


if __name__ == "__main__":
    serve(train)
