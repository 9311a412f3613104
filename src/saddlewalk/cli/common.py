"""What the commands that work with a model have in common."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from saddlewalk.cli.reading import plain
from saddlewalk.errors import SaddlewalkError

if TYPE_CHECKING:
    from saddlewalk.model.model import Model

ModelFile = Annotated[Path, typer.Argument(metavar="MODEL", help="A model that `fit` saved.")]
Files = Annotated[list[Path], typer.Argument(metavar="FILE...", help="Logs, one run each.")]
Warmup = Annotated[
    int | None,
    typer.Option(
        metavar="N",
        help="The first N outputs set the start state. Default: 50 plus any delay.",
    ),
]
Single = Annotated[bool, typer.Option("--single", help="The best network alone, not the ensemble.")]
Horizon = Annotated[
    int | None, typer.Option(metavar="K", help="Judge predictions K samples ahead instead.")
]
Overwrite = Annotated[
    bool, typer.Option("--overwrite", help="Replace a file even if it is not an earlier result.")
]
Resample = Annotated[bool, typer.Option("--resample", help="Convert another sample time.")]


def say(text: str) -> None:
    typer.echo("\n".join(map(plain, text.split("\n"))))


def keep_apart(target: Path, sources: Sequence[Path]) -> None:
    """Refuse to write over a file that the command reads."""
    if target.is_file() and any(source.exists() and target.samefile(source) for source in sources):
        raise SaddlewalkError(f"{target} is read by this command, so it will not be overwritten")


def keep_foreign(target: Path, kind: str, is_result: Callable[[bytes], bool]) -> None:
    """Refuse to write over a file unless it is empty, or its first bytes show an earlier result."""
    if target.is_file():
        with target.open("rb") as file:
            head = file.read(1 << 26)
        if head and not is_result(head):
            raise SaddlewalkError(
                f"{target} exists and is not {kind}: choose another name, or add --overwrite"
            )


def load_model(path: Path, single: bool = False) -> "Model":
    from saddlewalk.model.model import load

    model = load(path)
    return model.best if single else model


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
