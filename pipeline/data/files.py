"""Telling what a user's file is, and writing ours so that a crash loses nothing."""

import glob
import os
import sys
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal

from pipeline.errors import InputError

Container = Literal["hdf5", "zip"]


def container(path: Path) -> Container:
    """Recognise a file by its first bytes, and name what is wrong with any other."""
    if not path.exists():
        raise InputError(f"{path} does not exist")
    if not path.is_file():
        raise InputError(f"{path} is not a file")
    with path.open("rb") as file:
        head = file.read(64)
    if head.startswith(b"\x89HDF\r\n\x1a\n"):
        return "hdf5"
    if head.startswith(b"PK"):
        return "zip"
    if not head:
        raise InputError(f"{path} is empty")
    if head.startswith(b"version https://git-lfs"):
        raise InputError(f"{path} is a Git LFS pointer: fetch the real file with `git lfs pull`")
    if head.startswith(b"\x80"):
        raise InputError(f"{path} is a pickle, which could run code and is never opened")
    raise InputError(f"{path} is damaged, or is neither a demo file nor a checkpoint")


@contextmanager
def written_aside(path: Path) -> Iterator[Path]:
    """Yield a scratch path that replaces `path`, whole and synced, if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        yield scratch
        with scratch.open("rb+") as file:
            os.fsync(file.fileno())
        scratch.replace(path)
        sync_folder(path.parent)
    finally:
        scratch.unlink(missing_ok=True)


def remove_scratch(path: Path) -> None:
    """Remove what killed writers of `path` left behind. The caller must be its only writer."""
    for scratch in path.parent.glob(f".{glob.escape(path.name)}.????????.partial"):
        scratch.unlink()


def sync_folder(folder: Path) -> None:
    """Make a rename or removal outlast a power cut, on the file systems that can."""
    if sys.platform != "win32":
        with suppress(OSError):
            descriptor = os.open(folder, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)
