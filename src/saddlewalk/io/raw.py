"""Columns as a file holds them."""

from dataclasses import dataclass, field
from typing import Any

from saddlewalk.arrays import Mask


@dataclass
class Column:
    """One column of a file."""

    name: str  # '' if the file gives none
    values: Any  # a float array, a pandas DatetimeIndex, or Arrow strings
    unit: str = ""
    is_bare: bool = False  # Its name is made up, so only its values say what it is.


@dataclass
class RawTable:
    """What the reader of one format hands on: columns of one length, with no clock yet."""

    columns: list[Column]
    dt: float | None = None  # a sample time that the file states, in seconds
    notes: list[str] = field(default_factory=list)
    empty: Mask | None = None  # rows of nothing but separators
