"""The options that settle an ambiguous file, shared by every command that reads one."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from saddlewalk.cli.options import shared

if TYPE_CHECKING:
    import pandas as pd

PANEL = "Reading files"

Decimal = Annotated[
    str | None,
    typer.Option("--decimal", metavar="MARK", help="Decimal mark: . or ,", rich_help_panel=PANEL),
]
DayFirst = Annotated[
    bool | None,
    typer.Option(
        "--day-first/--month-first",
        help="Whether 01/02/2024 is 1 February or 2 January.",
        rich_help_panel=PANEL,
    ),
]
Sheet = Annotated[
    str | None,
    typer.Option(
        "--sheet",
        metavar="NAME",
        help="A sheet, variable, topic or channel group; a,b joins two of the last three.",
        rich_help_panel=PANEL,
    ),
]
Time = Annotated[
    str | None,
    typer.Option(
        "--time",
        metavar="NAME",
        help="The time column, by name or position; 'none' for no clock.",
        rich_help_panel=PANEL,
    ),
]
TimeUnit = Annotated[
    str | None,
    typer.Option(
        "--time-unit",
        metavar="UNIT",
        help="Unit of the time column: ns, us, ms, s, min, h or d.",
        rich_help_panel=PANEL,
    ),
]
Encoding = Annotated[
    str | None,
    typer.Option(
        "--encoding",
        metavar="NAME",
        help="Encoding of a text file, such as cp1252, if its names come out garbled.",
        rich_help_panel=PANEL,
    ),
]


Reader = Callable[[Path], "pd.DataFrame"]


@shared
def reads_files(
    decimal: Decimal = None,
    day_first: DayFirst = None,
    sheet: Sheet = None,
    time: Time = None,
    time_unit: TimeUnit = None,
    encoding: Encoding = None,
) -> Reader:
    """Gives a command these options, and `saddlewalk.read` with them set."""
    from saddlewalk.io.reading import read

    return partial(
        read,
        decimal=decimal,
        day_first=day_first,
        sheet=sheet,
        time=time,
        time_unit=time_unit,
        encoding=encoding,
    )


def plain(text: object) -> str:
    """A user's text with its control characters spelt out, so that no terminal obeys them."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(text))
