"""The .npz files of Stable Baselines' `generate_expert_traj`."""

import numpy as np

from pipeline.data.formats.npz import Npz
from pipeline.data.formats.source import Source, imported


def read(arrays: Npz) -> Source:
    obs, actions, starts = arrays["obs"], arrays["actions"], arrays["episode_starts"].ravel()
    rewards = arrays["rewards"] if "rewards" in arrays else np.zeros(len(actions))
    if not len(obs) == len(actions) == len(rewards) == len(starts):
        raise ValueError("its arrays disagree about the number of steps")
    splits = np.flatnonzero(starts[1:]) + 1
    return Source(
        "Stable Baselines", map(imported, *(np.split(column, splits) for column in (obs, actions, rewards)))
    )
