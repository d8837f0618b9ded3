"""Studio's C++ code logs straight to the process's standard streams, past Python's."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

STDOUT, STDERR = 1, 2


@contextmanager
def muted(descriptor: int) -> Iterator[None]:
    sys.stdout.flush()
    original = os.dup(descriptor)
    try:
        with Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), descriptor)
        yield
    finally:
        os.dup2(original, descriptor)
        os.close(original)
