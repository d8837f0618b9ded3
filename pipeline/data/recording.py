"""Add episodes to a demo file one at a time, so that no crash loses one."""

import os
from contextlib import ExitStack, suppress
from dataclasses import replace
from operator import call
from pathlib import Path
from typing import NamedTuple, Self

from filelock import FileLock, Timeout

from pipeline.common.console import console
from pipeline.common.errors import InputError
from pipeline.common.signals import held_back
from pipeline.data import hdf5
from pipeline.data.episode import Episode
from pipeline.data.files import container, explained, remove_scratch, sync_folder
from pipeline.data.task import TaskRecord

_UNDONE = ".undone"  # Readers pass over a side file with this suffix.


class Label(NamedTuple):
    seed: int | None
    success: bool | None


class Recording:
    """The only writer of a demo file, new or existing, for the length of a `with` block.

    Each episode goes into a side file of its own, so a save costs the same however many came before.
    Ctrl-C is held back while a file is written, since inside h5py's finalisers it would be swallowed.
    """

    def __init__(self, path: Path, record: TaskRecord) -> None:
        self.path = path
        self._real_path = path.resolve()  # Two names for one file share its lock, and a link stays a link.
        self._record = record
        self._labels: list[Label] = []
        """Of every episode in the file."""
        self._added: list[Path] = []
        self._undone: list[tuple[Path, Label]] = []

    @property
    def kept(self) -> int:
        return len(self._labels) - self.failed

    @property
    def failed(self) -> int:
        return sum(success is False for _, success in self._labels)

    @property
    def seeds(self) -> set[int]:
        return {seed for seed, _ in self._labels if seed is not None}

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            with held_back(), explained(f"cannot record into {self.path}"):
                self._open(stack)
            self._lock = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        with held_back(), self._lock:
            self._added.clear()
            self._undone.clear()
            self._merge()

    def add(self, episode: Episode) -> None:
        """The episode is on disk when this returns. After an InputError, the recording is as it was."""
        if fault := episode.fault(self._record.spaces):
            raise InputError(f"the episode was not saved: it {fault}")
        side = next(self._new_side_files)
        with held_back(), explained(f"the episode was not saved in {self.path}"):
            hdf5.write_side_file(side, self._real_path, self._file_id, self._record, episode)
            sync_folder(self._real_path.parent)  # The side folder may be new.
            self._added.append(side)
            self._labels.append(Label(episode.seed, episode.success))

    def undo(self) -> Label | None:
        """Remove the last episode added, and say which it was. Those of earlier recordings stay."""
        if not self._added:
            return None
        with held_back(), explained(f"the episode was not removed from {self.path}"):
            side = self._added[-1]
            side.rename(side.with_suffix(_UNDONE))
            sync_folder(side.parent)
            label = self._labels.pop()
            self._undone.append((self._added.pop(), label))
        return label

    def redo(self) -> Label | None:
        """Put the last undone episode back in its place. This is possible until the recording ends."""
        if not self._undone:
            return None
        with held_back(), explained(f"the episode was not put back in {self.path}"):
            side, label = self._undone[-1]
            side.with_suffix(_UNDONE).rename(side)
            sync_folder(side.parent)
            self._undone.pop()
            self._added.append(side)
            self._labels.append(label)
        return label

    def _open(self, stack: ExitStack) -> None:
        if self.path.exists():
            container(self.path)  # Before a lock file appears beside a folder or some other thing.
        self._real_path.parent.mkdir(parents=True, exist_ok=True)
        lock_file = self._real_path.with_name(f".{self._real_path.name}.lock")
        try:
            stack.enter_context(FileLock(lock_file, blocking=False, thread_local=False))
        except Timeout:
            raise InputError(
                f"another recorder is writing {self.path}: close it, or choose another demos="
            ) from None
        if not self.path.exists():
            hdf5.write_demos(self._real_path, self._record, [])
        if not os.access(self.path, os.W_OK):
            raise InputError(f"{self.path} is read-only: choose another demos=")
        self._labels, self._file_id = self._read_labels(), hdf5.read_file_id(self.path)
        self._merge()
        self._new_side_files = hdf5.new_side_files(self.path)

    def _read_labels(self) -> list[Label]:
        """Keeps no episode, since images hold their files open, and there may be thousands of side files."""
        file = hdf5.open_demos(self.path, lambda episode: replace(episode, obs={}, states=None))
        self._record.require_same(file.record, self.path)
        return [Label(episode.seed, episode.success) for episode in map(call, file.readers)]

    def _merge(self) -> None:
        folder = hdf5.side_folder(self.path)
        try:
            remove_scratch(self._real_path)
            hdf5.merge_side_files(self._real_path)
        except OSError as error:
            console.print(
                f"Could not merge ({error.strerror or error}). Nothing is lost: keep {folder} beside "
                "the file, and the next recording will merge it."
            )
            return
        with suppress(OSError):
            for scratch in (*folder.glob(".*.partial"), *folder.glob(f"*{_UNDONE}")):
                scratch.unlink()
            folder.rmdir()
