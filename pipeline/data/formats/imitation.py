"""The `imitation` library's trajectories: an .npz file, or since 0.4 a table with a row for each episode."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from pipeline.data.episode import Episode
from pipeline.data.formats.arrow import columns, read_table
from pipeline.data.formats.inventory import Arrays, Inventory
from pipeline.data.formats.source import Source, UnknownFormat, imported

_INFOS = "infos", "it is pickled"


def recognises(file: Arrays) -> bool:
    return "acts" in file and "indices" in file


def read(file: Arrays) -> Source:
    file.leave_out(*_INFOS)
    obs, actions, terminal, splits = map(file.read, ("obs", "acts", "terminal", "indices"))
    splits = splits.astype(int)
    rewards = file.read("rews") if "rews" in file else np.zeros(len(actions))
    if len(obs) != len(actions) + len(splits) + 1 or len(terminal) != len(splits) + 1:
        raise ValueError("its arrays disagree about the number of steps or episodes")
    pieces = zip(
        np.split(obs, splits + np.arange(1, len(splits) + 1)),
        np.split(actions, splits),
        np.split(rewards, splits),
        terminal,
        strict=True,
    )
    return Source("imitation", (imported(*arrays, terminated=bool(flag)) for *arrays, flag in pieces))


def read_folder(folder: Path, inventory: Inventory) -> Source:
    """As Hugging Face's `save_to_disk` writes it."""
    listed = inventory.json(folder / "state.json")["_data_files"]
    return read_tables([folder / Path(entry["filename"]).name for entry in listed], inventory)


def read_tables(paths: list[Path], inventory: Inventory) -> Source:
    if paths and not {"obs", "acts", "terminal"} <= set(names := read_table(paths[0]).column_names):
        raise UnknownFormat(paths[0], names)

    def episodes() -> Iterator[Episode]:
        for path in paths:
            table = read_table(path)
            for number in range(len(table)):
                row = columns(table.slice(number, 1), path, inventory)
                row.leave_out(*_INFOS)
                obs, actions, terminal = (row.read(name)[0] for name in ("obs", "acts", "terminal"))
                yield imported(obs, actions, row.optional("rews"), terminated=bool(terminal))

    return Source("imitation", episodes())
