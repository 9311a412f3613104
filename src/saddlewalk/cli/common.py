"""What the commands that work with a model have in common."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from saddlewalk.cli.reading import plain
from saddlewalk.errors import DataError, SaddlewalkError

if TYPE_CHECKING:
    import pandas as pd

    from saddlewalk.data.records import Channel, Dataset
    from saddlewalk.model.model import Model

ModelFile = Annotated[Path, typer.Argument(metavar="MODEL", help="A model that `fit` saved.")]
Files = Annotated[list[Path], typer.Argument(metavar="FILE...", help="Logs, one run each.")]
Inputs = Annotated[
    list[str] | None,
    typer.Option("-u", "--input", metavar="NAME", help="Input columns, if named otherwise."),
]
Outputs = Annotated[
    list[str] | None,
    typer.Option("-y", "--output", metavar="NAME", help="Output columns, likewise."),
]
Warmup = Annotated[
    int | None,
    typer.Option(
        metavar="N",
        help="The first N outputs set the start state. Default: 50 plus any delay.",
    ),
]
Single = Annotated[bool, typer.Option("--single", help="The best network alone, not the pool.")]
Resample = Annotated[bool, typer.Option("--resample", help="Convert another sample time.")]


def say(text: str) -> None:
    typer.echo("\n".join(map(plain, text.split("\n"))))


def tell_reading(tables: Sequence["pd.DataFrame"]) -> None:
    """What the reader decided about each file."""
    for table in tables:
        for note in table.attrs["notes"]:
            typer.echo(plain(f"note: {table.attrs['file']}: {note}"), err=True)


def keep_apart(target: Path, sources: Sequence[Path]) -> None:
    """Refuse to write over a file that the command reads."""
    if target.is_file() and any(source.exists() and target.samefile(source) for source in sources):
        raise SaddlewalkError(f"{target} is read by this command, so it will not be overwritten")


def load_model(path: Path, single: bool = False) -> "Model":
    from saddlewalk.model.storage import load

    model = load(path)
    return model.best if single else model


def columns(table: "pd.DataFrame", keys: Sequence[str]) -> "pd.DataFrame":
    from saddlewalk.data.columns import pick

    try:
        return pick(table, keys)
    except DataError as error:
        raise DataError(f"{table.attrs['file']}: {error}") from None


def fill_outputs(model: "Model", table: "pd.DataFrame") -> bool:
    """Whether the table has any of the model's outputs. The others are added, as not measured."""
    from saddlewalk.data.columns import named

    absent = [c.name for c in model.outputs if not named(list(table.columns), c.name)]
    if len(absent) == len(model.outputs):
        return False
    for name in absent:
        table[name] = float("nan")
    return True


def model_data(
    model: "Model",
    tables: Sequence["pd.DataFrame"],
    inputs: Sequence[str] | None,
    outputs: Sequence[str] | None,
    resample: bool,
    with_outputs: bool = True,
) -> "Dataset":
    """The model's channels out of the tables: by their names, or from the columns given."""

    def channels(keys: Sequence[str] | None, wanted: Sequence["Channel"]) -> list["pd.DataFrame"]:
        names = [channel.name for channel in wanted]
        if keys and len(keys) != len(names):
            raise SaddlewalkError(f"name one column for each of {names}, not {len(keys)}")
        picked = [columns(table, keys or names) for table in tables]
        for table in picked:
            units = table.attrs.get("units", {})
            table.attrs["units"] = {n: units.get(c, "") for n, c in zip(names, table, strict=True)}
            table.columns = names
        return picked

    for table in tables if with_outputs and not outputs else []:
        fill_outputs(model, table)
    y = channels(outputs, model.outputs) if with_outputs else None
    dataset = model.dataset(channels(inputs, model.inputs), y, resample)
    for note in dataset.notes:
        typer.echo(f"note: {plain(note)}", err=True)
    return dataset


@contextmanager
def progress_bar() -> Iterator[Callable[[str, float], None] | None]:
    """A callback for `fit` that draws a bar, on a terminal only."""
    if not sys.stderr.isatty():
        yield None
        return
    from rich import progress
    from rich.console import Console

    parts = progress.BarColumn(), progress.TaskProgressColumn(), progress.TimeElapsedColumn()
    console = Console(stderr=True)
    with progress.Progress(*parts, "{task.description}", console=console, transient=True) as bar:
        task = bar.add_task("starting", total=1.0)
        yield lambda stage, done: bar.update(task, description=stage, completed=done)
