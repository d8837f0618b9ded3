"""Hold signals back while something must not be cut short."""

import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from math import inf

STOP_SIGNALS = tuple(getattr(signal, name) for name in ("SIGTERM", "SIGUSR2") if hasattr(signal, name))
"""How a scheduler asks a job to stop. Slurm's launcher sends SIGUSR2 before it preempts one."""


@contextmanager
def handling(handler: Callable[[int], None], *numbers: int) -> Iterator[None]:
    """Within the block, these signals go to `handler`. Only the main thread receives signals."""
    is_main = threading.current_thread() is threading.main_thread()
    previous = {each: signal.signal(each, lambda number, _: handler(number)) for each in numbers if is_main}
    try:
        yield
    finally:
        for number, earlier in previous.items():
            signal.signal(number, earlier)


@contextmanager
def held_back(patience: float = inf) -> Iterator[list[int]]:
    """Ctrl-C and the stop signals take effect once the block ends. Yields those that have come so far.

    A Ctrl-C that comes over `patience` seconds after the first signal takes effect at once.
    """
    held: list[int] = []
    first = inf

    def hold(number: int) -> None:
        nonlocal first
        if number == signal.SIGINT and time.monotonic() - first > patience:
            held.clear()
            raise KeyboardInterrupt
        first = min(first, time.monotonic())
        held.append(number)

    try:
        with handling(hold, signal.SIGINT, *STOP_SIGNALS):
            yield held
    finally:
        if held:
            signal.raise_signal(held[0])
