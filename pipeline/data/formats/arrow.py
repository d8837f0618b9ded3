"""Arrow and Parquet tables, whose columns are the arrays."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from pipeline.common.errors import InputError
from pipeline.common.extras import import_extra
from pipeline.data.files import MOST_ARRAY_BYTES, RAGGED, UnusableArray, damage_named, require_real
from pipeline.data.formats.images import decoded
from pipeline.data.formats.inventory import Arrays, Inventory

PARQUET_SIGNATURE = b"PAR1"
_NEEDS = "lerobot", "Reading Arrow and Parquet tables"


def read_table(path: Path, only: tuple[str, ...] | None = None) -> Any:
    """A Parquet file, or an Arrow stream. Of a Parquet file, `only` names the columns to read if present."""
    is_parquet = require_real(path).startswith(PARQUET_SIGNATURE)
    with damage_named(path):
        if not is_parquet:
            arrow = import_extra("pyarrow", *_NEEDS)
            return arrow.ipc.open_stream(arrow.memory_map(str(path))).read_all()
        file = import_extra("pyarrow.parquet", *_NEEDS).ParquetFile(path)
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        values = sum(group.column(i).num_values for group in groups for i in range(group.num_columns))
        if 8 * values > MOST_ARRAY_BYTES:
            raise InputError(f"{path} is larger than the limit of {MOST_ARRAY_BYTES >> 30} GiB")
        return file.read(only and [name for name in only if name in file.schema_arrow.names])


def columns(table: Any, path: Path, inventory: Inventory) -> Arrays:
    return inventory.arrays(path, {name: partial(_column, table, name, path) for name in table.column_names})


def holds_images(column: Any) -> bool:
    return str(column.type).startswith("struct<bytes")


def _column(table: Any, name: str, path: Path) -> Any:
    column = table[name]
    if holds_images(column):
        if column[0]["bytes"].as_py() is None:
            raise UnusableArray(path, name, "names image files in place of holding them")
        return decoded(
            len(column), lambda start, stop: [cell["bytes"] for cell in column[start:stop].to_pylist()], path
        )
    values, shape = column.combine_chunks(), [len(column)]
    while hasattr(values, "value_lengths"):
        lengths = np.unique(values.value_lengths())
        if len(lengths) > 1 or values.null_count:
            raise UnusableArray(path, name, RAGGED)
        values = values.flatten()
        shape.append(int(lengths.sum()))
    return values.to_numpy(zero_copy_only=False).reshape(shape)
