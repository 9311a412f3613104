"""Excel and OpenDocument workbooks."""

import datetime
import re
import zipfile
from pathlib import Path

import python_calamine

from saddlewalk.data.columns import find, listing
from saddlewalk.errors import DataError
from saddlewalk.io.raw import RawTable
from saddlewalk.io.text.body import as_batch, read_body
from saddlewalk.io.text.layout import SAMPLE_ROWS, find_block, read_header

MOST_CELLS = 100_000_000  # in the rectangle that a sheet spans, all of which is held in memory
_BATCH_ROWS = 50_000


def read_workbook(path: Path, sheet: str | int | None, decimal: str | None) -> RawTable:
    """The sheet asked for, or else the first that holds a table of any size beside the others."""
    if zipfile.is_zipfile(path):
        _check_span(path)
    with path.open("rb") as file:
        book = python_calamine.load_workbook(file)
    names = book.sheet_names
    tables = {}
    for name in names if sheet is None else [names[find(names, sheet, "sheet")]]:
        try:
            cells = book.get_sheet_by_name(name, load_merged_cells=False).to_python()
            tables[name] = _read_sheet(cells, decimal)
        except DataError as error:
            if "no rows of numbers" not in str(error) or sheet is not None or len(names) == 1:
                raise
    if not tables:
        raise DataError(f"none of its sheets holds rows of numbers: {listing(names)}")
    rows = {name: len(table.columns[0].values) for name, table in tables.items()}
    large = [name for name in tables if 10 * rows[name] > max(rows.values())]
    table = tables[large[0]]
    if others := [name for name in tables if name != large[0]]:
        table.notes.append(f"read the sheet {large[0]!r}, not {listing(others)} (see --sheet)")
    return table


def _check_span(path: Path) -> None:
    """Refuse a sheet whose few cells lie so far apart that its rectangle would fill the memory."""
    with zipfile.ZipFile(path) as archive:
        for name in archive.namelist():
            if not name.startswith("xl/"):
                continue
            rows = columns = 0
            with archive.open(name) as member:
                tail = b""
                while chunk := member.read(1 << 22):
                    # Cells that are formatted but empty end in "/>" and take no room.
                    cells = re.findall(rb"""\sr=["']([A-Z]+)(\d+)["'][^>]*(?<!/)>""", tail + chunk)
                    tail = chunk[-200:]
                    for letters in {letters for letters, _ in cells}:
                        number = sum((c - 64) * 26**i for i, c in enumerate(letters[::-1]))
                        columns = max(columns, number)
                    rows = max([rows, *(int(row) for _, row in cells)])
            if rows * columns > MOST_CELLS:
                raise DataError(
                    f"a sheet spans {rows:,} rows and {columns:,} columns, over the limit of "
                    f"{MOST_CELLS:,} cells; delete stray cells, or save it as CSV"
                )


def _read_sheet(cells: list[list], decimal: str | None) -> RawTable:
    top = [[_text(cell) for cell in row] for row in cells[:SAMPLE_ROWS]]
    block = find_block(top)
    header = read_header(top[: block.start], block)
    width = len(header.names)
    batches = (
        as_batch([[_text(cell) for cell in row] for row in cells[i : i + _BATCH_ROWS]], width)
        for i in range(block.start, len(cells), _BATCH_ROWS)
    )
    return read_body(batches, block, header, decimal)


def _text(cell: object) -> str:
    """A cell as text that reads back exactly, so that sheets take the same path as text files."""
    if isinstance(cell, float):
        text = repr(cell).removesuffix(".0")
        return text + "0" if text[-4:-3] == "." and "e" not in text else text  # 1.234 is ambiguous.
    if isinstance(cell, datetime.timedelta):
        minutes, seconds = divmod(cell.total_seconds(), 60)
        return f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:09.6f}"
    return str(cell)
