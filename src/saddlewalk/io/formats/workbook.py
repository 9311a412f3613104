"""Excel and OpenDocument workbooks."""

import re
import shutil
import tempfile
import zipfile
from collections import defaultdict
from datetime import date, datetime, time, timedelta
from pathlib import Path
from typing import Any

import python_calamine

from saddlewalk.data.columns import find, listing
from saddlewalk.errors import DataError
from saddlewalk.io.formats.parts import Sheet, first_large, others_note
from saddlewalk.io.limits import check_cells
from saddlewalk.io.raw import RawTable
from saddlewalk.io.text.body import as_batch, read_body
from saddlewalk.io.text.header import read_header
from saddlewalk.io.text.layout import SAMPLE_ROWS, find_block

_BATCH_ROWS = 50_000


def read_workbook(path: Path, sheet: Sheet, decimal: str | None) -> RawTable:
    """The sheet asked for, or else the first visible one with a table that is not tiny."""
    is_zipped = zipfile.is_zipfile(path)
    if is_zipped:
        _check_span(path)
    with path.open("rb") as file:
        book = python_calamine.load_workbook(file)
    names = book.sheet_names
    tables = {}
    for name in names if sheet is None else [names[find(names, sheet, "sheet")]]:
        cells = _cells(book, name)
        times = _time_cells(cells)
        if is_zipped and any(_may_be_off(cells[row][column]) for row, column in times):
            _restore_times(cells, times, _cells(_without_formats(path), name))
        try:
            tables[name] = _read_sheet(cells, decimal)
        except DataError as error:
            if "no rows of numbers" not in str(error) or sheet is not None or len(names) == 1:
                raise
    if not tables:
        raise DataError(f"none of its sheets holds rows of numbers: {listing(names)}")
    shown = [s.name for s in book.sheets_metadata if s.visible == s.visible.Visible]
    rows = {name: len(table.columns[0].values) for name, table in tables.items()}
    chosen = first_large({name: rows[name] for name in shown if name in rows} or rows)
    tables[chosen].notes += others_note([chosen], list(tables), "sheet")
    return tables[chosen]


def _cells(book: python_calamine.CalamineWorkbook, name: str) -> list[list[Any]]:
    return book.get_sheet_by_name(name, load_merged_cells=False).to_python()


def _time_cells(cells: list[list[Any]]) -> list[tuple[int, int]]:
    """The places of all dates and times, which are turned into datetimes and timedeltas."""
    places = [
        (row, column)
        for row, line in enumerate(cells)
        for column, cell in enumerate(line)
        if isinstance(cell, date | time | timedelta)
    ]
    # A time past 24 h reads as a date in the workbook's first year, 1900 or 1904.
    years: dict[int, set[int]] = defaultdict(set)
    for row, column in places:
        years[column] |= {cell.year} if isinstance(cell := cells[row][column], date) else set()
    for row, column in places:
        cell = cells[row][column]
        if isinstance(cell, time):
            cell = datetime.combine(date.min, cell) - datetime.min
        elif isinstance(cell, date):
            cell = cell if isinstance(cell, datetime) else datetime.combine(cell, time())
            if years[column] == {1904}:
                cell -= datetime(1904, 1, 1)
            elif years[column] <= {1899, 1900}:  # Excel counts a 29 February that never was.
                cell -= datetime(1899, 12, 31 - (cell >= datetime(1900, 3, 1)))
        cells[row][column] = cell
    return places


def _may_be_off(cell: datetime | timedelta) -> bool:
    """Calamine rounds to whole milliseconds, and gives days 59 and 60 the same date."""
    if isinstance(cell, timedelta):
        return bool(cell.microseconds) or cell.days == 59
    return bool(cell.microsecond)


def _without_formats(path: Path) -> python_calamine.CalamineWorkbook:
    """The workbook with its times as the numbers of days that it stores."""
    with tempfile.TemporaryFile() as copy:
        with zipfile.ZipFile(path) as source, zipfile.ZipFile(copy, "w") as target:
            for name in source.namelist():
                if not name.startswith("xl/styles."):
                    with source.open(name) as old, target.open(name, "w") as new:
                        shutil.copyfileobj(old, new)
        copy.seek(0)
        return python_calamine.load_workbook(copy)


def _restore_times(
    cells: list[list[Any]], places: list[tuple[int, int]], days: list[list[Any]]
) -> None:
    """Correct the cells at these places by the numbers of days that the file stores."""
    for row, column in places:
        cell, day = cells[row][column], days[row][column]
        if isinstance(day, float) and isinstance(cell, timedelta):
            cells[row][column] = timedelta(days=day)
        elif isinstance(day, float):
            # In 15 digits, a date is stored to no better than 10 microseconds.
            rest = (day * 86400e6 - cell.microsecond + 5e5) % 1e6 - 5e5
            cells[row][column] += timedelta(microseconds=round(rest, -2))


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
            check_cells(rows, columns)


def _read_sheet(cells: list[list], decimal: str | None) -> RawTable:
    top = [[_text(cell) for cell in row] for row in cells[:SAMPLE_ROWS]]
    block = find_block(top)
    header = read_header(top[: block.start], block)
    width = len(header.names)
    batches = (
        as_batch(
            [[_text(cell) for cell in row] for row in cells[i : i + _BATCH_ROWS]], width, block
        )
        for i in range(block.start, len(cells), _BATCH_ROWS)
    )
    return read_body(batches, block, header, decimal)


def _text(cell: object) -> str:
    """A cell as text that reads back exactly, so that sheets take the same path as text files."""
    if isinstance(cell, float):
        text = repr(cell).removesuffix(".0")
        return text + "0" if text[-4:-3] == "." and "e" not in text else text  # 1.234 is ambiguous.
    if isinstance(cell, timedelta):
        minutes, seconds = divmod(abs(cell.total_seconds()), 60)
        sign = "-" * (cell.days < 0)
        return f"{sign}{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:09.6f}"
    return str(cell)
