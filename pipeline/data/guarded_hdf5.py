"""Read and write HDF5 so that a file can neither reach outside itself nor take the process down."""

import atexit
import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from pipeline.common.errors import InputError
from pipeline.data.files import MOST_ARRAY_BYTES, RAGGED, UnusableArray, damage_named
from pipeline.data.frames import Frames, blocks, is_image

_BEST_COMPRESSION = 1100  # gzip's limit is 1,032 to 1.
_SMALL_BYTES = 2**20
_METADATA_CACHE_BYTES = 2**20


def open_hdf5(path: Path) -> h5py.File:
    """Through Python's own file object, which neither takes HDF5's locks nor minds who holds them.

    The file closes once nothing refers to it. Frames that come from it do.
    """
    file = h5py.File(path.open("rb"), "r", rdcc_nbytes=0)
    _limit_cache(file)

    def foreign(name: bytes, link: Any) -> bytes | None:
        return None if link.type in (h5py.h5l.TYPE_HARD, h5py.h5l.TYPE_SOFT) else name

    if name := file.id.links.visit(foreign, info=True):
        raise InputError(
            f"{path}: {name.decode(errors='replace')} is an external link, which is not followed"
        )
    return file


def _limit_cache(file: h5py.File) -> None:
    """HDF5's cache of a file's structure would grow with the episodes, to many times its stated size."""
    cache = file.id.get_mdc_config()
    cache.set_initial_size = True
    cache.initial_size = cache.min_size = cache.max_size = _METADATA_CACHE_BYTES
    file.id.set_mdc_config(cache)


@atexit.register
def _close_files() -> None:
    """HDF5 closes what is left only after Python has ended, and crashes if that is a Python file object."""
    for held in h5py.h5f.get_obj_ids(types=h5py.h5f.OBJ_FILE | h5py.h5f.OBJ_GROUP | h5py.h5f.OBJ_DATASET):
        if held.valid and (file := h5py.File(held)).driver == "fileobj" and file.mode == "r":
            file.close()


def require_own_data(dataset: h5py.Dataset, path: Path) -> None:
    if dataset.is_virtual or dataset.external:
        raise InputError(f"{path}: {dataset.name} keeps its numbers in another file, which is not opened")
    if dataset.nbytes > _SMALL_BYTES + _BEST_COMPRESSION * min(
        dataset.id.get_storage_size(), path.stat().st_size
    ):
        raise InputError(
            f"{path}: {dataset.name} declares an array of shape {dataset.shape} that it does not hold"
        )


def read_array(dataset: h5py.Dataset, path: Path) -> Any:
    """Its numbers, or `Frames` if it holds images."""
    require_own_data(dataset, path)
    if is_image(dataset.shape[1:], dataset.dtype):
        file, name = dataset.file, dataset.name  # An open dataset takes far more memory than its name.

        def read(start: int, stop: int) -> Any:
            with damage_named(path):
                return file[name][start:stop]

        return Frames(dataset.shape, read)
    if dataset.nbytes > MOST_ARRAY_BYTES:
        raise UnusableArray(path, dataset.name, f"is larger than the limit of {MOST_ARRAY_BYTES >> 30} GiB")
    if isinstance(h5py.check_vlen_dtype(dataset.dtype), np.dtype):
        raise UnusableArray(path, dataset.name, RAGGED)
    return np.asarray(dataset[()])


def write_array(group: h5py.Group, name: str, values: Any, compression: str | None = None) -> None:
    """With a checksum, so that damage is noticed instead of learned from. Images are copied in blocks."""
    if is_image(values.shape[1:], values.dtype):
        images = group.create_dataset(
            name, values.shape, np.uint8, chunks=(1, *values.shape[1:]), fletcher32=True
        )
        for rows in blocks(values):
            images[rows] = values[rows]
    else:
        group.create_dataset(name, data=values, fletcher32=True, compression=compression)


@contextmanager
def writing_hdf5(path: Path) -> Iterator[tuple[h5py.File, Callable[[], None]]]:
    """Yield the file, new or not, and a function that raises if a write has failed."""
    # The 1.10 format stores small arrays compactly, and has checksums on its own structure.
    path.touch()
    with _Forgiving(path, "r+") as raw:
        try:
            with h5py.File(raw, "r+" if path.stat().st_size else "w", libver="v110") as file:
                _limit_cache(file)
                yield file, raw.raise_failure
        finally:
            raw.raise_failure()


class _Forgiving(io.FileIO):
    """The HDF5 library does not recover from a write that fails on a full disk, so it is not told."""

    _failure: OSError | None = None

    def write(self, data: Any) -> int:
        rest = whole = memoryview(data).cast("B")
        try:
            while rest and not self._failure:
                rest = rest[super().write(rest) :]
        except OSError as error:
            self._failure = error
        return len(whole)

    def truncate(self, size: int | None = None) -> int:
        try:
            super().truncate(size)
        except OSError as error:
            self._failure = error
        return size or 0

    def raise_failure(self) -> None:
        if self._failure:
            raise self._failure
