"""`saddlewalk inspect`: show how a file is read."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from saddlewalk.cli.reading import Reader, plain, reads_files

if TYPE_CHECKING:
    import pandas as pd


@reads_files
def inspect(
    read: Reader,
    file: Annotated[Path, typer.Argument(help="A log: text, Excel, .mat, TDMS, MDF and more.")],
) -> None:
    """Show what a file holds: channels, units, ranges, sample time, gaps and faults."""
    table = read(file)
    heading, clock_notes = _clock(table)
    lines = [heading, "", *_columns(table)]
    if notes := [*table.attrs["notes"], *clock_notes]:
        lines += ["", "Notes", *(f"- {note}" for note in notes)]
    typer.echo("\n".join(map(plain, lines)))


def _clock(table: "pd.DataFrame") -> tuple[str, tuple[str, ...]]:
    """One line on the size and the clock, and notes on what a fit would do about the clock."""
    from saddlewalk.data.clock import read_clock
    from saddlewalk.data.signals import index_clock
    from saddlewalk.io.table.assembly import run_after_run
    from saddlewalk.words import counted

    size = f"{counted(len(table), 'row')}, {counted(table.shape[1], 'column')}"
    if table.index.nlevels > 1:
        size += f", {counted(len(table.index.unique(0)), 'run')}"
    time, counts = index_clock(run_after_run(table.index))
    if time is None:
        return f"{size}, no clock: the rows are taken to be evenly spaced", ()
    clock = read_clock(time)
    gaps = counted(len(clock.runs) - 1, "gap") if len(clock.runs) > 1 else "no gaps"
    if counts or clock.dt is None:
        return f"{size}, numbered samples, {gaps}", ()
    notes = clock.notes + (() if clock.even else (f"a fit resamples it to {clock.dt:g} s",))
    return f"{size}, sample time dt = {clock.dt:g} s, {gaps}", notes


def _columns(table: "pd.DataFrame") -> list[str]:
    from rich.cells import cell_len

    from saddlewalk.io.summary import summarise

    rows = [["#", "name", "unit", "min", "max", "missing", "remarks"]]
    for place, column in enumerate(summarise(table), 1):
        limits = [
            "" if value is None else f"{value + 0:.6g}" for value in (column.low, column.high)
        ]
        names = [str(place), plain(column.name), plain(column.unit)]
        rows.append([*names, *limits, f"{column.missing:,}", ", ".join(column.remarks)])
    # Padded by hand, so that a long name is never wrapped or cut: it must be copied into -u or -y.
    widths = [max(map(cell_len, cells)) for cells in zip(*rows, strict=True)]
    lines = []
    for row in rows:
        pads = [" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)]
        cells = [
            cell + pad if side == "<" else pad + cell
            for cell, pad, side in zip(row, pads, "><<>>><", strict=True)
        ]
        lines.append("  ".join(cells).rstrip())
    return lines
