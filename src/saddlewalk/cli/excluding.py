"""`--exclude FROM..TO`: stretches of a log that are left out."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any

import typer

from saddlewalk.errors import SaddlewalkError

if TYPE_CHECKING:
    import pandas as pd

Exclude = Annotated[
    list[str] | None,
    typer.Option(
        metavar="FROM..TO",
        help="Leave out a stretch: seconds, dates such as 2024-03-12T08:00, or row numbers in a "
        "log with no clock. Either end may be open; repeat it.",
    ),
]


def exclude(tables: Sequence["pd.DataFrame"], ranges: Sequence[str] | None) -> None:
    """Mark the rows in these ranges, ends included. Each must match a row of some table."""
    for text in ranges or ():
        clocks = [_clock(table) for table in tables]
        masks = [_within(clock, text) for clock in clocks]
        if not any(mask.any() for mask in masks):
            spans = (
                f"{table.attrs['file']} runs from {_shown(clock.min())} to {_shown(clock.max())}"
                for table, clock in zip(tables, clocks, strict=True)
            )
            raise SaddlewalkError(f"--exclude {text} matches no row: {'; '.join(spans)}")
        for table, mask in zip(tables, masks, strict=True):
            mark(table, mask)


def mark(table: "pd.DataFrame", rows: Any) -> None:
    """Note the first and last index label of these rows, which outlast a choice of columns."""
    if len(labels := table.index.get_level_values(-1)[rows]):
        table.attrs["excluded"] = [*table.attrs.get("excluded", ()), (labels.min(), labels.max())]


def _clock(table: "pd.DataFrame") -> "pd.Index":
    """Dates, seconds, the log's own sample numbers, or else its rows from 1."""
    index = table.index.get_level_values(-1)
    return index if index.name or index.dtype.kind == "M" else index + 1


def _within(clock: "pd.Index", text: str) -> Any:
    first, dots, last = (part.strip() for part in text.partition(".."))
    try:
        if not dots or not first + last:
            raise ValueError(text)
        rows = clock.notna()
        rows = rows & (clock >= _instant(first, clock, False)) if first else rows
        return rows & (clock <= _instant(last, clock, True)) if last else rows
    except (ValueError, TypeError):
        example = f"{_shown(clock.min())}..{_shown(clock.max())}"
        raise SaddlewalkError(
            f"--exclude takes FROM..TO on the log's clock, such as {example}, not {text!r}"
        ) from None


def _instant(text: str, clock: "pd.Index", is_last: bool) -> Any:
    import pandas as pd

    if clock.dtype.kind != "M":
        if ":" in text:  # a time of day
            return pd.Timedelta(text + ":00" * (text.count(":") == 1)).total_seconds()
        number = float(text)  # The clock may be the rounded product of a count and a step.
        return number + (1 if is_last else -1) * 1e-15 * abs(number)
    if text.count("-") < 2:
        raise ValueError(text)
    stamp = pd.to_datetime(text, format="ISO8601")
    if is_last and len(text) <= len("2024-03-12"):  # the whole of that day
        stamp += pd.Timedelta(days=1, microseconds=-1)
    zone = getattr(clock, "tz", None)
    if stamp.tz is None and zone is not None:  # Of an hour that comes twice, both count.
        return stamp.tz_localize(zone, ambiguous=not is_last, nonexistent="shift_forward")
    return stamp


def _shown(instant: Any) -> str:
    return instant.isoformat() if hasattr(instant, "isoformat") else f"{instant:.15g}"
