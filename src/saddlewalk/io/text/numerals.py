"""Columns of text as numbers, in whichever way they are spelt."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from saddlewalk.arrays import Array, Mask
from saddlewalk.data.matching import SWITCH
from saddlewalk.errors import DataError
from saddlewalk.io.cells import MISSING, QUANTITY, Kind, decimal_votes, kind, to_number
from saddlewalk.io.raw import Column

_PLAIN = r"^[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?$"


def spread(cells: pa.Array, count: int = 200) -> list[str]:
    """A few cells from all over a column."""
    places = np.linspace(0, len(cells) - 1, min(count, len(cells))).astype(np.int64)
    return [cells[place].as_py() for place in places]


def matching(cells: pa.Array, pattern: str) -> Mask:
    return pc.match_substring_regex(cells, pattern).to_numpy(zero_copy_only=False)


def starts_of(cells: pa.StringArray) -> np.ndarray:
    """Where each cell begins in Arrow's buffer of characters, and where the last one ends."""
    return np.frombuffer(cells.buffers()[1], np.int32, len(cells) + 1, 4 * cells.offset)


def decimal_marks(columns: Sequence[pa.Array]) -> list[str | None]:
    """A column's own cells settle its decimal mark; if they cannot, the other columns do."""
    votes = []
    for cells in columns:
        marked = cells.filter(pc.or_(*(pc.match_substring(cells, mark) for mark in ".,")))
        sample = [re.sub(f"^{QUANTITY}$", r"\1", cell) for cell in spread(marked, 30)]
        votes.append(decimal_votes(sample))
    total = (sum(points for points, _ in votes), sum(commas for _, commas in votes))
    counts = [own if any(own) else total for own in votes]
    return ["," if commas > points else "." if points else None for points, commas in counts]


def plain_numbers(cells: pa.Array, mark: str | None) -> Array | None:
    """The numbers of a column in which every cell is plainly one or empty, or else None."""
    if mark == ",":
        if pc.any(pc.match_substring(cells, ".")).as_py():
            return None
        cells = pc.replace_substring(cells, ",", ".")
    few = cells[:: max(1, len(cells) // 50)]
    if matching(few, r"^\s|\s$").any():
        cells, few = pc.ascii_trim_whitespace(cells), pc.ascii_trim_whitespace(few)
    if not matching(few, f"{_PLAIN}|^(?i:nan)?$").all():
        return None  # A failing cast is slow, so a few cells are looked at first.
    # Marking the empty cells as null leaves the characters where they are.
    starts = starts_of(cells)
    if not cells.offset and not (filled := starts[1:] != starts[:-1]).all():
        buffers = [pa.py_buffer(np.packbits(filled, bitorder="little")), *cells.buffers()[1:]]
        cells = pa.Array.from_buffers(pa.string(), len(cells), buffers)
    try:
        return pc.cast(cells, "f8").to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None


def any_numbers(cells: pa.Array, mark: str | None) -> tuple[Array, np.ndarray | None]:
    """The numbers of any column, and the words that stand in place of some, if there are any."""
    cells = swapped = pc.utf8_trim_whitespace(cells)
    if mark == ",":
        swapped = pc.replace_substring(pc.replace_substring(cells, ".", "_"), ",", ".")
    plain = matching(swapped, _PLAIN)
    numbers = pc.cast(pc.if_else(plain, swapped, "nan"), "f8").to_numpy().copy()
    others = np.flatnonzero(~plain)
    others = others[~matching(cells.take(others), f"^({MISSING}|)$")]
    spellings = cells.take(others).dictionary_encode()
    read = [_number(cell, mark) for cell in spellings.dictionary.to_pylist()]
    numbers[others] = np.array(read, dtype=float)[spellings.indices.to_numpy()]
    wordy = others[np.isnan(numbers[others])]
    if not len(wordy):
        return numbers, None
    words = np.full(len(cells), "", dtype=object)
    words[wordy] = cells.take(wordy).to_pylist()
    return numbers, words


def _number(cell: str, mark: str | None) -> float | None:
    point, comma = to_number(cell, "."), to_number(cell, ",")
    if mark is None and None not in (point, comma) and point != comma:
        raise DataError(
            f"{cell!r} could be {comma:g} or {point:g}; "
            "give the decimal mark with --decimal (decimal=)"
        )
    first, second = (comma, point) if mark == "," else (point, comma)
    return second if first is None else first


def settle(column: Column) -> None:
    """Convert a column of text that, seen whole, holds switches, quantities or a few numbers."""
    cells = column.values = pc.ascii_trim_whitespace(column.values)
    sample = spread(cells)
    if not all(sample):
        sample = spread(cells.filter(pc.not_equal(cells, "")))
    sample = [cell for cell in sample if kind(cell) != Kind.MISSING]
    kinds = [kind(cell) for cell in sample]
    if sample and all(cell.lower() in SWITCH for cell in sample):
        place = pc.index_in(pc.utf8_lower(cells), pa.array(SWITCH))
        # A third state that the sample passed over makes it a column of labels.
        if matching(cells.filter(place.is_null()), f"^({MISSING}|)$").all():
            column.values = pa.array(SWITCH.values()).take(place).to_numpy()
        return
    if 2 * kinds.count(Kind.QUANTITY) > len(kinds):
        found = pc.struct_field(pc.extract_regex(cells, f"^{QUANTITY}$"), "unit")
        if len(units := pc.unique(found.drop_null())) == 1:
            cells = pc.replace_substring_regex(cells, f"^{QUANTITY}$", r"\1")
            column.unit, kinds = units[0].as_py(), []
    if 4 * kinds.count(Kind.NUMBER) >= len(kinds):
        column.values, column.words = any_numbers(cells.combine_chunks(), column.decimal)
