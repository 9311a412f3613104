"""The options that settle an ambiguous file, shared by every command that reads one."""

from collections.abc import Callable
from functools import partial, wraps
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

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
        help="Which part of a file: a sheet, variable, topic or channel group.",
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


OPTIONS = {
    "decimal": Decimal,
    "day_first": DayFirst,
    "sheet": Sheet,
    "time": Time,
    "time_unit": TimeUnit,
    "encoding": Encoding,
}
Reader = Callable[[Path], "pd.DataFrame"]


def reads_files(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command these options. Its first argument is then `saddlewalk.read` with them set."""

    @wraps(command)
    def with_options(**arguments: Any) -> None:
        from saddlewalk.io.reading import read

        options = {name: arguments.pop(name) for name in OPTIONS}
        command(partial(read, **options), **arguments)

    own = list(signature(command).parameters.values())[1:]
    shared = [
        Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=option)
        for name, option in OPTIONS.items()
    ]
    with_options.__signature__ = Signature(own + shared)  # type: ignore[attr-defined]
    with_options.__annotations__ = {one.name: one.annotation for one in own + shared}
    return with_options


def plain(text: object) -> str:
    """A user's text with its control characters spelt out, so that no terminal obeys them."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(text))
