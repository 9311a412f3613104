"""The names, units and settings in the rows above the data."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from saddlewalk.data.timenames import split_unit, time_rank
from saddlewalk.io.cells import Kind, is_unit, kind, tidy
from saddlewalk.io.settings import settings_dt
from saddlewalk.io.text.layout import Block, Row
from saddlewalk.io.vendors.headers import labelled_channels, labelled_units, plain_titles
from saddlewalk.words import counted


@dataclass(frozen=True)
class Header:
    """What the rows above the data say. Names and units are '' where there are none."""

    names: list[str]
    units: list[str]
    dt: float | None
    labels: frozenset[str]  # the first cells of those rows, which joined logs repeat
    clocks: Sequence[int] = ()  # columns that are stated to be clocks
    notes: Sequence[str] = ()


def read_header(rows: Sequence[Row], block: Block) -> Header:
    """Read names, units and a stated sample time from the rows above the data."""
    above = [[tidy(cell) for cell in row] for row in rows]
    for row in above:
        if row and (row[0] != "#" or len(row) == 1):
            row[0] = re.sub(r"^(#+|%+(?=.)|//|!)\s*", "", row[0])
    labels = frozenset(tidy(row[0]) for row in rows if row and kind(row[0]) == Kind.TEXT)
    if channels := labelled_channels(above):
        names, units, clocks = channels
        padding = [""] * (len(block.kinds) - len(names))
        return Header(names + padding, units + padding, None, labels, clocks)
    table = _heading_rows(above, block)
    width = max([len(block.kinds), *(len(row) for row in table[-1:])])
    table = [(row + [""] * width)[:width] for row in table]
    titles, stated = _names_and_units(table, block.values) if table else ([""] * width, [])
    stated = ((stated or labelled_units(above)) + [""] * width)[:width]
    pairs = list(map(_name_and_unit, plain_titles(titles), stated))
    # Where only the brackets tell names apart, as in V(a) and V(b), they are no units.
    shared = Counter(name for name, _ in pairs)
    for place, (name, unit) in enumerate(pairs):
        is_bracket = unit and not stated[place] and not is_unit(unit) and unit in titles[place]
        if is_bracket and (shared[name] > 1 or name == "der") and titles[place].startswith(name):
            pairs[place] = (titles[place], "")
    passed = [row for row in (above[i] for i in block.passed) if row != titles[: len(row)]]
    note = f"{counted(len(passed), 'row')} with numbers above the data: skipped"
    return Header(
        [name for name, _ in pairs],
        [unit for _, unit in pairs],
        settings_dt(above),
        labels,
        notes=[note] if passed else [],
    )


def _name_and_unit(title: str, stated: str) -> tuple[str, str]:
    """A stated unit wins over a bracket, which is then part of the name: `Drive (Filtered)`."""
    name, own = split_unit(title)
    stated = re.sub(r"^[\[(](.*)[\])]$", r"\1", stated).strip("-")
    if not (stated and own) or (is_unit(own) and not is_unit(stated)):
        return name, own or stated
    return name if is_unit(own) or own == stated else title, stated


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
