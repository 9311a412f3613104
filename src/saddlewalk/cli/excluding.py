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
        pairs = [(_clock(table), table) for table in tables]
        masks = [_within(clock, text, _zones(table)) for clock, table in pairs]
        if not any(mask.any() for mask in masks):
            spans = (
                f"{table.attrs['file']} runs from {' to '.join(_ends(clock, _zones(table)))}"
                for clock, table in pairs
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


def _zones(table: "pd.DataFrame") -> Sequence[str]:
    """The offsets that the file gives its stamps. The index is then in UTC."""
    return table.attrs.get("zones", ())


def _within(clock: "pd.Index", text: str, zones: Sequence[str]) -> Any:
    first, dots, last = (part.strip() for part in text.partition(".."))
    try:
        if not dots or not first + last:
            raise ValueError(text)
        rows = clock.notna()
        rows = rows & (clock >= _instant(first, clock, zones, False)) if first else rows
        return rows & (clock <= _instant(last, clock, zones, True)) if last else rows
    except (ValueError, TypeError):
        example = "..".join(_ends(clock, zones))
        raise SaddlewalkError(
            f"--exclude takes FROM..TO on the log's clock, such as {example}, not {text!r}"
        ) from None


def _instant(text: str, clock: "pd.Index", zones: Sequence[str], is_last: bool) -> Any:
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
    if zones and stamp.tz is None:
        if len(zones) > 1:  # Summer time began or ended, so the range must give its offset.
            raise ValueError(text)
        stamp = pd.Timestamp(stamp.isoformat() + zones[0])
    return stamp.tz_convert(None) if zones else stamp


def _ends(clock: "pd.Index", zones: Sequence[str]) -> list[str]:
    """The first and the last time, as they could be typed."""
    import pandas as pd

    ends = clock.min(), clock.max()
    if clock.dtype.kind != "M":
        return [f"{end:.15g}" for end in ends]
    zone = pd.Timestamp(f"2000-01-01T00:00{zones[0]}").tz if zones else None
    return [(end.tz_localize("UTC").tz_convert(zone) if zone else end).isoformat() for end in ends]
