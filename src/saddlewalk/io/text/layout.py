"""Finding the block of numbers in rows of cells."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from saddlewalk.errors import DataError
from saddlewalk.io.cells import Kind, kind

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
    passed: tuple[int, ...] = ()  # rows above the start that look much like data

    @property
    def values(self) -> list[int]:
        """The columns that are well filled with numbers or stamps."""
        return [column for column, held in enumerate(self.kinds) if held in _VALUES]

    def fits(self, row: Row) -> bool:
        """Whether a row has a number or a stamp where the data have one."""
        return any(c < len(row) and kind(row[c]) == self.kinds[c] for c in self.values)


def is_comment(row: Row) -> bool:
    """Tags such as %MW100 begin as comments do, but have a time and a value beside them."""
    if not row or not (mark := COMMENT.match(row[0])):
        return False
    is_tag = re.fullmatch(r"[^\W\d]\S*", row[0][mark.end() :])
    return not (is_tag and {Kind.STAMP, Kind.NUMBER} <= set(map(kind, row[1:])))


def find_block(rows: Sequence[Row]) -> Block:
    """Find the data in the first rows of a file."""
    cells = [[] if is_comment(row) else [kind(c) for c in row] for row in rows]
    kinds = _column_kinds(cells)
    values = Block(0, kinds).values
    fits = [sum(c < len(row) and row[c] == kinds[c] for c in values) for row in cells]
    words = [
        [c for c in values if c < len(row) and row[c] != kinds[c] and row[c] not in _BLANK]
        for row in cells
    ]
    # A stamped row is data whatever else it holds: in a list of tags, some values are words.
    stamps = [c for c in values if kinds[c] == Kind.STAMP]
    for i, row in enumerate(cells):
        is_whole = len(row) > max(values, default=0) and (row[0] != Kind.TEXT or 0 not in values)
        if stamps and is_whole and all(row[c] == Kind.STAMP for c in stamps):
            words[i] = []
    clean = [i for i in range(len(rows)) if fits[i] and not words[i]]
    # Settings with a row of names under them are the top of a log that has no data.
    last = next((row for row in reversed(cells) if Kind.TEXT in row or Kind.NUMBER in row), [])
    is_headed = kinds[:1] == (Kind.TEXT,) and last.count(Kind.TEXT) > len(kinds) == 2
    if not clean or (is_headed and Kind.STAMP not in kinds and Kind.NUMBER not in last):
        raise DataError("it holds no rows of numbers")
    top = _last_heading(rows, cells, kinds, fits, words, clean)
    below = [i for i in clean if i > top]
    start = next((i for i in below if len(cells[i]) > values[-1]), below[0])
    if top < 0 and _counts_columns(rows[start:]):
        start += 1
    # Under the names, a row with missing or spoilt cells is data all the same.
    for i in reversed(range(top + 1, start) if top >= 0 else ()):
        is_labelled = values[0] in words[i] and not re.search(r"\d", rows[i][values[0]])
        is_labelled |= len(words[i]) > 1 and words[i] == values[1::2]  # a label for each value
        says_missing = any(re.search("(?i)[an]", cell) for cell in rows[i]) and not words[i]
        if is_labelled or (words[i] and not fits[i]):
            break
        if cells[i] and (fits[i] or says_missing):
            start = i
    labels = [row[0].strip() for row in rows[start : start + 5] if row]
    counts = [int(label) - i for i, label in enumerate(labels) if label.isdecimal()]
    passed = tuple(
        i
        for i in range(start)
        if (i > top and Kind.NUMBER in map(kind, rows[i][is_comment(rows[i]) :]))
        or (fits[i] and cells[i][0] == kinds[0] and (kinds[0] != Kind.TEXT or fits[i] > 1))
    )
    return Block(start, kinds, len(counts) == len(labels) and len(set(counts)) == 1, passed)


def _last_heading(
    rows: Sequence[Row],
    cells: list[list[Kind]],
    kinds: tuple[Kind, ...],
    fits: list[int],
    words: list[list[int]],
    clean: list[int],
) -> int:
    """The last row of words above the data, or -1. A few rows of numbers above it are settings.

    For each row, `fits` counts the cells that hold what the data hold, and `words` lists the
    columns that hold something else. The `clean` rows have some of the first and no words.
    """
    count = len(Block(0, kinds).values)
    is_labelled = kinds[0] == Kind.TEXT
    headings = [
        i
        for i in range(clean[-1])
        if len(words[i]) >= max(min(2, count), count / 2) and not fits[i]
    ]
    top = -1
    for i in headings:
        above = [j for j in clean if j < i and (cells[j][0] != Kind.TEXT or is_labelled)]
        is_repeat = any(rows[j] == rows[i] for j in headings if j < i)
        is_sample = len({rows[i][c] for c in words[i]}) == 1 < len(words[i])  # OVER,OVER
        # Under a row of names, several whole rows are data, and this is a remark among them.
        whole = sum(
            j > top >= 0 and len(cells[j]) >= len(kinds) and fits[j] == count for j in above
        )
        is_remark = above and (is_repeat or is_sample or (whole > 2 and not is_labelled))
        if len(above) <= min(20, len(clean) / 3) and not is_remark:
            top = i
    return top


def _column_kinds(cells: list[list[Kind]]) -> tuple[Kind, ...]:
    """What each column holds in most of the rows that look like data."""
    rows = [row for row in cells if any(held in _VALUES for held in row)]
    # Settings are written as a word and a value; where there is a choice, such rows do not vote.
    unlabelled = [row for row in rows if row[0] != Kind.TEXT]
    rows = unlabelled if 4 * len(unlabelled) > len(rows) else rows
    if not rows:
        return ()
    # The data may have fewer rows than the settings above them, but more numbers in each.
    votes: Counter[int] = Counter()
    for row in rows:
        votes[len(row)] += sum(held in _VALUES for held in row) ** 2
    width = votes.most_common(1)[0][0]
    rows = rows[[len(row) >= width for row in rows].index(True) :]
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
