"""Read the .npz files of the `imitation` library."""

import zipfile
import zlib
from pathlib import Path

import numpy as np

from pipeline.data.episode import Episode
from pipeline.data.files import container
from pipeline.data.spaces import PLAIN_KEY
from pipeline.errors import InputError

_REQUIRED = ("obs", "acts", "indices", "terminal")


def read_imitation_npz(path: Path, time_limit: int) -> list[Episode]:
    """The file marks time-outs as terminal, so only an episode under `time_limit` counts as terminated."""
    if container(path) != "zip":
        raise InputError(f"{path} is HDF5, and stage=import reads only imitation's .npz files so far")
    try:
        # `infos` is a pickle, and stays unread.
        with path.open("rb") as file, np.load(file, allow_pickle=False) as arrays:
            if missing := [name for name in _REQUIRED if name not in arrays]:
                raise InputError(
                    f"{path} is not one of imitation's .npz files: it has no {', '.join(missing)}"
                )
            obs, actions, splits, terminal = (arrays[name] for name in _REQUIRED)
            rewards = arrays["rews"] if "rews" in arrays else np.zeros(len(actions))
        splits = splits.astype(int)
        if len(obs) != len(actions) + len(splits) + 1 or len(terminal) != len(splits) + 1:
            raise ValueError("its arrays disagree about the number of steps or episodes")
        pieces = zip(
            np.split(obs, splits + np.arange(1, len(splits) + 1)),
            np.split(actions.reshape(len(actions), -1), splits),
            np.split(rewards, splits),
            terminal,
            strict=True,
        )
    except (ValueError, TypeError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{path} is damaged: {error}") from error
    return [
        Episode({PLAIN_KEY: seen}, acted, earned, bool(flag) and len(earned) < time_limit, source="imported")
        for seen, acted, earned, flag in pieces
    ]
