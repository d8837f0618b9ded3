"""Teach a robot by showing it: cloning and adversarial inverse RL from a few demonstrations."""

from collections.abc import Callable, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:  # Importing the package must not cost the time that torch takes.
    from torch import nn

    from pipeline.data.hdf5 import DemoFile
    from pipeline.envs.registry import Env
    from pipeline.training.evaluation import Evaluation
    from pipeline.training.learned import LearnedPolicy, LearnedReward
    from pipeline.training.results import Trained


def train_bc(
    env: "str | Callable[..., Env] | None",
    demos: "str | PathLike[str] | DemoFile | None" = None,
    **settings: Any,
) -> "Trained":
    """Clone the demos. With `env=None` there is no simulator. Otherwise as `train_irl`."""
    from pipeline.api.calls import train

    return train("bc", env, {"demos": demos, **settings})


def train_irl(
    env: "str | Callable[..., Env]", demos: "str | PathLike[str] | DemoFile | None" = None, **settings: Any
) -> "Trained":
    """Clone the demos, then improve the clone on a learned reward. The result has `.policy` and `.reward`.

    `env` is a Gymnasium id, or a function that makes an environment. Settings are the command line's, as in
    `seed=1, steps=20_000, learner="sac", cloning={"hidden": 256}`. Files are written only with `out=`.
    """
    from pipeline.api.calls import train

    return train("irl", env, {"demos": demos, **settings})


def train_rl(env: "str | Callable[..., Env]", **settings: Any) -> "Trained":
    """Train on the task's own reward, or with `reward=` on a learned one. Otherwise as `train_irl`."""
    from pipeline.api.calls import train

    return train("rl", env, settings)


def distill(
    policy: "str | PathLike[str] | LearnedPolicy", env: "str | Callable[..., Env]", **settings: Any
) -> "Trained":
    """Let a policy of the true state teach one that sees cameras. Otherwise as `train_irl`."""
    from pipeline.api.calls import train

    return train("distill", env, {"policy": policy, **settings})


def evaluate(
    policy: "str | PathLike[str] | Callable[..., Any]", env: "str | Callable[..., Env]", **settings: Any
) -> "Evaluation":
    """Play `episodes=` from starts that no training has seen. The result has `.success_rate`.

    `policy` is a trained one, the path of one, or any function from an observation to an action.
    """
    from pipeline.api import calls

    return calls.evaluate(env, {"policy": policy, **settings})


def load_policy(
    path: str | PathLike[str], network: "Callable[..., nn.Module] | None" = None
) -> "LearnedPolicy":
    """A callable from an environment's observation to its action. Call `reset()` between episodes.

    A policy that was trained with your own network needs that class again, as a file never names code to run.
    """
    from pipeline.training.checkpoints import read_policy
    from pipeline.training.learned import LearnedPolicy

    return LearnedPolicy(*read_policy(Path(path).expanduser(), network))


def load_reward(
    path: str | PathLike[str], network: "Callable[..., nn.Module] | None" = None
) -> "LearnedReward":
    """A callable that scores an observation, or a batch of them, between 0 and 1."""
    from pipeline.training.checkpoints import read_reward
    from pipeline.training.learned import LearnedReward

    return LearnedReward(*read_reward(Path(path).expanduser(), network))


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
