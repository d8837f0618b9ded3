"""Other tools' demos, one module for each format. docs/importing.md describes them."""

import codecs
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path

import h5py

from pipeline.common.errors import InputError
from pipeline.data.episode import Episode
from pipeline.data.files import damage_named, require_real
from pipeline.data.formats import (
    aloha,
    csv_log,
    d4rl,
    imitation,
    lerobot,
    maniskill,
    minari,
    robomimic,
    stable_baselines,
)
from pipeline.data.formats.arrow import PARQUET_SIGNATURE
from pipeline.data.formats.csv_log import CsvSettings
from pipeline.data.formats.inventory import Inventory
from pipeline.data.formats.npz import open_npz
from pipeline.data.formats.source import Source, UnknownFormat, by_number
from pipeline.data.hdf5 import is_demo_file

_READERS = robomimic, maniskill, minari, aloha, imitation, stable_baselines, d4rl
"""Of files with named arrays. The first that `recognises` a file reads it."""
_SERIES_SUFFIXES = (".hdf5", ".h5"), (".npz",), (".parquet",), (".csv", ".tsv")


def read_source(path: Path, csv: CsvSettings | None = None) -> Source:
    """Recognise a file or a folder by what it holds."""
    inventory, csv = Inventory(path), csv or CsvSettings()
    with damage_named(path):
        source = (_read_folder if path.is_dir() else _read_file)(path, inventory, csv)

    def episodes() -> Iterator[Episode]:
        with damage_named(path):
            yield from source.episodes
        source.left_out += inventory.left_out()

    return replace(source, episodes=episodes(), notes=inventory.notes)


def _read_folder(path: Path, inventory: Inventory, csv: CsvSettings) -> Source:
    if (path / "meta/info.json").exists():
        return lerobot.read_folder(path, inventory)
    for data in (path / "data", path):
        if minari.recognises_folder(data):
            return minari.read_folder(data, inventory)
    if (path / "state.json").exists() and any(path.glob("*.arrow")):
        return imitation.read_folder(path, inventory)
    entries = sorted((each for each in path.iterdir() if not each.name.startswith(".")), key=_by_stem)
    for suffixes in _SERIES_SUFFIXES:
        if files := [each for each in entries if each.suffix.lower() in suffixes and not each.is_dir()]:
            return _read_series(files, inventory, csv)
    raise UnknownFormat(path, [each.name for each in entries])


def _read_series(files: list[Path], inventory: Inventory, csv: CsvSettings) -> Source:
    """Files of one format and one task, such as one for each episode."""
    unknown: list[UnknownFormat] = []

    def sources() -> Iterator[tuple[Path, Source]]:
        for file in files:
            if is_demo_file(file):
                raise InputError(f"{file} is one of our demo files: name it, or use stage=export join=")
            try:
                with damage_named(file):
                    yield file, _read_file(file, inventory, csv)
            except UnknownFormat as error:
                inventory.forget(file)
                unknown.append(error)

    rest = sources()
    first_file, first = next(rest, (None, None))
    if first is None:
        raise unknown[0]

    def episodes(source: Source, file: Path) -> Iterator[Episode]:
        for what in ("format", "env_id", "columns"):
            if (theirs := getattr(source, what)) != (ours := getattr(first, what)):
                raise InputError(
                    f"{file} has the {what} {theirs}, and {first_file} has {ours}: import each alone"
                )
        with damage_named(file):
            yield from source.episodes

    later = chain.from_iterable(episodes(source, file) for file, source in rest)
    return replace(first, episodes=chain(first.episodes, later))


def _read_file(path: Path, inventory: Inventory, csv: CsvSettings) -> Source:
    head = require_real(path)
    if h5py.is_hdf5(path):
        arrays = inventory.hdf5(path)
    elif head.startswith(b"PK\x03\x04"):
        arrays = open_npz(path, inventory)
    elif head.startswith(PARQUET_SIGNATURE):
        return imitation.read_tables([path], inventory)
    elif head.startswith(b"\x93NUMPY"):
        raise UnknownFormat(path, "a single NumPy array")
    elif b"\0" in head and not head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise UnknownFormat(path, f"binary data that begins with {head[:8]!r}")
    else:
        return csv_log.read(path, inventory, csv)
    for reader in _READERS:
        if reader.recognises(arrays):
            source: Source = reader.read(arrays)
            return source
    raise UnknownFormat(path, arrays)


def _by_stem(path: Path) -> tuple[list[int], str]:
    return by_number(path.stem)
