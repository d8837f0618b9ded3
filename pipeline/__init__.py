"""Teach a robot by showing it: cloning and adversarial inverse RL from a few demonstrations."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:  # Importing the package must not cost the time that torch takes.
    from pipeline.nets.frozen import FrozenPolicy, FrozenReward


def load_policy(path: str | PathLike[str]) -> "FrozenPolicy":
    """A callable from an environment's observation to its action. Call `reset()` between episodes."""
    from pipeline.nets.frozen import FrozenPolicy
    from pipeline.training.checkpoints import read_policy

    actor, record = read_policy(Path(path).expanduser())
    return FrozenPolicy(actor, record.spaces)


def load_reward(path: str | PathLike[str]) -> "FrozenReward":
    """A callable that scores an observation, or a batch of them, between 0 and 1."""
    from pipeline.nets.frozen import FrozenReward
    from pipeline.training.checkpoints import read_reward

    net, record = read_reward(Path(path).expanduser())
    return FrozenReward(net, record.spaces)


def save_demos(
    path: str | PathLike[str],
    observations: Sequence[Any],
    actions: Sequence[Any],
    rewards: Sequence[Any] | None = None,
    success: Sequence[bool | None] | None = None,
    terminated: Sequence[bool] | None = None,
    *,
    seeds: Sequence[int | None] | None = None,
    states: Sequence[Any] | None = None,
    task: Any = None,
) -> None:
    """Write a new demo file. Each argument but `task` has one entry for each episode.

    An episode of T actions has T + 1 observations, or T: an array, or a dict of arrays. `task` is a
    Gymnasium id, a name such as "plate", or a function that makes an environment. With it and the `seeds`
    given to `reset`, or the simulator's `states` before each action, the file can be replayed.
    """
    from pipeline.data.formats import arrays
    from pipeline.training.demo_input import save_source

    source = arrays.read(
        observations,
        actions,
        rewards=rewards,
        success=success,
        terminated=terminated,
        seeds=seeds,
        states=states,
    )
    save_source(Path(path).expanduser(), source, task)
