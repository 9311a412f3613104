"""From log files to a model's data: the options for it, and the notes on what was done."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from saddlewalk.cli.common import Resample
from saddlewalk.cli.excluding import exclude, mark
from saddlewalk.cli.options import shared
from saddlewalk.cli.reading import Reader, plain, reads_files
from saddlewalk.errors import DataError, SaddlewalkError

if TYPE_CHECKING:
    import pandas as pd

    from saddlewalk.data.records import Channel, Dataset

Names = list[str] | None


@dataclass
class Logs:
    """Reads logs, and keeps the notes on them until the command has succeeded."""

    reader: Reader
    inputs: Names = None  # the columns, where they are not named as the model's channels
    outputs: Names = None
    resample: bool = False
    dt: float | None = None  # of a log that has no clock
    notes: list[str] = field(default_factory=list)

    def read(self, path: Path) -> "pd.DataFrame":
        table = self.reader(path)
        self.notes += [f"{table.attrs['file']}: {note}" for note in table.attrs["notes"]]
        return table

    def read_all(self, paths: Sequence[Path], excluded: Names = None) -> list["pd.DataFrame"]:
        tables = list(map(self.read, paths))
        exclude(tables, excluded)
        return tables

    def dataset(
        self,
        tables: Sequence["pd.DataFrame"],
        inputs: Sequence["Channel"],
        outputs: Sequence["Channel"],
        dt: float | None,
        needs_outputs: bool = True,
    ) -> "Dataset":
        """A model's channels out of the tables. An output that a table lacks is not measured."""
        from saddlewalk.data.dataset import as_dataset

        tables = [self._timed(table, dt) for table in tables]
        u, y = [_as_channels(table, self.inputs, inputs) for table in tables], None
        if needs_outputs or self.outputs or any(has_any(table, outputs) for table in tables):
            y = [_as_channels(table, self.outputs, outputs, optional=True) for table in tables]
        try:
            dataset = as_dataset(u, y, dt, inputs=inputs, outputs=outputs, resample=self.resample)
        except DataError as error:
            place = f"{tables[0].attrs['file']}: " if len(tables) == 1 else ""
            raise DataError(f"{place}{error}") from None
        self.notes += dataset.notes
        return dataset

    def tell(self) -> None:
        for note in dict.fromkeys(self.notes):
            typer.echo(f"note: {plain(note)}", err=True)

    def _timed(self, table: "pd.DataFrame", model_dt: float | None) -> "pd.DataFrame":
        """The table with a clock at steps of --dt, if it has none of its own."""
        import numpy as np

        from saddlewalk.data.clock import same_dt
        from saddlewalk.data.signals import checked_dt, excluded_rows, index_clock

        name, own = table.attrs["file"], table.attrs["dt"]
        if checked_dt(self.dt) and self.dt and own and not same_dt(own, self.dt):
            raise DataError(f"{name} has a clock with steps of {own:g} s, but --dt is {self.dt:g}")
        if own:
            return table
        if not self.dt:
            if model_dt:
                self.notes.append(
                    f"{name} has no clock, so its rows are taken to be {model_dt:g} s apart, "
                    "as the model's are; --dt gives another sample time"
                )
            return table
        counter = index_clock(table.index)[0]
        samples = np.arange(len(table)) if counter is None else counter
        timed = table.set_axis(self.dt * samples).rename_axis("time in s")
        timed.attrs = table.attrs | {"excluded": []}
        for rows in excluded_rows(table.index, table.attrs):
            mark(timed, rows)
        return timed


@shared
@reads_files
def reads_logs(
    read: Reader,
    inputs: Annotated[
        Names,
        typer.Option("-u", "--input", metavar="NAME", help="Input columns, if named otherwise."),
    ] = None,
    outputs: Annotated[
        Names, typer.Option("-y", "--output", metavar="NAME", help="Output columns, likewise.")
    ] = None,
    dt: Annotated[
        float | None, typer.Option(help="Sample time in seconds of a log that has no clock.")
    ] = None,
    resample: Resample = False,
) -> Logs:
    """Gives a command that runs a model these options, and its `Logs`."""
    return Logs(read, inputs, outputs, resample, dt)


def columns(table: "pd.DataFrame", keys: Sequence[str]) -> "pd.DataFrame":
    from saddlewalk.data.columns import pick

    try:
        return pick(table, keys)
    except DataError as error:
        raise DataError(f"{table.attrs['file']}: {error}") from None


def has_any(table: "pd.DataFrame", channels: Sequence["Channel"]) -> bool:
    return any(_own_name(table, channel) for channel in channels)


def _own_name(table: "pd.DataFrame", channel: "Channel") -> str | None:
    """What the table calls a model's channel, whose name may have a unit in it."""
    from saddlewalk.data.matching import candidates, channels_of

    found = channels_of(list(table.columns), table.attrs)
    places = candidates(found, channel)
    return None if not places else found[places[0]].name if len(places) == 1 else channel.name


def _as_channels(
    table: "pd.DataFrame", keys: Names, channels: Sequence["Channel"], optional: bool = False
) -> "pd.DataFrame":
    """The columns `keys`, or else those named as the channels, under the channels' names."""
    from saddlewalk.data.matching import columns_of

    wanted = columns_of(channels)
    names = [column.name for column in wanted]
    if keys and len(keys) != len(names):
        raise SaddlewalkError(f"name one column for each of {names}, not {len(keys)}")
    found: Sequence[str | None] = keys or tuple(_own_name(table, column) for column in wanted)
    own = dict(zip(names, found, strict=True))
    may_lack = optional and any(own.values())
    chosen = {name: key or name for name, key in own.items() if key or not may_lack}
    picked = columns(table, list(chosen.values()))
    renamed = dict(zip(picked.columns, chosen, strict=True))
    result = picked.rename(columns=renamed).reindex(columns=names)
    result.attrs = table.attrs | {
        "units": {new: table.attrs["units"].get(old, "") for old, new in renamed.items()},
        "held": [new for old, new in renamed.items() if old in table.attrs.get("held", ())],
    }
    return result
