"""Telling what a user's file is, and writing ours so that a crash loses nothing."""

import glob
import os
import shutil
import stat
import sys
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal
from zipfile import BadZipFile

from pipeline.common.errors import InputError

Container = Literal["hdf5", "zip"]
MOST_ARRAY_BYTES = 2**31
"""Of any one array that is read whole. Images are not."""
RAGGED = "is ragged: its rows differ in length"


class UnusableArray(InputError):
    """An array of a kind that no demo file holds. If it is an observation, an import may do without it."""

    def __init__(self, path: Path, name: str, reason: str) -> None:
        super().__init__(f"{path}: {name} {reason}")
        self.reason = reason


def container(path: Path) -> Container:
    """Recognise a file by its first bytes, and name what is wrong with any other."""
    head = require_real(path)
    if head.startswith(b"\x89HDF\r\n\x1a\n"):
        return "hdf5"
    if head.startswith(b"PK"):
        return "zip"
    raise InputError(f"{path} is damaged, or is neither a demo file nor a checkpoint")


def require_real(path: Path) -> bytes:
    """The first bytes of a file that has content, and is no pickle."""
    if not path.exists():
        raise InputError(f"{path} does not exist")
    if not path.is_file():
        raise InputError(f"{path} is not a file")
    with path.open("rb") as file:
        head = file.read(64)
    if not head:
        raise InputError(f"{path} is empty")
    if head.startswith(b"version https://git-lfs"):
        raise InputError(f"{path} is a Git LFS pointer: fetch the real file with `git lfs pull`")
    if head.startswith(b"\x80"):
        raise InputError(f"{path} is a pickle, which could run code and is never opened")
    return head


@contextmanager
def damage_named(path: Path) -> Iterator[None]:
    """Libraries raise a dozen kinds of error on damaged bytes."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        cut_short = "truncated" in str(error) or isinstance(error, BadZipFile | EOFError)
        raise InputError(f"{path} is damaged{' or truncated' * cut_short}: {error}") from error


@contextmanager
def explained(consequence: str) -> Iterator[None]:
    """Say what a full disk, or a folder that cannot be written, has prevented."""
    try:
        yield
    except OSError as error:
        raise InputError(f"{consequence}: {error.strerror or error}") from error


@contextmanager
def written_aside(path: Path, like: Path | None = None) -> Iterator[Path]:
    """Yield a scratch path that replaces `path`, whole and synced, if the block succeeds.

    It gets the permissions of `like`, or else of the file that it replaces. With neither, the
    block may make it a folder.
    """
    like = like or (path if path.is_file() else None)
    made = [parent for parent in path.parents if not parent.exists()]
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        if like:
            scratch.touch(0o600)  # Whoever opened it now could go on reading after a later chmod.
        yield scratch
        for written in filter(Path.is_file, (scratch, *scratch.rglob("*"))):
            with written.open("rb+") as file:
                os.fsync(file.fileno())
        if like:
            _copy_permissions(like, scratch)
        scratch.replace(path)
        sync_folder(path.parent)
    except BaseException:
        shutil.rmtree(scratch) if scratch.is_dir() else scratch.unlink(missing_ok=True)
        with suppress(OSError):
            for parent in made:
                parent.rmdir()
        raise


def private_among(paths: Iterable[Path]) -> Path | None:
    """The first file or folder that not every user may read. What is made from it should be as private."""
    return next((path for path in paths if not path.stat().st_mode & stat.S_IROTH), None)


def _copy_permissions(model: Path, path: Path) -> None:
    wanted = model.stat()
    if sys.platform != "win32":
        for owner, group in ((-1, wanted.st_gid), (wanted.st_uid, -1)):
            with suppress(OSError):  # Only root may give a file away, and only a member may give it a group.
                os.chown(path, owner, group)
    with suppress(OSError):  # Some file systems have no permissions.
        shutil.copystat(model, path)  # Unlike copymode, this takes access control lists along.
        os.utime(path)
        mode = wanted.st_mode & 0o666
        if path.stat().st_gid != wanted.st_gid:  # Another group gets no more than everyone does.
            mode = mode & ~stat.S_IRWXG | (mode & stat.S_IRWXO) << 3
        path.chmod(mode)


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
