"""What a run prints: results on standard output, progress bars on standard error."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

T = TypeVar("T")

# Without markup, a user's path prints as typed. Without wrapping, a command can be copied.
console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)


@contextmanager
def progress_bar(label: str, total: int) -> Iterator[Callable[[int], None]]:
    """Yield a function that advances the bar."""
    columns = (
        TextColumn(f"{label:<20}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeRemainingColumn(elapsed_when_finished=True),
    )
    with Progress(*columns, console=Console(stderr=True), refresh_per_second=4) as progress:
        bar = progress.add_task(label, total=total)
        yield lambda amount: progress.advance(bar, amount)


def tracked(items: Iterable[T], label: str, total: int) -> Iterator[T]:
    """The items, with a bar that follows them."""
    with progress_bar(label, total) as advance:
        for item in items:
            yield item
            advance(1)
