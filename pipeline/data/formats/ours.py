"""What other tools have added to a demo file of ours, which a copy of its episodes does not take along."""

from pathlib import Path

from pipeline.data.formats.inventory import Inventory
from pipeline.data.hdf5 import read_record

_ARRAYS = "actions", "rewards", "dones", "terminated", "truncated", "states", "driven"


def extra_arrays(path: Path) -> list[str]:
    inventory, keys = Inventory(path), read_record(path).spaces.obs_shapes
    names = [*_ARRAYS, *(f"{group}/{key}" for group in ("obs", "next_obs", "final_obs") for key in keys)]
    ours = [f"data/{demo}/{name}" for demo in inventory.hdf5(path).group("data") for name in names]
    for name in (*ours, "mask/kept", "mask/failed"):
        inventory.mark_read(path, name)
    return inventory.left_out()
