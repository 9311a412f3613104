"""`saddlewalk report`: one HTML page that judges a model on logs."""

from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from saddlewalk.cli import common
from saddlewalk.cli.excluding import Exclude
from saddlewalk.cli.logs import Logs, reads_logs
from saddlewalk.cli.reading import plain
from saddlewalk.errors import SaddlewalkError
from saddlewalk.files import require_writable

if TYPE_CHECKING:
    from saddlewalk.data.records import Dataset
    from saddlewalk.model.model import Model


@reads_logs
def report(
    logs: Logs,
    model_file: common.ModelFile,
    files: common.Files,
    out: Annotated[
        Path | None, typer.Option("-o", "--out", help="The page to write. Default: report.html.")
    ] = None,
    warmup: common.Warmup = None,
    horizon: common.Horizon = None,
    exclude: Exclude = None,
    single: common.Single = False,
    overwrite: common.Overwrite = False,
) -> None:
    """Write one HTML page that judges the model on logs: a verdict, scores and plots."""
    out = out or spare_page("report")
    require_page(out, model_file, files, overwrite)
    model = common.load_model(model_file, single)
    dataset = logs.dataset(logs.read_all(files, exclude), model.inputs, model.outputs, model.dt)
    write_page(model, dataset, out, page_title(model_file, files), warmup, horizon)
    logs.tell()


def require_page(page: Path | None, model_file: Path, files: list[Path], overwrite: bool) -> None:
    """Fail before long work if the page cannot be written, or would replace the model or a log."""
    if page is None:
        return
    if page.resolve() == model_file.resolve():
        raise SaddlewalkError(f"{page} cannot be both the model and the report")
    common.keep_apart(page, [model_file, *files])
    if not overwrite and page.suffix.lower() not in (".html", ".htm"):
        from saddlewalk.report.page import is_report

        common.keep_foreign(page, "a saddlewalk report", lambda _: is_report(page))
    require_writable(page)


def write_page(
    model: "Model",
    dataset: "Dataset",
    out: Path,
    title: str,
    warmup: int | None = None,
    horizon: int | None = None,
    training: bool | None = None,
) -> None:
    """Write the report, and print its verdict and where it is."""
    from saddlewalk.report import comparison, page, verdict

    compared = comparison.compare_dataset(model, dataset, warmup, horizon, training)
    page.write(compared, out, title)
    alarms = [f.text for f in verdict.findings(compared) if f.tone in verdict.ALARMING]
    for line in (verdict.headline(compared).text, *alarms, f"Wrote the report {out}."):
        typer.echo(plain(line))


def page_title(model_file: Path, files: list[Path]) -> str:
    more = f" and {len(files) - 1} more" if len(files) > 1 else ""
    return f"{model_file.name} on {files[0].name}{more}"


def spare_page(stem: str) -> Path:
    """A name in this folder that is free, or holds an earlier report."""
    from saddlewalk.report.page import is_report

    names = (Path(f"{stem}-{n}.html" if n > 1 else f"{stem}.html") for n in count(1))
    return next(p for p in names if not p.is_symlink() and (not p.exists() or is_report(p)))
