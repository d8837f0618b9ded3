"""Teach a robot by showing it: cloning and adversarial inverse RL from a few demonstrations."""

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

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
