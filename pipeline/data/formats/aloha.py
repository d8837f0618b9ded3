"""ALOHA and ACT: one HDF5 file for each episode."""

import io
from pathlib import Path

import numpy as np
from PIL import Image

from pipeline.common.arrays import Array
from pipeline.data.episode import Episode
from pipeline.data.files import container, damage_named
from pipeline.data.formats.source import Source, by_number, imported
from pipeline.data.frames import Frames
from pipeline.data.guarded_hdf5 import open_hdf5, read_array, read_tree
from pipeline.data.spaces import named_parts


def read(files: list[Path]) -> Source:
    return Source("ALOHA", map(_episode, sorted(files, key=lambda path: by_number(path.stem))))


def _episode(path: Path) -> Episode:
    container(path)
    with damage_named(path):
        file = open_hdf5(path)
        obs = named_parts(read_tree(file["observations"], path))
        for key, rows in obs.items():
            if key.startswith("images.") and len(rows.shape) == 2:
                obs[key] = _from_jpeg(rows, path)
        # Mobile ALOHA keeps the base's speeds apart, and ACT appends them to the arms' targets.
        actions = [read_array(file[name], path) for name in ("action", "base_action") if name in file]
        return imported(obs, np.concatenate(actions, 1))


def _from_jpeg(rows: Array, path: Path) -> Frames:
    """Each row is a padded JPEG file. OpenCV wrote it, and took the camera's red for blue."""

    def read(start: int, stop: int) -> Array:
        with damage_named(path):
            pictures = [Image.open(io.BytesIO(row), formats=["JPEG"]) for row in rows[start:stop]]
            return np.stack([np.asarray(picture.convert("RGB"))[..., ::-1] for picture in pictures])

    return Frames((len(rows), *read(0, 1).shape[1:]), read)
