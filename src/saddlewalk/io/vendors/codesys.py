"""The traces of CODESYS and the PLC tools built on it: one variable after another."""

import re
from collections.abc import Iterable

from saddlewalk.errors import DataError
from saddlewalk.io.raw import Column, as_text

_MICROSECONDS = 0x20  # among the trace's flags


def is_trace(first_line: str) -> bool:
    return first_line.startswith("[key]; [value]")


def trace_columns(texts: Iterable[str]) -> list[Column]:
    """A clock and a column for each variable, as text. `texts` are the file's whole lines."""
    settings, *parts = re.split(r"(?m)^\d+\.Variable; *(.*)$", "".join(texts))
    flags = re.search(r"(?m)^Flags; *(\d+)", settings)
    unit = "us" if flags and int(flags[1]) & _MICROSECONDS else "ms"
    columns = []
    for name, lines in zip(parts[::2], parts[1::2], strict=True):
        if rows := re.findall(r"(?m)^;([^;\n]*);(.*)$", lines):
            times, values = map(as_text, zip(*rows, strict=True))
            columns += [Column("time", times, unit, is_clock=True), Column(name.strip(), values)]
    if not columns:
        raise DataError("it holds no rows of numbers")
    return columns
