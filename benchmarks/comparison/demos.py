"""A demo file as the peers get it: flat, normalised arrays with no rewards."""

from pathlib import Path

import numpy as np

from pipeline.common.arrays import Array, Obs

_CLIP = 6.0  # Deviations.
_CLOSING_STEPS = 4  # In these a scripted demo holds its result.


def export(source: Path) -> Path:
    """Write the kept episodes beside the file, in a form that needs only NumPy to read."""
    import h5py  # Not in the peers' environments.

    with h5py.File(source) as file:
        episodes = [file["data"][name] for name in file["mask/kept"]]
        columns = {
            name: np.concatenate([_flat(episode[name]) for episode in episodes])
            for name in ("obs", "next_obs")
        }
        actions = [episode["actions"][:] for episode in episodes]
    path = source.with_suffix(".npz")
    np.savez(path, **columns, acts=np.concatenate(actions), ends=np.cumsum([len(rows) for rows in actions]))
    return path


class Demos:
    """Observations are scaled by the demos' mean and deviation, the latter no less than `least_scale`."""

    def __init__(self, path: str, least_scale: float = 0.01) -> None:
        with np.load(path) as file:
            self._mean, self._scale = file["obs"].mean(0), np.maximum(file["obs"].std(0), least_scale)
            self._ends = file["ends"]
            self.columns = {name: self._scaled(file[name]) for name in ("obs", "next_obs")}
            self.columns["acts"] = file["acts"].astype(np.float32)
        self.columns["dones"] = np.zeros(self._ends[-1], bool)

    def features(self, obs: Obs) -> Array:
        return self._scaled(_flat(obs))

    def rows(self, held_until: int = 0) -> Array:
        """Every step, with each demo's closing steps repeated until it has `held_until` steps.

        Demos stop at the goal and the policy's episodes go on, so a discriminator can learn that
        being at the goal gives the policy away.
        """
        held = [
            end - 1 - np.arange(held_until - length) % _CLOSING_STEPS
            for end, length in zip(self._ends, np.diff(self._ends, prepend=0), strict=True)
        ]
        return np.concatenate([np.arange(self._ends[-1]), *held])

    def _scaled(self, flat: Array) -> Array:
        return np.clip((flat - self._mean) / self._scale, -_CLIP, _CLIP)


def _flat(obs: Obs) -> Array:
    return np.concatenate([obs[key] for key in sorted(obs)], 1, dtype=np.float32)
