"""Where our observations lie among a LeRobot dataset's features, and the way back."""

from dataclasses import dataclass, replace
from math import prod
from typing import Any

import numpy as np

from pipeline.common.arrays import Array, Obs
from pipeline.common.errors import InputError
from pipeline.data.episode import Episode
from pipeline.data.frames import Frames, height_axis
from pipeline.data.spaces import Spaces
from pipeline.data.task import TaskRecord

PREFIX = "observation."
STATE, ENVIRONMENT = f"{PREFIX}state", f"{PREFIX}environment_state"
OURS = "meta/pipeline.json"


@dataclass(frozen=True)
class Labels:
    """Of one episode."""

    seed: int | None
    success: bool | None
    terminated: bool
    source: str
    outcome: str | None

    @classmethod
    def of(cls, episode: Episode) -> "Labels":
        return cls(episode.seed, episode.success, episode.terminated, episode.source, episode.outcome)


@dataclass(frozen=True)
class Provenance:
    """What LeRobot has no place for. It is kept in the file `OURS`."""

    record: TaskRecord
    packages: dict[str, str]
    episodes: list[Labels]


class Layout:
    """LeRobot's policies read one vector of numbers, and videos in RGB."""

    def __init__(self, spaces: Spaces) -> None:
        self._spaces = spaces
        self._shapes = {key: shape for key, shape in spaces.obs_shapes.items() if key not in spaces.images}
        self.names = [
            f"{key}.{place}" if prod(shape) > 1 else key
            for key, shape in self._shapes.items()
            for place in range(prod(shape))
        ]
        """Of the vector's numbers."""
        self.vectors = [STATE] * bool(self.names) + [ENVIRONMENT] * (not spaces.images)
        """The features that hold it. Without images, ACT and Diffusion Policy need the second."""
        self.cameras = {key: f"{PREFIX}images.{key.removeprefix('images.')}" for key in spaces.images}
        """The feature for each of our keys."""
        if len(set(self.cameras.values())) < len(self.cameras):
            raise InputError("two cameras would have one name in LeRobot: leave one out with obs_keys=")
        for key in spaces.images:
            shape = spaces.obs_shapes[key]
            if len(shape) > 3 or prod(shape) // prod(self.size(key)) not in (1, 3):
                raise InputError(
                    f"LeRobot takes grey or RGB images, and {key} has the shape {shape}: "
                    "leave it out with obs_keys= and task=none"
                )

    def size(self, key: str) -> tuple[int, ...]:
        """A camera's height and width."""
        shape = self._spaces.obs_shapes[key]
        return shape[height_axis(shape) :][:2]

    def vector(self, obs: Obs, steps: int) -> Array:
        parts = [obs[key][:steps].reshape(steps, -1) for key in self._shapes]
        return np.concatenate(parts, 1, dtype=np.float32)

    def as_rgb(self, key: str, images: Array) -> Array:
        if height_axis(images.shape[1:]):
            images = np.moveaxis(images, 1, -1)
        shape = len(images), *self.size(key)
        return np.ascontiguousarray(np.broadcast_to(images.reshape(*shape, -1), (*shape, 3)))

    def restored(self, episode: Episode, labels: Labels) -> Episode:
        """An episode as the reader gives it, under our own keys again."""
        found, spaces = {PREFIX + key: rows for key, rows in episode.obs.items()}, self._spaces
        obs = {key: self._from_rgb(key, found[feature]) for key, feature in self.cameras.items()}
        start = 0
        for key, shape in self._shapes.items():
            rows = found[STATE].reshape(len(episode), -1)[:, start : start + prod(shape)].reshape(-1, *shape)
            obs[key], start = rows.astype(int) if key in spaces.categories else rows, start + prod(shape)
        return replace(
            episode,
            obs={key: obs[key] for key in spaces.obs_shapes},
            actions=episode.actions.astype(int) if spaces.choices else episode.actions,
            **vars(labels),
        )

    def _from_rgb(self, key: str, frames: Any) -> Any:
        shape = self._spaces.obs_shapes[key]

        def read(start: int, stop: int) -> Array:
            images = frames[start:stop][..., : prod(shape) // prod(self.size(key))]
            return np.reshape(np.moveaxis(images, -1, 1) if height_axis(shape) else images, (-1, *shape))

        return Frames((len(frames), *shape), read) if isinstance(frames, Frames) else frames
