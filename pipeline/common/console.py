"""What a run prints: results on standard output, progress bars on standard error."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

T = TypeVar("T")

# Without markup, a user's path prints as typed. Without wrapping, a command can be copied.
console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
_bars_hidden = False


def hide_progress_bars() -> None:
    """For a process whose output goes to a log."""
    global _bars_hidden
    _bars_hidden = True


@contextmanager
def progress_bar(label: str, total: int | None, done: int = 0) -> Iterator[Callable[[int], None]]:
    """Yield a function that advances the bar. One with no total shows on a terminal only, and briefly."""
    if _bars_hidden or (total is None and not sys.stderr.isatty()):
        yield lambda _: None
        return
    columns = (
        TextColumn(f"{label:<20}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeRemainingColumn(elapsed_when_finished=True),
    )
    # On a terminal, the console that prints results draws the bar too, and so keeps them above it.
    drawer = console if sys.stdout.isatty() and sys.stderr.isatty() else Console(stderr=True)
    with Progress(*columns, console=drawer, refresh_per_second=4, transient=total is None) as progress:
        bar = progress.add_task(label, total=total, completed=done)
        yield lambda amount: progress.advance(bar, amount)


def tracked(items: Iterable[T], label: str, total: int | None) -> Iterator[T]:
    """The items, with a bar that follows them."""
    with progress_bar(label, total) as advance:
        for item in items:
            yield item
            advance(1)
