"""The .npz files of Stable Baselines' `generate_expert_traj`."""

import numpy as np

from pipeline.common.arrays import Array
from pipeline.common.errors import InputError
from pipeline.data.files import UnusableArray
from pipeline.data.formats.inventory import Arrays
from pipeline.data.formats.source import Source, imported


def recognises(file: Arrays) -> bool:
    return all(name in file for name in ("obs", "actions", "episode_starts"))


def read(file: Arrays) -> Source:
    obs, actions = np.asarray(file.read("obs")), file.read("actions")
    if obs.dtype.kind == "U":
        raise InputError(
            f"{file.path} holds the names of image files in place of observations, and those are not opened: "
            "load them in Python, and write the episodes with pipeline.save_demos"
        )
    rewards = file.read("rewards").ravel() if "rewards" in file else np.zeros(len(actions))
    if not len(obs) == len(actions) == len(rewards):
        raise ValueError("its arrays disagree about the number of steps")
    try:
        starts = file.read("episode_starts").ravel()
    except UnusableArray as error:  # A VecEnv's flags are arrays among booleans, which NumPy pickled.
        file.leave_out("episode_starts", "it is pickled")
        splits = _splits_by_return(obs, rewards, file.read("episode_returns").ravel())
        if splits is None:
            raise InputError(f"{error}, and episode_returns does not settle where episodes end") from None
        file.inventory.note("episodes end where the rewards add up to episode_returns")
    else:
        if len(starts) != len(actions):
            raise ValueError("its arrays disagree about the number of steps")
        splits = (np.flatnonzero(starts[1:]) + 1).tolist()
    return Source(
        "Stable Baselines", map(imported, *(np.split(column, splits) for column in (obs, actions, rewards)))
    )


def _splits_by_return(obs: Array, rewards: Array, returns: Array) -> list[int] | None:
    """Where rewards near 0 make several steps fit, the one after which the state jumps the most."""
    states = obs.reshape(len(obs), -1).astype(np.float32)
    jumps = np.r_[np.linalg.norm(np.diff(states, axis=0) / (states.std(0) + 1e-9), axis=1), np.inf]
    stops = [0]
    for total in returns:
        fitting = stops[-1] + _steps_that_reach(rewards[stops[-1] :], total)
        if not len(fitting) or (len(fitting) > 1 and total == 0):
            return None
        stops.append(int(fitting[jumps[fitting].argmax()]) + 1)
    return stops[1:-1] if stops[-1] == len(rewards) else None


def _steps_that_reach(rewards: Array, total: float) -> Array:
    """The first run of steps at which the running sum, in the rewards' own precision, is `total`."""
    window = 1024
    while True:
        steps = np.flatnonzero(np.isclose(rewards[:window].cumsum(), total, rtol=1e-6))
        run: Array = steps[steps - np.arange(len(steps)) == steps[:1].sum()]
        if window >= len(rewards) or (len(run) and run[-1] < window - 1):
            return run
        window *= 4
