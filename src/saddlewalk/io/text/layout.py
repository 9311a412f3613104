"""Finding the block of numbers in rows of cells, and the names and units above it."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from saddlewalk.data.timenames import split_unit, time_rank
from saddlewalk.errors import DataError
from saddlewalk.io.settings import settings_dt
from saddlewalk.io.text.cells import Kind, is_unit, kind, tidy

Row = Sequence[str]
SAMPLE_ROWS = 600  # The layout is read from this many rows at the top.
COMMENT = re.compile(r"\s*(#(?![A-Za-z/0]+[!?]|N/A|NV)|%|//|!|```)")
_VALUES = (Kind.NUMBER, Kind.QUANTITY, Kind.STAMP)
_BLANK = (Kind.EMPTY, Kind.MISSING)


@dataclass(frozen=True)
class Block:
    """Where the data begin, and what each column mostly holds."""

    start: int
    kinds: tuple[Kind, ...]
    is_numbered: bool = False  # whether the first column counts the rows

    @property
    def values(self) -> list[int]:
        """The columns that are well filled with numbers or stamps."""
        return [column for column, held in enumerate(self.kinds) if held in _VALUES]


@dataclass(frozen=True)
class Header:
    """What the rows above the data say. Names and units are '' where there are none."""

    names: list[str]
    units: list[str]
    dt: float | None
    labels: frozenset[str]  # the first cells of those rows, which joined logs repeat


def find_block(rows: Sequence[Row]) -> Block:
    """Find the data in the first rows of a file."""
    cells = [[] if row and COMMENT.match(row[0]) else [kind(c) for c in row] for row in rows]
    kinds = _column_kinds(cells)
    values = Block(0, kinds).values
    fits = [sum(c < len(row) and row[c] == kinds[c] for c in values) for row in cells]
    words = [
        [c for c in values if c < len(row) and row[c] != kinds[c] and row[c] not in _BLANK]
        for row in cells
    ]
    clean = [i for i in range(len(rows)) if fits[i] and not words[i]]
    if not clean:
        raise DataError("it holds no rows of numbers")
    # A few rows of numbers above a row of names are settings, not data.
    headings = [
        i
        for i in range(clean[-1])
        if len(words[i]) >= max(min(2, len(values)), len(values) / 2) and not fits[i]
    ]
    top = -1
    for i in headings:
        above = sum(j < i and (cells[j][0] != Kind.TEXT or kinds[0] == Kind.TEXT) for j in clean)
        repeated = above and any(rows[j] == rows[i] for j in headings if j < i)
        if above <= min(20, len(clean) / 3) and not repeated:
            top = i
    below = [i for i in clean if i > top]
    start = next((i for i in below if len(cells[i]) > values[-1]), below[0])
    if top < 0 and _counts_columns(rows[start:]):
        start += 1
    # Under the names, a row with missing or spoilt cells is data all the same.
    for i in reversed(range(top + 1, start) if top >= 0 else ()):
        is_labelled = values[0] in words[i] and not re.search(r"\d", rows[i][values[0]])
        says_missing = any(re.search("(?i)[an]", cell) for cell in rows[i]) and not words[i]
        if is_labelled or (words[i] and not fits[i]):
            break
        if cells[i] and (fits[i] or says_missing):
            start = i
    labels = [row[0].strip() for row in rows[start : start + 5] if row]
    counts = [int(label) - i for i, label in enumerate(labels) if label.isdecimal()]
    return Block(start, kinds, len(counts) == len(labels) and len(set(counts)) == 1)


def _column_kinds(cells: list[list[Kind]]) -> tuple[Kind, ...]:
    """What each column holds in most of the rows that look like data."""
    rows = [row for row in cells if any(held in _VALUES for held in row)]
    # Settings are written as a word and a value; where there is a choice, such rows do not vote.
    unlabelled = [row for row in rows if row[0] != Kind.TEXT]
    rows = unlabelled if 4 * len(unlabelled) > len(rows) else rows
    if not rows:
        return ()
    width = Counter(map(len, rows)).most_common(1)[0][0]
    kinds = []
    for column in range(width):
        count = Counter(row[column] if column < len(row) else Kind.EMPTY for row in rows)
        missing = count.pop(Kind.MISSING, 0)
        count[Kind.NUMBER] += missing * bool(count[Kind.NUMBER] or not count.total())
        kinds.append(count.most_common(1)[0][0])
    return tuple(kinds)


def _counts_columns(rows: Sequence[Row]) -> bool:
    """Whether the first row is 0, 1, 2... above decimals, as pandas names a bare array."""
    first = [cell.strip() for cell in rows[0] if cell.strip()]
    decimals = len(rows) > 1 and all("." in cell for cell in rows[1][-len(first) :])
    return len(first) > 1 and first == [str(i) for i in range(len(first))] and decimals


def read_header(rows: Sequence[Row], block: Block) -> Header:
    """Read names, units and a stated sample time from the rows above the data."""
    above = [[tidy(cell) for cell in row] for row in rows]
    for row in above:
        if row and (row[0] != "#" or len(row) == 1):
            row[0] = re.sub(r"^(#+|%+(?=.)|//|!)\s*", "", row[0])
    table = _heading_rows(above, block)
    width = max([len(block.kinds), *(len(row) for row in table[-1:])])
    table = [(row + [""] * width)[:width] for row in table]
    names, units = _names_and_units(table, block.values) if table else ([""] * width, [])
    for row in above:
        if row and re.fullmatch(r"(?i)(y_unit_label|(vertical |y ?)?units?):?", row[0]):
            units = units or ["", *row[1:]]
    units = [re.sub(r"^[\[(](.*)[\])]$", r"\1", unit) for unit in (units + [""] * width)[:width]]
    pairs = [split_unit(name) for name in _titles(names)]
    return Header(
        [name for name, _ in pairs],
        [own or unit.strip("-") for (_, own), unit in zip(pairs, units, strict=True)],
        settings_dt(above),
        frozenset(tidy(row[0]) for row in rows if row and kind(row[0]) == Kind.TEXT),
    )


def _titles(names: list[str]) -> list[str]:
    """CASSY Lab writes DEF="title" symbol / unit; the titles are the names."""
    if not names[0].startswith("DEF="):
        return names
    return [re.sub(r'^(?:DEF=)?"?(.*?)"? \S+( / \S+)?$', r"\1\2", name) for name in names]


def _heading_rows(above: list[list[str]], block: Block) -> list[list[str]]:
    """The rows just above the data that have a cell over most columns."""
    values, passed, has_names = block.values, 0, False
    found: list[list[str]] = []
    for row in reversed(above):
        # R and pandas give the row numbers no name, and no cell for one.
        if block.is_numbered and len(row) == len(block.kinds) - 1 == values[-1] > 1 and all(row):
            row = ["", *row]
        filled = sum(c < len(row) and bool(row[c]) for c in values)
        if row and all(re.fullmatch(r"[-=_*+]{3,}", cell) for cell in row if cell) and any(row):
            continue
        is_units = any(row) and not found and all(is_unit(cell) for cell in row if cell)
        named = filled >= min(2, len(values)) or (filled and not row[0])
        if is_units or (named and 2 * filled >= len(values)):
            found.append(row)
            cells = [cell for cell in row if cell]
            has_names |= filled == len(values) and not all(map(is_unit, cells))
        elif has_names or (passed := passed + any(row)) > 3:
            break
    return found[:6][::-1]


def _names_and_units(table: list[list[str]], values: list[int]) -> tuple[list[str], list[str]]:
    def unit_share(row: list[str]) -> float:
        cells = [row[c] for c in values if row[c]]
        return sum(map(is_unit, cells)) / max(1, len(cells))

    def as_names(row: list[str]) -> tuple[bool, int, bool]:
        """Names hold no measurements, differ from each other, and often include a clock's."""
        cells = [row[c] for c in values if row[c]]
        measured = any(kind(c) in (Kind.NUMBER, Kind.STAMP) and not c.isdecimal() for c in cells)
        return not measured, len(set(cells)), any(time_rank(*split_unit(c)) == 2 for c in cells)

    # A row with a clock's name has only settings above it.
    titles = [i for i, row in enumerate(table) if as_names(row)[2] and unit_share(row) < 0.5]
    units = max(table[max(titles, default=0) + 1 :], key=unit_share, default=[])
    if units and unit_share(units) >= 0.5:
        table = table[: table.index(units, 1)]
    else:
        units = []
    names = max(reversed(table), key=as_names)
    is_letters = bool(units) and all(len(units[c]) == 1 and units[c].isalpha() for c in values)
    if is_letters and as_names(units)[:2] > as_names(names)[:2] and not titles:
        return units, []  # V, T and F are names as well as units.
    if not as_names(names)[0]:
        return [""] * len(names), units
    lower = table[table.index(names) + 1 :]
    if not units and lower and unit_share(lower[0]) > 0:
        units = lower[0]
    # A title that spans two rows is written in only one of them.
    others = table[-2:] if len(table) > 1 else []
    return [
        name
        or next((row[c] for row in others if row is not units and kind(row[c]) == Kind.TEXT), "")
        for c, name in enumerate(names)
    ], units
