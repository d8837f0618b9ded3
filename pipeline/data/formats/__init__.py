"""Other tools' demos, one module for each format. docs/importing.md describes them."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from pipeline.common.errors import InputError
from pipeline.data.episode import Episode
from pipeline.data.files import container, damage_named
from pipeline.data.formats import aloha, d4rl, imitation, lerobot, minari, robomimic, stable_baselines
from pipeline.data.formats.npz import Npz
from pipeline.data.formats.source import Source
from pipeline.data.guarded_hdf5 import open_hdf5


def read_source(path: Path) -> Source:
    """Recognise a file or a folder by what it holds."""
    with damage_named(path):
        source = _read_folder(path) if path.is_dir() else _read_file(path)

    def episodes() -> Iterator[Episode]:
        with damage_named(path):
            yield from source.episodes

    return replace(source, episodes=episodes())


def _read_folder(path: Path) -> Source:
    if (path / "meta/info.json").exists():
        return lerobot.read(path)
    for data in (path / "data", path):
        if (data / "metadata.json").exists():
            return minari.read(data)
    if files := list(path.glob("episode_*.hdf5")):
        return aloha.read(files)
    raise InputError(f"{path} is not a file, nor a folder of Minari, LeRobot or ALOHA")


def _read_file(path: Path) -> Source:
    if container(path) == "zip":
        arrays = Npz(path)
        if "acts" in arrays:
            return imitation.read(arrays)
        if "episode_starts" in arrays:
            return stable_baselines.read(arrays)
        names = list(arrays)
    else:
        file = open_hdf5(path)
        if "data" in file:
            return robomimic.read(file, path)
        if "observations" in file and "actions" in file:
            return d4rl.read(file, path)
        if "observations" in file and "action" in file:
            return aloha.read([path])
        if "episode_0" in file:
            if not path.with_name("metadata.json").exists():
                raise InputError(f"{path} is Minari's, but its metadata.json is not beside it")
            return minari.read(path.parent)
        names = list(file)
    raise InputError(f"{path} is in no known format of demos: it holds {', '.join(names[:6]) or 'nothing'}")
