"""Turning the rows of cells under a header into columns, a batch of rows at a time."""

import re
from collections.abc import Iterable, Sequence
from itertools import zip_longest

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from saddlewalk.arrays import Array, Mask
from saddlewalk.data.cells import MISSING, QUANTITY, Kind, decimal_votes, kind, tidy, to_number
from saddlewalk.data.columns import Column, RawTable, counted
from saddlewalk.data.layout import COMMENT, Block, Header, Row
from saddlewalk.errors import DataError

Batch = list[pa.StringArray]  # one array of cells for each column
_PLAIN = r"^[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?$"
_SUMMARY = re.compile(r"(?i)(grand )?(totals?|summe?|mean|average|avg|m(in|ax)(imum)?|std ?\w*):?")
_SWITCH = {"true": 1.0, "on": 1.0, "yes": 1.0, "false": 0.0, "off": 0.0, "no": 0.0}


def as_batch(rows: Sequence[Row], width: int) -> Batch:
    """Rows of any length as columns; short rows are padded."""
    rows = [row for row in rows if len(row) > 1 or (row and row[0].strip())]
    for row in rows:
        is_data = len(row) > width and kind(row[0]) != Kind.TEXT and not COMMENT.match(row[0])
        if is_data and any(kind(cell) == Kind.NUMBER for cell in row[width:]):
            raise DataError(
                f"the row that begins {' '.join(row[:4])[:60]!r} has {len(row)} cells, "
                f"but the table has {counted(width, 'column')}"
            )
    columns = list(zip_longest(*(row[:width] for row in rows), fillvalue=""))
    columns += [("",) * len(rows)] * (width - len(columns))
    return [pa.array(cells, pa.string()) for cells in columns]


def spread(cells: pa.Array, count: int = 200) -> list[str]:
    """A few cells from all over a column."""
    places = np.unique(np.linspace(0, len(cells) - 1, min(count, len(cells))).astype(np.int64))
    return cells.take(places).to_pylist()


def read_body(
    batches: Iterable[Batch], block: Block, header: Header, decimal: str | None
) -> RawTable:
    """Convert each batch as it comes, so that a large file is never in memory as text."""
    body = _Body(block, header, decimal)
    for batch in batches:
        body.add(batch)
    return body.table()


class _Body:
    def __init__(self, block: Block, header: Header, decimal: str | None) -> None:
        self.header, self.values = header, block.values
        width = len(header.names)
        self.numeric = [c for c in block.values if block.kinds[c] == Kind.NUMBER]
        self.marks = [decimal] * width
        self.parts: list[list] = [[] for _ in range(width)]
        self.unreadable: dict[int, list[str]] = {}
        self.skipped: list[str] = []
        self.empty: list[Mask] = []

    def add(self, batch: Batch) -> None:
        if None in self.marks:
            self._find_marks(batch)
        numbers = {c: self._quick(batch[c], c) for c in self.numeric}
        empty = np.zeros(len(batch[0]), dtype=bool)
        if (
            not numbers
            or numbers.get(0, next(iter(numbers.values()))) is None
            or self._labelled(batch)
        ):
            batch, empty = self._without_remarks([pc.utf8_trim_whitespace(c) for c in batch])
            numbers = {}
        self.empty.append(empty)
        for column, cells in enumerate(batch):
            if column not in self.numeric:
                self.parts[column].append(cells)
            else:
                quick = numbers.get(column)
                self.parts[column].append(self._numbers(cells, column) if quick is None else quick)

    def _labelled(self, batch: Batch) -> bool:
        """Whether a row with numbers may yet be a remark, by the word in its first cell."""
        return 0 not in self.numeric and bool(self._remark_like(batch[0]).any())

    @staticmethod
    def _remark_like(cells: pa.Array) -> Mask:
        return pc.match_substring_regex(cells, r"^[^-+0-9.]").to_numpy(zero_copy_only=False)

    def _find_marks(self, batch: Batch) -> None:
        """A column's own cells settle its decimal mark; if they cannot, the other columns do."""
        votes = []
        for cells in batch:
            marked = cells.filter(pc.match_substring_regex(cells, r"[0-9][.,]|[.,][0-9]"))
            sample = [re.sub(f"^{QUANTITY}$", r"\1", cell) for cell in spread(marked, 50)]
            votes.append(decimal_votes(sample))
        total = (sum(points for points, _ in votes), sum(commas for _, commas in votes))
        for column, own in enumerate(votes):
            points, commas = own if any(own) else total
            if points or commas:
                self.marks[column] = self.marks[column] or ("," if commas > points else ".")

    def _quick(self, cells: pa.Array, column: int) -> Array | None:
        """The numbers of a column in which every cell is plainly one, or else None."""
        if self.marks[column] == ",":
            if pc.any(pc.match_substring(cells, ".")).as_py():
                return None
            cells = pc.replace_substring(cells, ",", ".")
        for padded in (False, True):
            try:
                trimmed = pc.utf8_trim_whitespace(cells) if padded else cells
                # A failing cast is slow, so a few cells try it first.
                pc.cast(trimmed[:: max(1, len(cells) // 50)], pa.float64())
                return pc.cast(trimmed, pa.float64()).to_numpy()
            except pa.ArrowInvalid:
                continue
        return None

    def _numbers(self, cells: pa.Array, column: int) -> Array:
        """The numbers of a column, however they are spelt; NaN for any other cell."""
        cells = pc.utf8_trim_whitespace(cells)
        mark = self.marks[column]
        swapped = cells
        if mark == ",":
            swapped = pc.replace_substring(pc.replace_substring(cells, ".", "_"), ",", ".")
        plain = pc.match_substring_regex(swapped, _PLAIN)
        numbers = pc.cast(pc.if_else(plain, swapped, "nan"), pa.float64()).to_numpy().copy()
        missing = pc.match_substring_regex(cells, f"^({MISSING}|)$")
        others = pc.indices_nonzero(pc.invert(pc.or_(plain, missing)))
        for row, cell in zip(others.to_pylist(), cells.take(others).to_pylist(), strict=True):
            point, comma = to_number(cell, "."), to_number(cell, ",")
            if mark is None and None not in (point, comma) and point != comma:
                raise DataError(
                    f"{cell!r} in column {self._name(column)} could be {comma:g} or {point:g}; "
                    "give the decimal mark with --decimal (decimal=)"
                )
            first, second = (comma, point) if mark == "," else (point, comma)
            if first is None and second is None:
                self.unreadable.setdefault(column, []).append(cell)
            else:
                numbers[row] = second if first is None else first
        return numbers

    def _name(self, column: int) -> str:
        return repr(self.header.names[column]) if self.header.names[column] else str(column + 1)

    def _without_remarks(self, batch: Batch) -> tuple[Batch, Mask]:
        """Drop comments, footers and repeated headers. Also returns which rows are empty."""
        lengths = sum(pc.binary_length(cells).to_numpy() for cells in batch)
        keep = np.ones(len(batch[0]), dtype=bool)
        first = batch[0].to_pylist() if self._remark_like(batch[0]).any() else []
        digits = np.zeros_like(keep)
        for column in self.values:
            digits |= pc.match_substring_regex(batch[column], r"^[-+(]?[0-9.,]").to_numpy(False)
        for row in np.flatnonzero((self._remark_like(batch[0]) | ~digits) & (lengths > 0)).tolist():
            label = first[row] if first else ""
            is_label = tidy(label) in self.header.labels and 0 in self.values
            is_remark = is_label or COMMENT.match(label) or _SUMMARY.fullmatch(label)
            if is_remark or not digits[row]:
                cells = [column[row].as_py() for column in batch]
                if is_remark or self._is_prose(cells):
                    self._check_names(cells)
                    self.skipped.append(" ".join(cells).strip())
                    keep[row] = False
        return [cells.filter(keep) for cells in batch], np.asarray(lengths == 0)[keep]

    def _is_prose(self, cells: list[str]) -> bool:
        """Words and no values. In a single column a word stands for a sample."""
        kinds = {kind(cells[column]) for column in self.values}
        has_values = kinds & {Kind.NUMBER, Kind.STAMP, Kind.QUANTITY}
        return Kind.TEXT in kinds and not has_values and len(cells) > 1

    def _check_names(self, cells: list[str]) -> None:
        names = [tidy(re.split(r"[\[(]| / ", cell)[0]) for cell in cells]
        known = [name.split("[")[0].split("(")[0] for name in self.header.names]
        shared = {name for name in names if name} & set(known)
        differ = any(names[c] != known[c] for c in self.values)
        if shared and differ and all(kind(cells[c]) == Kind.TEXT for c in self.values):
            if not COMMENT.match(cells[0]):
                raise DataError(
                    f"a second table with other columns begins at {', '.join(cells)[:60]!r}; "
                    "save each table as a file of its own"
                )

    def table(self) -> RawTable:
        columns = []
        for column, (name, unit) in enumerate(
            zip(self.header.names, self.header.units, strict=True)
        ):
            parts, self.parts[column] = self.parts[column], []
            if column in self.numeric:
                columns.append(Column(name, np.concatenate(parts), unit))
            else:
                columns.append(
                    self._other(pa.chunked_array(parts), column, Column(name, None, unit))
                )
            del parts
            pa.default_memory_pool().release_unused()
        notes = [
            f"{counted(len(cells), 'cell')} of column {self._name(column)} held no number "
            f"(such as {cells[0][:30]!r}): read as missing"
            for column, cells in self.unreadable.items()
        ]
        if self.skipped:
            notes.append(
                f"{counted(len(self.skipped), 'row')} of text among or under the data "
                f"(such as {self.skipped[0][:40]!r}): skipped"
            )
        return RawTable(columns, self.header.dt, notes, np.concatenate(self.empty))

    def _other(self, cells: pa.ChunkedArray, index: int, column: Column) -> Column:
        """A column that the top rows did not show to be numbers, judged on all its cells."""
        cells = pc.utf8_trim_whitespace(cells)
        sample = spread(cells.filter(pc.not_equal(cells, "")))
        kinds = [kind(cell) for cell in sample if kind(cell) != Kind.MISSING]
        words = {cell.lower() for cell in sample if kind(cell) != Kind.MISSING}
        if words and words <= _SWITCH.keys():
            place = pc.index_in(pc.utf8_lower(cells), pa.array(_SWITCH))
            if (
                words >= set(pc.unique(pc.utf8_lower(cells)).to_pylist()) - {"", "nan"}
                or len(words) > 1
            ):
                column.values = pa.array(_SWITCH.values()).take(place).to_numpy(False)
                return column
        if 2 * kinds.count(Kind.QUANTITY) > len(kinds):
            units = pc.struct_field(pc.extract_regex(cells, f"^{QUANTITY}$"), "unit")
            if len(found := pc.unique(units.drop_null())) == 1:
                cells = pc.replace_substring_regex(cells, f"^{QUANTITY}$", r"\1")
                column.unit, kinds = found[0].as_py(), []
        if 4 * kinds.count(Kind.NUMBER) >= len(kinds):
            column.values = np.concatenate(
                [self._numbers(part, index) for part in cells.chunks] or [[]]
            )
        else:
            column.values = cells
        return column
