"""Picking columns by name or by position."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from saddlewalk.errors import DataError

if TYPE_CHECKING:
    import pandas as pd

MOST_LISTED = 40


def listing(names: Iterable[object]) -> str:
    """Names for a one-line message; repr shows control characters instead of sending them."""
    shown = [repr(str(name)) for name in names]
    more = f" and {len(shown) - MOST_LISTED} more" if len(shown) > MOST_LISTED else ""
    return ", ".join(shown[:MOST_LISTED]) + more


def quoted(name: str) -> str:
    """A name for a sentence: control characters are spelt out, and all else stays as written."""
    return repr(name).replace("\\\\", "\\")


def _folded(name: str) -> str:
    return " ".join(name.casefold().split())


def named(names: Sequence[str], name: str) -> list[int]:
    """The places of `name`: as spelt, or else in any letter case."""
    exact = [place for place, other in enumerate(names) if other == name]
    return exact or [place for place, other in enumerate(names) if _folded(other) == _folded(name)]


def find(names: Sequence[str], key: str | int, what: str = "column") -> int:
    """The place of the name `key`, or else of the position `key`, counted from 1."""
    places = named(names, key) if isinstance(key, str) else []
    if len(places) > 1:
        raise DataError(f"the {what} {key!r} could be any of {listing(names[i] for i in places)}")
    if places:
        return places[0]
    if str(key).isdecimal() and 1 <= int(key) <= len(names):
        return int(key) - 1
    raise DataError(
        f"there is no {what} {key!r}; choose from {listing(names)}, "
        f"or a position from 1 to {len(names)}"
    )


def pick(table: "pd.DataFrame", keys: Sequence[str | int]) -> "pd.DataFrame":
    """The columns with these names (in any letter case) or positions (from 1), with their clock.

    A name wins over a position, and may carry its unit as the file does: `Speed [rpm]`.
    """
    names = [str(name) for name in table.columns]
    units = table.attrs.get("units", {})
    spellings = {
        _folded(f"{name}{form.format(units[name])}").replace(" ", ""): name
        for name in names
        if name in units
        for form in ("[{}]", "({})", "/{}")
    }
    places = []
    for key in keys:
        if isinstance(key, str) and not named(names, key):
            key = spellings.get(_folded(key).replace(" ", ""), key)
        places.append(find(names, key))
        if places.count(places[-1]) > 1:
            raise DataError(f"the column {names[places[-1]]!r} is chosen twice")
    return table.iloc[:, places]
