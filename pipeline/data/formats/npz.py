"""NumPy's archives, without their pickles."""

import zipfile
from collections.abc import Iterator, Mapping
from math import prod
from pathlib import Path

from numpy.lib import format as npy

from pipeline.common.arrays import Array
from pipeline.common.errors import InputError
from pipeline.data.files import MOST_ARRAY_BYTES


class Npz(Mapping[str, Array]):
    """Each array is checked and read when it is asked for."""

    def __init__(self, path: Path) -> None:
        self._path, self._archive = path, zipfile.ZipFile(path)
        self._members = {member.filename.removesuffix(".npy"): member for member in self._archive.infolist()}

    def __iter__(self) -> Iterator[str]:
        return iter(self._members)

    def __len__(self) -> int:
        return len(self._members)

    def __contains__(self, name: object) -> bool:
        return name in self._members

    def __getitem__(self, name: str) -> Array:
        if name not in self:
            raise InputError(f"{self._path} has no array {name}")
        with self._archive.open(self._members[name]) as file:
            first_version = npy.read_magic(file) == (1, 0)
            shape, _, dtype = (npy.read_array_header_1_0 if first_version else npy.read_array_header_2_0)(
                file
            )
            if dtype.hasobject:
                raise InputError(
                    f"{self._path}: {name} is ragged or holds objects. Such a pickle is never opened"
                )
            if prod(shape) * dtype.itemsize > min(self._members[name].file_size, MOST_ARRAY_BYTES):
                raise InputError(
                    f"{self._path}: {name} declares an array of shape {shape}, which is more than it holds "
                    f"or than the limit of {MOST_ARRAY_BYTES >> 30} GiB"
                )
            file.seek(0)
            return npy.read_array(file, allow_pickle=False)
