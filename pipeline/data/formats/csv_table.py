"""A CSV file of numbers, as loggers and spreadsheets write it, parsed by the standard `csv` module."""

import csv
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import SupportsIndex

import numpy as np

from pipeline.common.arrays import Array
from pipeline.common.errors import InputError
from pipeline.data.formats.source import TRUTH_WORDS, UnknownFormat

_SEPARATORS = ",;\t| "
_SAMPLED_LINES, _BLOCK_ROWS = 200, 4096
_NUMBER = re.compile(r"[-+\u2212]?[.,]?[0-9][0-9.,]*([eE][-+]?[0-9]+)?")
_THOUSANDS = r"[-+]?[1-9][0-9]{{0,2}}(\{0}[0-9]{{3}})+"
_Row = tuple[int, list[str]]


@dataclass(eq=False)
class Column:
    name: str
    blocks: list[Array] = field(default_factory=list)
    """NaN where a cell is empty or is no number."""
    texts: dict[int, str] = field(default_factory=dict)
    """By row, the cells that are neither empty nor numbers."""

    @property
    def values(self) -> Array:
        self.blocks = [np.concatenate(self.blocks)] if len(self.blocks) > 1 else self.blocks
        return self.blocks[0]


@dataclass(frozen=True)
class Table:
    path: Path
    columns: list[Column]
    lines: list[int]
    """Of each row in the file, counted from 1."""
    sections: list[int]
    """The rows above which the header is repeated, as in logs that were appended to one another."""
    skipped: list[int]
    """The lines that hold titles and comments."""

    def fault(self, row: SupportsIndex, text: str) -> InputError:
        return InputError(f"{self.path}, line {self.lines[row]}: {text}")


def read_table(
    path: Path, encoding: str, separator: str | None, decimal: str | None, is_heading: Callable[[str], bool]
) -> Table:
    """The header is the fullest line of words, preferably one with a cell that `is_heading`."""
    try:
        with path.open(encoding=encoding, newline="") as file:
            sample = list(islice(file, _SAMPLED_LINES))
            separator = separator or max(_SEPARATORS, key=lambda each: _count_numbers(sample, each))
            return _parse(path, _rows(chain(sample, file), separator), separator, decimal, is_heading)
    except UnicodeError as error:
        raise InputError(
            f"{path} is not text in {encoding.removesuffix('-sig')}: save it as CSV UTF-8, "
            "or name its encoding, as in csv.encoding=utf-16 or csv.encoding=cp1252"
        ) from error
    except csv.Error as error:
        raise InputError(f"{path} cannot be read as CSV, perhaps for an unclosed quote: {error}") from error


def _rows(lines: Iterator[str], separator: str) -> Iterator[_Row]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    for cells in reader:
        stripped = [cell.strip() for cell in cells]
        if any(stripped):
            yield reader.line_num, stripped


def _is_data(cells: list[str]) -> bool:
    return sum(bool(_NUMBER.fullmatch(cell)) for cell in cells) >= 2 and not cells[0].startswith("#")


def _count_numbers(sample: list[str], separator: str) -> int:
    rows = (line.split(separator) for line in sample)
    return sum(
        bool(_NUMBER.fullmatch(cell.strip().strip('"'))) for row in rows if len(row) > 1 for cell in row
    )


def _parse(
    path: Path, rows: Iterator[_Row], separator: str, decimal: str | None, is_heading: Callable[[str], bool]
) -> Table:
    top = list(islice(rows, _BLOCK_ROWS))
    place = _find_header(path, top, is_heading)
    header = top[place][1]
    if above := [line for line, cells in top[:place] if _is_data(cells) and _NUMBER.fullmatch(cells[0])]:
        raise InputError(
            f"{path}, line {above[0]}: these numbers lie above the header in line {top[place][0]}"
        )
    # Below it, a line of units has no number.
    begins = next(index for index in range(place + 1, len(top)) if any(map(_NUMBER.fullmatch, top[index][1])))
    names = [header[0].lstrip("#% "), *header[1:]]
    if separator == " " and header[0] in ("#", "%"):
        names = header[1:]
    skipped = [line for index, (line, _) in enumerate(top[:begins]) if index != place]
    table = Table(path, [Column(name) for name in names], [], [], skipped)
    decimal = decimal or _decimal_mark(path, top[begins:], separator)
    rest, words = chain(top[begins:], rows), dict[str, str]()
    while block := list(islice(rest, _BLOCK_ROWS)):
        first, kept = len(table.lines), []
        for line, cells in block:
            if cells == header:
                table.sections.append(len(table.lines))
            elif cells[0].startswith("#") and not _is_data(cells[1:]):
                table.skipped.append(line)
            elif any(cells[len(names) :]):
                raise InputError(
                    f"{path}, line {line}: it has {len(cells)} cells, and the header {len(names)}"
                )
            else:
                table.lines.append(line)
                kept.append(cells)
        transposed = zip_longest(*kept, [""] * len(names), fillvalue="")
        for column, cells_ in zip(table.columns, transposed, strict=False):
            values = _numbers(cells_[:-1], decimal)
            column.blocks.append(values)
            odd = np.flatnonzero(~np.isfinite(values)).tolist()
            column.texts |= {
                first + row: words.setdefault(cells_[row], cells_[row]) for row in odd if cells_[row]
            }
    return table


def _find_header(path: Path, top: list[_Row], is_heading: Callable[[str], bool]) -> int:
    rows = [cells for _, cells in top]
    if rows and re.match(r'[{[]\s*($|["{[0-9-])', rows[0][0]):
        raise UnknownFormat(path, "text that looks like JSON")
    data = [index for index, cells in enumerate(rows) if _is_data(cells)]
    if not data:
        raise UnknownFormat(
            path, "text with no rows of numbers" + (f", from {rows[0][0][:30]!r} on" if rows else "")
        )
    filled = {index: sum(map(bool, rows[index])) for index in range(data[-1]) if not _is_data(rows[index])}
    named = [index for index, count in filled.items() if count > 1 and any(map(is_heading, rows[index]))]
    if candidates := named or [index for index, count in filled.items() if count > 1 and index < data[0]]:
        return max(candidates, key=filled.__getitem__)
    raise InputError(f"{path} has no header: add a line that names its columns above line {top[data[0]][0]}")


def _decimal_mark(path: Path, rows: list[_Row], separator: str) -> str:
    """The mark that can only be a decimal one. 1,234 alone could also be a thousand and more."""
    numbers = [(line, cell) for line, cells in rows for cell in cells if _NUMBER.fullmatch(cell)]
    marked = {mark: [(line, cell) for line, cell in numbers if mark in cell] for mark in ".,"}
    votes = {
        mark: sum(
            cell.count(mark) == 1
            and other not in cell.partition(mark)[2]
            and not re.fullmatch(_THOUSANDS.format(mark), cell)
            for _, cell in marked[mark]
        )
        for mark, other in (".,", ",.")
    }
    doubtful = marked[","] or (marked["."] if separator == ";" else [])
    if doubtful and not any(votes.values()):
        line, cell = doubtful[0]
        raise InputError(
            f"{path}, line {line}: {cell} can be read in two ways: add csv.decimal=point or comma"
        )
    return "," if votes[","] > votes["."] else "."


def _numbers(cells: tuple[str, ...], decimal: str) -> Array:
    if decimal == "." and "_" not in "".join(cells):  # Python would read the label 1_2 as twelve.
        try:
            return np.array(cells, float)
        except ValueError:
            pass
    return np.array([_number(cell, decimal) for cell in cells], float)


def _number(cell: str, decimal: str) -> float:
    """The other mark makes it no number: as one of thousands, it is too easily a slip."""
    if not _NUMBER.fullmatch(cell):
        return float(TRUTH_WORDS.get(cell.lower(), np.nan))
    try:
        return (
            np.nan
            if ".,".replace(decimal, "") in cell
            else float(cell.replace(",", ".").replace("\u2212", "-"))
        )
    except ValueError:
        return np.nan
