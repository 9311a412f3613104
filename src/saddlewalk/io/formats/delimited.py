"""Delimited and space-aligned text files."""

import codecs
import csv
import io
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import TextIO

import charset_normalizer
import pyarrow as pa
import pyarrow.csv

from saddlewalk.errors import DataError
from saddlewalk.io.cells import Kind, kind
from saddlewalk.io.formats.signatures import refuse_other_text
from saddlewalk.io.limits import LONGEST_LINE, check_bytes, check_columns
from saddlewalk.io.raw import RawTable, side_by_side
from saddlewalk.io.text.body import Batch, as_batch, read_body
from saddlewalk.io.text.header import read_header
from saddlewalk.io.text.layout import COMMENT, SAMPLE_ROWS, Block, Row, find_block, is_comment
from saddlewalk.io.text.numerals import settle
from saddlewalk.io.vendors.codesys import is_trace, trace_columns
from saddlewalk.io.vendors.influx import is_influx, joined_tables

BATCH_CHARACTERS = 1 << 22
SPACES = " "  # as a separator: any run of blanks
# A log has too few letters to tell more code pages apart: in GBK or Big5, even °C is a character.
_ENCODINGS = [
    *("ascii", "utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32"),
    *("cp1252", "cp1251", "gb2312"),
]


def read_text(path: Path, decimal: str | None, encoding: str | None) -> RawTable:
    check_bytes(path.stat().st_size, "text file")
    try:
        file = path.open(encoding=encoding or _encoding(path), errors="replace")
    except LookupError as error:
        raise DataError(f"there is no encoding {encoding!r}; try utf-8 or cp1252") from error
    with file:
        lines = _first_lines(file)
        refuse_other_text(lines)
        if is_trace(lines[0]):
            columns = side_by_side(trace_columns(_texts("".join(lines), file)))
            for column in columns:
                settle(column)
            return RawTable(columns)
        separator = _separator(lines, decimal)
        rows, ends = _rows(lines, separator)
        check_columns(max(map(len, rows)))
        block = find_block(rows)
        first = ends[block.start - 1] if block.start else 0
        above = _resplit(rows[: block.start], lines[:first], separator, len(block.kinds))
        header = read_header(above, block)

        def split(text: str, width: int = len(header.names)) -> Batch:
            return _split_quickly(text, separator, width) or _split(text, separator, width, block)

        if is_influx(header.names):
            names, tables = joined_tables(_texts("".join(lines), file), separator, split)
            if tables:
                units = dict(zip(header.names, header.units, strict=True))
                header = replace(header, names=names, units=[units.get(n, "") for n in names])
                top = (cells[:SAMPLE_ROWS].to_pylist() for cells in tables[0])
                return read_body(tables, find_block(list(zip(*top, strict=True))), header, decimal)
        batches = map(split, _texts("".join(lines[first:]), file))
        with ThreadPoolExecutor(1) as pool:
            return read_body(_ahead(batches, pool), block, header, decimal)


def _encoding(path: Path) -> str:
    """The library is shown the text from the first bytes that UTF-8 does not explain."""
    with path.open("rb") as file:
        head = file.read(1 << 20)
    text = codecs.utf_8_decode(head, "surrogateescape")[0]
    odd = re.search("[\0\udc80-\udcff]", text)
    sample = head[max(0, odd.start() - 16) // 4 * 4 :] if odd else b""
    match = charset_normalizer.from_bytes(
        sample, steps=1, chunk_size=256, threshold=100.0, cp_isolation=_ENCODINGS
    ).best()
    return match.encoding if match else "utf_8"


def _line(file: TextIO) -> str:
    line = file.readline(LONGEST_LINE + 1)
    if len(line) > LONGEST_LINE:
        refuse_other_text([_visible(line)])
        raise DataError(f"a line is longer than the limit of {LONGEST_LINE:,} characters")
    return line


def _first_lines(file: TextIO) -> list[str]:
    """The lines that the layout is read from; fewer if they are very long."""
    lines: list[str] = []
    size = 0
    while len(lines) < SAMPLE_ROWS and size < BATCH_CHARACTERS + LONGEST_LINE:
        if not (line := _line(file)):
            break
        lines.append(_visible(line))
        size += len(line)
    return lines


def _visible(text: str) -> str:
    """Without the padding of fixed-width exports, and the marks left by joining files."""
    for mark in "\0\x1a\ufeff":
        text = text.replace(mark, "") if mark in text else text  # The search is far quicker.
    return text


def _separator(lines: list[str], decimal: str | None) -> str:
    """The character between the cells of the rows that hold numbers."""
    lines = [line.strip("\n") for line in lines if not is_comment(re.split("[,;\t|\n]", line))]
    numeric = [line for line in lines if re.search(r"\d", line)]
    dense = [s for s in numeric if len(re.findall(r"\d", s)) >= len(re.findall(r"[^\W\d]", s))]
    sample = (dense if 4 * len(dense) > len(numeric) else numeric)[-40:]
    bare = [re.sub(r'"[^"]*"', "0", line) for line in sample]
    found = [mark for mark in ";\t|," if 2 * sum(mark in line for line in bare) > len(bare)]
    if len(found) > 1:
        import clevercsv  # Slow to import, and most files leave no choice.

        dialect = clevercsv.Detector().detect("\n".join(sample[-10:])[:20_000], delimiters=found)
        found = [dialect.delimiter] if dialect and dialect.delimiter else found
    if found != [","]:
        return found[0] if found else SPACES
    # The commas may be decimal marks, between blanks or in a file of one column.
    cells = [line.split() for line in bare]
    if all(kind(cell) in (Kind.NUMBER, Kind.STAMP, Kind.MISSING) for row in cells for cell in row):
        if all(len(row) > 1 and not any(c.endswith(",") for c in row) for row in cells):
            return SPACES
        names = [line for line in lines[: lines.index(sample[0])] if line not in numeric]
        titled = bool(names) and "," not in "".join(names) and len(names[-1].split()) == 1
        if decimal == "," or (titled and not any("." in line for line in bare)):
            return SPACES
    return ","


def _rows(lines: list[str], separator: str) -> tuple[list[Row], list[int]]:
    """The cells of each row, and how many lines have been read by its end."""
    if separator == SPACES:
        return [_words(line) for line in lines], list(range(1, len(lines) + 1))
    # A quote that is opened and not closed soon is a character like any other.
    lines = list(lines)
    quoted = [i for i, line in enumerate(lines) if line.count('"') % 2]
    while quoted:
        i = quoted.pop(0)
        if quoted and quoted[0] - i <= 10 and not COMMENT.match(lines[i]):
            quoted.pop(0)
        else:
            lines[i] = lines[i].replace('"', "\u2033")
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        pairs = [(row, reader.line_num) for row in reader]
    except csv.Error as error:
        raise DataError(f"it is not a table: {error}") from error
    return [row for row, _ in pairs], [end for _, end in pairs]


def _words(line: str) -> list[str]:
    """The cells of a space-aligned line. A date and its time of day are one cell."""
    if '"' not in line and ":" not in line:
        return line.split()
    cells = re.findall(r'"[^"]*"|(?:\d+[-/.]\w+[-/.]\d+ )?\d+:\S+(?: [AP]M)?|\S+', line)
    return [cell.strip('"') for cell in cells]


def _resplit(rows: list[Row], lines: list[str], separator: str, width: int) -> list[Row]:
    """Split the last lines above the data again, where they are separated unlike the data."""
    if len(rows) != len(lines):
        return rows
    patterns = [r"\s{2,}|\t", r"\s+(?![\[(/])(?<!/ )", ",", ";", r"\s+"]
    if separator == SPACES:
        patterns.append(r"(?<=[\])])\s+")
    for i in [i for i, line in enumerate(lines) if line.strip()][:-5:-1]:
        line = re.sub(r"^\s*(#+|%+|//|!)", "", lines[i]).strip()
        cells = _words(line) if separator == SPACES else rows[i]
        if len(cells) != width and (separator == SPACES or len(cells) == 1):
            splits = (re.split(pattern, line) for pattern in patterns)
            if width == 1:
                cells = [line]
            elif separator == SPACES and cells[:2] == ["Date", "Time"] and len(cells) == width + 1:
                cells = ["Date Time", *cells[2:]]
            else:
                cells = next((split for split in splits if len(split) == width), cells)
        elif separator != SPACES:
            break
        rows[i] = cells
    return rows


def _texts(text: str, file: TextIO) -> Iterator[str]:
    """`text` and the rest of the file, in pieces of whole rows."""
    # Once it has freed a block this large, glibc reuses the pieces' memory. Else it hands each back
    # to the system and faults it in again, which takes a fifth of the time.
    bytes(6 * BATCH_CHARACTERS)
    while text := text + file.read(BATCH_CHARACTERS) + _line(file):
        for _ in range(10):  # A quoted cell may hold line breaks.
            if '"' not in text or text.count('"') % 2 == 0:
                break
            text += _line(file)
        text = _visible(text)
        if text.strip():
            yield text
        text = ""


def _ahead(batches: Iterator[Batch], pool: ThreadPoolExecutor) -> Iterator[Batch]:
    """Split the next batch while this one is converted; Arrow does both without the GIL."""
    coming = pool.submit(next, batches, None)
    while batch := coming.result():
        coming = pool.submit(next, batches, None)
        yield batch


def _split_quickly(text: str, separator: str, width: int) -> Batch | None:
    """Split with Arrow, which takes only rows of one length; None if they are not."""
    if separator == SPACES and '""' in text:
        return None
    if separator == SPACES:
        separator = "\t"
        text = "\n".join(["\t".join(_words(line)) for line in text.split("\n")])
    elif '"' in text and f'{separator} "' in text:
        return None
    names = [str(column) for column in range(width)]
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(text.encode()),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=1 << 26),
            pyarrow.csv.ParseOptions(delimiter=separator),
            pyarrow.csv.ConvertOptions(
                check_utf8=False, column_types=dict.fromkeys(names, pa.string())
            ),
        )
    except pa.ArrowInvalid:
        return None
    if '"' in text and table.num_rows < text.count("\n"):
        return None  # A stray quote may have swallowed rows.
    return [
        column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
        for column in table.columns
    ]


def _split(text: str, separator: str, width: int, block: Block) -> Batch:
    rows, _ = _rows(io.StringIO(text).readlines(), separator)
    if separator == SPACES:
        filled = [row for row in rows if row]
        for row in filled[:-1]:  # The last row may be cut short.
            if len(row) < width and all(kind(cell) in (Kind.NUMBER, Kind.STAMP) for cell in row):
                raise DataError(
                    f"the row {' '.join(row)[:60]!r} has {len(row)} of {width} values, and blanks "
                    "do not show which are missing; write NaN there"
                )
    return as_batch(rows, width, block)
