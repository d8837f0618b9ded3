"""Write a run's metrics down as they arrive."""

from collections.abc import Iterable, Mapping

from pipeline.run_folder import RunFolder

CLOCKS = {
    "vision_updates": "vision updates",
    "cloning_updates": "cloning updates",
    "env_steps": "environment steps",
}
"""The columns that others are plotted against, in words. Each row has one."""


def log_metrics(folder: RunFolder, rows: Iterable[Mapping[str, float]], tensorboard: bool) -> None:
    if not tensorboard:
        for row in rows:
            folder.add_metrics(row)
        return
    from torch.utils.tensorboard import SummaryWriter  # An optional extra.

    with SummaryWriter(str(folder.path / "tensorboard")) as writer:
        for row in rows:
            folder.add_metrics(row)
            clock = clock_of(row)
            for name in row.keys() - {clock}:
                writer.add_scalar(name, row[name], row[clock])
            writer.flush()


def clock_of(row: Mapping[str, float]) -> str:
    return next(name for name in CLOCKS if name in row)
