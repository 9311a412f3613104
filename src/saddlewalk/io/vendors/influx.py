"""InfluxDB's annotated CSV: several tables in one file, each with columns of its own."""

import re
from collections.abc import Callable, Iterable, Sequence

import pyarrow as pa
import pyarrow.compute as pc

Batch = list[pa.StringArray]


def is_influx(names: Sequence[str]) -> bool:
    return list(names[:3]) == ["", "result", "table"]


def joined_tables(
    texts: Iterable[str], separator: str, split: Callable[[str, int], Batch]
) -> tuple[list[str], list[Batch]]:
    """The names of all tables' columns, and their rows under those names.

    `texts` are the file's whole lines from the top; `split` cuts lines into so many columns.
    """
    mark = re.escape(separator)
    heading = re.compile(rf'(?m)^("?#[a-z]+"?{mark}.*|"*{mark} *"?result"?{mark} *"?table\b.*)$')
    names: list[str] = []
    result = ""
    tables = []
    for text in texts:
        for place, piece in enumerate(heading.split(text)):
            if place % 2:
                cells = [cell.strip(' "') for cell in piece.split(separator)]
                result = cells[1] if cells[0] == "#default" else result
                names = names if cells[0] else cells
            elif names and piece.strip():
                table = dict(zip(names, split(piece, len(names)), strict=True))
                # Only the annotation may tell the mean of a field from its maximum.
                if result and set(table["result"][:1].to_pylist()) == {""}:
                    is_row = pc.not_equal(table["table"], "")
                    table["result"] = pc.if_else(is_row, result, "")
                tables.append(table)
    every = list(dict.fromkeys(name for table in tables for name in table))
    return every, [
        [table.get(name, pa.repeat("", len(table["table"]))) for name in every] for table in tables
    ]
