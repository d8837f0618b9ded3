"""Studio's C++ code logs straight to the process's standard streams, past Python's."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path

STDOUT, STDERR = 1, 2


@contextmanager
def muted(descriptor: int) -> Iterator[int]:
    """Yields a descriptor that still leads where the muted one did."""
    sys.stdout.flush()
    original = os.dup(descriptor)
    try:
        with Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), descriptor)
        yield original
    finally:
        os.dup2(original, descriptor)
        os.close(original)


@contextmanager
def only_python_prints() -> Iterator[None]:
    with (
        muted(STDOUT) as original,
        open(original, "w", encoding=sys.stdout.encoding, closefd=False) as stream,
        redirect_stdout(stream),
    ):
        yield
