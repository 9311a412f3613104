"""Turning the rows of cells under a header into columns, a batch of rows at a time."""

from collections.abc import Iterable, Sequence
from itertools import zip_longest

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from saddlewalk.arrays import Mask
from saddlewalk.data.timenames import split_unit
from saddlewalk.errors import DataError
from saddlewalk.io.cells import MISSING, Kind, kind, tidy
from saddlewalk.io.limits import check_cells, check_values
from saddlewalk.io.raw import Column, RawTable
from saddlewalk.io.text.header import Header
from saddlewalk.io.text.layout import COMMENT, Block, Row, is_comment
from saddlewalk.io.text.numerals import (
    any_numbers,
    decimal_marks,
    matching,
    plain_numbers,
    settle,
    starts_of,
)
from saddlewalk.words import counted

Batch = list[pa.StringArray]  # one array of cells for each column
_TOTALS = r"(?i)^((grand )?(totals?|summe?|mean|average|avg|m(in|ax)(imum)?|std ?\w*):?)$"


def as_batch(rows: Sequence[Row], width: int, block: Block) -> Batch:
    """Rows of any length as columns; short rows are padded."""
    rows = [row for row in rows if len(row) > 1 or (row and (row[0].strip() or width == 1))]
    check_cells(len(rows), width)
    for row in rows:
        is_long = len(row) > width and any(kind(cell) == Kind.NUMBER for cell in row[width:])
        if is_long and not is_comment(row) and (kind(row[0]) != Kind.TEXT or block.fits(row)):
            raise DataError(
                f"the row that begins {' '.join(row[:4])[:60]!r} has {len(row)} cells, "
                f"but the table has {counted(width, 'column')}"
            )
    columns = list(zip_longest(*(row[:width] for row in rows), fillvalue=""))
    columns += [("",) * len(rows)] * (width - len(columns))
    return [pa.array(cells, pa.string()) for cells in columns]


def read_body(
    batches: Iterable[Batch], block: Block, header: Header, decimal: str | None
) -> RawTable:
    """Convert each batch as it comes, so that a large file is never in memory as text."""
    width = len(header.names)
    numeric = {column for column in block.values if block.kinds[column] == Kind.NUMBER}
    marks = [decimal] * width
    parts: list[list] = [[] for _ in range(width)]
    words: list[dict[int, np.ndarray]] = [{} for _ in range(width)]  # by the batch's first row
    remarks: list[str] = []
    empty = []
    rows = 0
    for batch in batches:
        if None in marks:
            marks = decimal_marks(batch)
        if _begin_with_digits(batch[0]):  # the usual case: no remark and no empty row
            empty.append(np.zeros(len(batch[0]), dtype=bool))
        else:
            batch = _without_remarks(batch, block, header, remarks)
            empty.append(_empty_rows(batch))
        for place, cells in enumerate(batch):
            numbers = plain_numbers(cells, marks[place]) if place in numeric else cells
            if numbers is None:
                numbers, found = any_numbers(cells, marks[place])
                words[place] |= {} if found is None else {rows: found}
            parts[place].append(numbers)
        rows += len(batch[0])
        check_values(rows * width)
    if len(remarks) > 2 * rows + 10:
        raise DataError(f"it is not a table: most lines are text, such as {remarks[0][:40]!r}")
    table = RawTable([], header.dt, list(header.notes), np.concatenate(empty))
    for place, (name, unit) in enumerate(zip(header.names, header.units, strict=True)):
        join = np.concatenate if place in numeric else pa.chunked_array
        column = Column(name, join(parts[place]), unit, decimal=marks[place])
        column.is_clock = place in header.clocks
        parts[place] = []
        pa.default_memory_pool().release_unused()
        if place not in numeric:
            settle(column)
        elif words[place]:
            column.words = np.full(rows, "", dtype=object)
            for first, found in words[place].items():
                column.words[first : first + len(found)] = found
        table.columns.append(column)
    if remarks:
        table.notes.append(
            f"{counted(len(remarks), 'row')} of text among or under the data "
            f"(such as {remarks[0][:40]!r}): skipped"
        )
    return table


def _begin_with_digits(cells: pa.StringArray) -> bool:
    """Read from Arrow's buffers, which is far quicker than a pattern."""
    starts = starts_of(cells)
    if not len(cells) or (starts[1:] == starts[:-1]).any():
        return False
    firsts = np.frombuffer(cells.buffers()[2], np.uint8).take(starts[:-1])
    return bool(firsts.min() >= ord("0") and firsts.max() <= ord("9"))


def _empty_rows(batch: Batch) -> Mask:
    empty = np.ones(len(batch[0]), dtype=bool)
    for cells in batch:
        if empty.any():
            blank = pc.ascii_is_space(cells).to_numpy(zero_copy_only=False)
            empty &= blank | (pc.binary_length(cells).to_numpy() == 0)
    return empty


def _without_remarks(batch: Batch, block: Block, header: Header, remarks: list[str]) -> Batch:
    """Move comments, footers and repeated headers from a batch to `remarks`."""
    # A label stands in the first column that is in use, or to the left of it.
    margin = next(column for column, held in enumerate(block.kinds) if held != Kind.EMPTY)
    first = pc.binary_join_element_wise(*batch[: margin + 1], "") if margin else batch[0]
    if margin and _begin_with_digits(first):
        return batch
    wordy = np.flatnonzero(~matching(first, r"^\s*[-+]?[.,]?[0-9]"))
    if not len(wordy):
        return batch
    first = pc.utf8_trim_whitespace(first.take(wordy))
    labelled = matching(first, "^(#|%|//|!|```)") & ~matching(first, f"^({MISSING})$")
    totals = matching(first, _TOTALS)
    if margin in block.values:
        label = pc.utf8_trim_whitespace(batch[0].take(wordy))
        repeated = pc.is_in(first, labels := pa.array(header.labels, pa.string()))
        labelled |= totals | pc.or_(repeated, pc.is_in(label, labels)).to_numpy(False)
    elif totals.any() and wordy[totals][0] >= len(batch[0]) - 5:  # Elsewhere "max" is a value.
        labelled |= totals
    valueless = np.ones_like(labelled)
    for column in block.values:
        valueless &= ~matching(batch[column].take(wordy), r"^\s*[-+(]?[.,]?[0-9]")
    keep = np.ones(len(batch[0]), dtype=bool)
    suspect = labelled | valueless
    rows = zip(*(cells.take(wordy[suspect]).to_pylist() for cells in batch), strict=True)
    for row, is_labelled, cells in zip(wordy[suspect], labelled[suspect], rows, strict=True):
        is_tag = COMMENT.match(cells[0]) and not is_comment(cells)
        if (is_labelled and not is_tag) or _is_prose(cells, block):
            _check_names(cells, block, header)
            keep[row] = False
            if text := " ".join(cells).strip(" `"):
                remarks.append(text)
    return [cells.filter(keep) for cells in batch]


def _is_prose(cells: Row, block: Block) -> bool:
    """Words and no values. One word in every column, as in OVER,OVER, stands for a sample."""
    kinds = {kind(cells[column]) for column in block.values}
    is_sample = len({cells[column] for column in block.values}) == 1
    has_values = kinds & {Kind.NUMBER, Kind.STAMP, Kind.QUANTITY}
    return Kind.TEXT in kinds and not has_values and not is_sample


def _check_names(cells: Row, block: Block, header: Header) -> None:
    """Logs may be joined end to end, but only if their columns are the same."""
    names = [split_unit(tidy(cells[column]))[0] for column in block.values]
    known = [header.names[column] for column in block.values]
    is_header = all(kind(name) == Kind.TEXT for name in names) and not COMMENT.match(cells[0])
    if is_header and names != known and set(names) & set(known) and len(set(known)) == len(known):
        raise DataError(
            f"a second table with other columns begins at {', '.join(cells)[:60]!r}; "
            "save each table as a file of its own"
        )
