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
) -> None:
    """Write a new demo file that names no task. Each argument has one entry for each episode.

    An episode of T actions has T + 1 observations, or T: an array, or a dict of arrays.
    """
    from pipeline.data.conversion import Conversion
    from pipeline.data.formats.source import Source, imported
    from pipeline.data.hdf5 import write_demos

    file, unknown = Path(path).expanduser(), [None] * len(actions)
    if file.exists():
        raise FileExistsError(f"{file} exists already")
    optional = (unknown if column is None else column for column in (rewards, success, terminated))
    episodes = [
        imported(*arrays, success=None if label is None else bool(label), terminated=bool(ended))
        for *arrays, label, ended in zip(observations, actions, *optional, strict=True)
    ]
    conversion = Conversion(
        Source("arrays", episodes), file, None, list(episodes[0].obs) if episodes else None
    )
    write_demos(file, conversion.record, conversion.episodes)
