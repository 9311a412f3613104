"""The commands, and the one place where an error becomes a line and an exit status."""

import atexit
import gc
import io
import sys
import warnings

import typer

from saddlewalk.cli.demo import demo
from saddlewalk.cli.export import export
from saddlewalk.cli.fit import FitCommand, fit
from saddlewalk.cli.inspect import inspect
from saddlewalk.cli.reading import plain
from saddlewalk.cli.report import report
from saddlewalk.cli.score import score
from saddlewalk.cli.simulate import simulate
from saddlewalk.errors import DataWarning, SaddlewalkError

app = typer.Typer(
    help="From a log of a machine's inputs and outputs to a model that simulates it.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (demo, inspect, fit, simulate, score, report, export):
    app.command(cls=FitCommand if command is fit else None)(command)


def main() -> None:
    # A short command mostly loads libraries, and sweeping their objects again and again, and once
    # more at the exit, would take a quarter of its time.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):  # A name may not fit the terminal's encoding.
        sys.stdout.reconfigure(errors="backslashreplace")
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_: _say("warning", message)
        warnings.simplefilter("ignore", DataWarning)  # The commands print these as notes.
        try:
            app(prog_name="saddlewalk")
        except SaddlewalkError as error:
            _fail(error)
        except OSError as error:
            _fail(f"{error.filename}: {error.strerror}" if error.filename else error)
        except MemoryError:
            _fail("there is not enough memory")


def _say(kind: str, message: object) -> None:
    print(f"{kind}: {plain(message)}", file=sys.stderr)


def _fail(message: object) -> None:
    _say("error", message)
    sys.exit(1)
