"""The .npz files of the `imitation` library. Their `infos` is a pickle, and stays unread."""

import numpy as np

from pipeline.data.formats.npz import Npz
from pipeline.data.formats.source import Source, imported


def read(arrays: Npz) -> Source:
    obs, actions, terminal = arrays["obs"], arrays["acts"], arrays["terminal"]
    splits = arrays["indices"].astype(int)
    rewards = arrays["rews"] if "rews" in arrays else np.zeros(len(actions))
    if len(obs) != len(actions) + len(splits) + 1 or len(terminal) != len(splits) + 1:
        raise ValueError("its arrays disagree about the number of steps or episodes")
    pieces = zip(
        np.split(obs, splits + np.arange(1, len(splits) + 1)),
        np.split(actions, splits),
        np.split(rewards, splits),
        terminal,
        strict=True,
    )
    return Source("imitation", (imported(*columns, terminated=bool(flag)) for *columns, flag in pieces))
