"""Write a run's metrics down as they arrive."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

from pipeline.data.run_folder import RunFolder

CLOCKS = {
    "vision_updates": "vision updates",
    "cloning_updates": "cloning updates",
    "distill_updates": "distilling updates",
    "env_steps": "environment steps",
}
"""The columns that others are plotted against, in words. Each row has one."""


@contextmanager
def metrics_log(folder: RunFolder, tensorboard: bool) -> Iterator[Callable[[Mapping[str, float]], None]]:
    """Yield a function that logs a row."""
    if not tensorboard:
        yield folder.add_metrics
        return
    from torch.utils.tensorboard import SummaryWriter  # An optional extra.

    with SummaryWriter(str(folder.path / "tensorboard")) as writer:

        def log(row: Mapping[str, float]) -> None:
            folder.add_metrics(row)
            clock = clock_of(row)
            for name in row.keys() - {clock}:
                writer.add_scalar(name, row[name], row[clock])
            writer.flush()

        yield log


def clock_of(row: Mapping[str, float]) -> str:
    return next(name for name in CLOCKS if name in row)
