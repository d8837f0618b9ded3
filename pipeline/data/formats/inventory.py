"""The account of an import. Readers reach files and arrays only through it, so none is skipped unnamed."""

import json
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from pipeline.common.arrays import Array
from pipeline.common.errors import InputError
from pipeline.data.files import UnusableArray, damage_named, require_real
from pipeline.data.formats.images import decoded, is_encoded
from pipeline.data.guarded_hdf5 import open_hdf5, read_array, require_own_data
from pipeline.data.spaces import PLAIN_KEY

_SERIAL_NUMBER = re.compile(
    r"\b((?:demo|traj|episode|file|chunk|frame|data)[-_])[0-9]+|(?<![^/])[0-9]+(?=[/.])|(?<=/)[0-9]+$",
    re.IGNORECASE,
)


class Inventory:
    """Whatever has not been read by the end counts as left out."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._opened: set[Path] = set()
        self._unread: dict[tuple[Path, str], str] = {}
        """By file and name within it, with the reason if a reader gave one."""
        self.notes: list[str] = []

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def use(self, path: Path) -> Path:
        """Count a file that holds no named arrays as read."""
        require_real(path)
        self._opened.add(path)
        return path

    def json(self, path: Path) -> Any:
        with damage_named(path):
            return json.loads(self.use(path).read_bytes())

    def arrays(
        self, path: Path, members: Mapping[str, Any], attrs: Mapping[str, Any] | None = None
    ) -> "Arrays":
        """Each member is a further mapping, an HDF5 dataset, or a function that loads an array."""
        self._opened.add(path)
        self._unread |= {(path, name): "" for name in _leaves(members)}
        return Arrays(path, members, self, attrs or {})

    def hdf5(self, path: Path) -> "Arrays":
        with damage_named(path):
            file = open_hdf5(self.use(path))
            return self.arrays(path, file, file.attrs)

    def mark_read(self, path: Path, name: str) -> None:
        self._unread.pop((path, name), None)

    def mark_left_out(self, path: Path, name: str, reason: str) -> None:
        self._unread[path, name] = reason

    def forget(self, path: Path) -> None:
        """Count a whole file as left out, although it was opened."""
        self._opened.discard(path)
        self._unread = {key: reason for key, reason in self._unread.items() if key[0] != path}

    def left_out(self) -> list[str]:
        """Names that differ only in the number of an episode or a file are given once, with a `*`."""
        alike = defaultdict(list)
        entries = self._unread | {(path, ""): "" for path in self._files() if path not in self._opened}
        for (path, name), reason in entries.items():
            file = "" if path == self._root else Path(os.path.relpath(path, self._root)).as_posix()
            whole = f"{name} in {file}" if name and file else name or file
            pattern = " in ".join(_SERIAL_NUMBER.sub(r"\1*", part) for part in (name, file) if part)
            alike[pattern, reason].append(whole)
        return [
            (pattern if len(names) > 1 else names[0]) + f" ({reason})" * bool(reason)
            for (pattern, reason), names in alike.items()
        ]

    def _files(self) -> Iterator[Path]:
        """A hidden or linked folder, such as .git, counts as one file."""
        touched = {parent for path in self._opened for parent in path.parents}
        for parent, folders, files in os.walk(self._root):
            folders.sort()
            closed = [name for name in folders if name.startswith(".") or Path(parent, name).is_symlink()]
            folders[:] = [name for name in folders if name not in closed]
            paths = (Path(parent, name) for name in (*closed, *sorted(files)))
            yield from (path for path in paths if path not in touched)


@dataclass(frozen=True)
class Arrays:
    """The named arrays of a file, or of a group within it."""

    path: Path
    _members: Mapping[str, Any]
    inventory: Inventory
    attrs: Mapping[str, Any] = field(default_factory=dict)
    _prefix: str = ""

    def __iter__(self) -> Iterator[str]:
        return iter(self._members)

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and name in self._members

    def is_group(self, name: str) -> bool:
        return isinstance(self._members.get(name), Mapping)

    def find(self, *names: str) -> str | None:
        """The first of these lower-case names that is here, as the file spells it."""
        spelled = {name.lower(): name for name in self}
        return next((spelled[name] for name in names if name in spelled), None)

    def group(self, name: str) -> "Arrays":
        members = self._members[name]
        attrs = getattr(members, "attrs", {})
        return replace(self, _members=members, attrs=attrs, _prefix=f"{self._prefix}{name}/")

    def read(self, name: str) -> Any:
        """An array, or `Frames` if it holds images."""
        if name not in self or self.is_group(name):
            raise InputError(f"{self.path} has no array {self._prefix}{name}")
        return self._load(name, self._members[name])

    def optional(self, name: str | None) -> Any:
        return self.read(name) if name and name in self else None

    def observations(self, name: str, bgr: bool = False) -> dict[str, Any]:
        """An array, or all those of a group under dotted keys. One that cannot be used gives its error."""
        parts = {}
        for key, (inner, leaf) in self._parts(name).items():
            try:
                parts[key] = self._load(inner, leaf, bgr)
            except UnusableArray as error:
                self.inventory.mark_read(self.path, self._prefix + inner)  # Conversion names it.
                parts[key] = error
        return parts

    def actions(self, *names: str) -> Array:
        """The arrays and groups of these names, side by side."""
        parts = {
            inner: np.asarray(self._load(inner, leaf))
            for name in names
            for inner, leaf in self._parts(name).values()
        }
        if len(parts) == 1:
            return next(iter(parts.values()))
        if len({len(part) for part in parts.values()}) != 1:
            raise InputError(f"{self.path}: the parts of the action are empty, or differ in length")
        self.inventory.note(f"the action is {', '.join(parts)}, joined in that order")
        return np.concatenate([part.reshape(len(part), -1) for part in parts.values()], 1)

    def leave_out(self, name: str, reason: str) -> None:
        """Give the reason why an array, if it is here, is not read."""
        for inner, _ in self._parts(name).values() if name in self else ():
            self.inventory.mark_left_out(self.path, self._prefix + inner, reason)

    def _parts(self, name: str) -> dict[str, tuple[str, Any]]:
        if name not in self:
            raise InputError(f"{self.path} has no array {self._prefix}{name}")
        if not self.is_group(name):
            return {PLAIN_KEY: (name, self._members[name])}
        leaves = _leaves(self._members[name])
        return {inner.replace("/", "."): (f"{name}/{inner}", leaf) for inner, leaf in leaves.items()}

    def _load(self, name: str, leaf: h5py.Dataset | Callable[[], Any], bgr: bool = False) -> Any:
        with damage_named(self.path):
            values = _read_dataset(leaf, self.path, bgr) if isinstance(leaf, h5py.Dataset) else leaf()
        self.inventory.mark_read(self.path, self._prefix + name)
        return values


def _leaves(group: Mapping[str, Any]) -> dict[str, Any]:
    """Every array below a group, by its path within it."""
    if isinstance(group, h5py.Group):
        names: list[str] = []
        group.visit_links(names.append)  # Unlike recursion, this is not trapped by links in a circle.
        return {name: node for name in names if isinstance(node := group.get(name), h5py.Dataset)}
    leaves: dict[str, Any] = {}
    for name, member in group.items():
        if isinstance(member, Mapping):
            leaves |= {f"{name}/{inner}": leaf for inner, leaf in _leaves(member).items()}
        else:
            leaves[name] = member
    return leaves


def _read_dataset(dataset: h5py.Dataset, path: Path, bgr: bool) -> Any:
    """Its rows may be whole image files: padded, of variable length, or byte strings."""
    require_own_data(dataset, path)
    bytes_in_rows = (dataset.ndim, dataset.dtype.kind) in ((1, "S"), (1, "O")) or (
        dataset.ndim == 2 and dataset.dtype == np.uint8
    )
    if bytes_in_rows and len(dataset) and is_encoded(dataset[0]):
        return decoded(len(dataset), lambda start, stop: dataset[start:stop], path, bgr)
    return read_array(dataset, path)
