"""NumPy's archives, without their pickles."""

import zipfile
from functools import partial
from math import prod
from pathlib import Path

from numpy.lib import format as npy

from pipeline.common.arrays import Array
from pipeline.common.errors import InputError
from pipeline.data.files import MOST_ARRAY_BYTES, UnusableArray
from pipeline.data.formats.inventory import Arrays, Inventory


def open_npz(path: Path, inventory: Inventory) -> Arrays:
    """Each array is checked and read when it is asked for."""
    archive = zipfile.ZipFile(path)

    def load(member: zipfile.ZipInfo) -> Array:
        name = member.filename.removesuffix(".npy")
        with archive.open(member) as file:
            first_version = npy.read_magic(file) == (1, 0)
            read_header = npy.read_array_header_1_0 if first_version else npy.read_array_header_2_0
            shape, _, dtype = read_header(file)
            if dtype.hasobject:
                raise UnusableArray(
                    path, name, "is ragged or holds objects, and such a pickle is never opened"
                )
            if prod(shape) * dtype.itemsize > min(member.file_size, MOST_ARRAY_BYTES):
                raise InputError(
                    f"{path}: {name} declares an array of shape {shape}, which is more than it holds "
                    f"or than the limit of {MOST_ARRAY_BYTES >> 30} GiB"
                )
            file.seek(0)
            return npy.read_array(file, allow_pickle=False)

    members = {member.filename.removesuffix(".npy"): partial(load, member) for member in archive.infolist()}
    return inventory.arrays(path, members)
