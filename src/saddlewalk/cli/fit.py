"""`saddlewalk fit`: from logs to a saved model."""

from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from saddlewalk.cli import common
from saddlewalk.cli.reading import Reader, reads_files
from saddlewalk.cli.report import page_title, require_page, write_page
from saddlewalk.cli.score import score_table
from saddlewalk.errors import DataError, SaddlewalkError
from saddlewalk.files import require_writable

if TYPE_CHECKING:
    import pandas as pd

    from saddlewalk.data.records import Dataset

Names = list[str]


@reads_files
def fit(
    read: Reader,
    files: common.Files,
    inputs: Annotated[
        Names, typer.Option("-u", "--input", metavar="NAME", help="An input column; repeat it.")
    ],
    outputs: Annotated[
        Names, typer.Option("-y", "--output", metavar="NAME", help="An output column; repeat it.")
    ],
    out: Annotated[Path, typer.Option("-o", "--out", help="The model file.")] = Path("model.json"),
    test: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help="A log to score, unseen by the fit.")
    ] = None,
    report: Annotated[
        Path | None,
        typer.Option(metavar="PAGE", help="Write an HTML report, on the test logs if given."),
    ] = None,
    states: Annotated[int | None, typer.Option(help="States of each network.")] = None,
    hidden: Annotated[int | None, typer.Option(help="Hidden units; 0 is linear.")] = None,
    delay: Annotated[
        list[int] | None, typer.Option(help="Dead time in samples: once, or once per input.")
    ] = None,
    feedthrough: Annotated[
        bool | None, typer.Option(help="Whether y may depend on the same sample's u.")
    ] = None,
    single: common.Single = False,
    method: Annotated[
        str | None, typer.Option(help="The search: default, multistart or trajectory.")
    ] = None,
    seed: Annotated[int, typer.Option(help="One seed gives one model.")] = 0,
    time_limit: Annotated[float | None, typer.Option(help="Seconds at most.")] = None,
    workers: Annotated[
        int | None, typer.Option(help="Threads. Default: one a core, up to 8.")
    ] = None,
    checkpoint: Annotated[
        Path | None, typer.Option(help="Records the work done; the same command resumes from it.")
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run the search on a Dask cluster.")
    ] = None,
    dt: Annotated[float | None, typer.Option(help="Sample time in seconds.")] = None,
    resample: common.Resample = False,
) -> None:
    """Fit a model to one or more logs. Whatever is not given is chosen from the data."""
    import saddlewalk as sw
    from saddlewalk.data.dataset import as_dataset

    common.keep_apart(out, [*files, *(test or [])])
    if checkpoint and checkpoint.resolve() in {path.resolve() for path in (out, report or out)}:
        raise SaddlewalkError(f"{checkpoint} cannot be both the checkpoint and an output")
    for path in files[1:]:
        if not path.exists() and not path.suffix:
            raise SaddlewalkError(f"{path}: no such file. Each column needs its own -u or -y")
    require_writable(out)
    require_page(report, out, [*files, *(test or [])])
    tables, tests = ([read(path) for path in paths] for paths in (files, test or []))
    us, ys = ([common.columns(table, keys) for table in tables] for keys in (inputs, outputs))
    if both := set(us[0].columns) & set(ys[0].columns):
        raise SaddlewalkError(f"{both.pop()!r} cannot be both an input and an output")
    if tests:  # A wrong test file is found before the training, not after it.
        _require_alike(as_dataset(us, ys, dt, resample=resample), tests, inputs, outputs, resample)
    with common.progress_bar() as progress, _cluster(scheduler) as client:
        model = sw.fit(
            us,
            ys,
            dt=dt,
            states=states,
            hidden=hidden,
            delays=delay[0] if delay and len(delay) == 1 else delay or None,
            feedthrough=feedthrough,
            method=method,
            resample=resample,
            seed=seed,
            time_limit=time_limit,
            workers=workers,
            executor=client,
            checkpoint=checkpoint,
            progress=progress,
        )
    model = model.best if single else model
    model.save(out)
    common.tell_reading([*tables, *tests])
    common.say(f"{model.summary()}\nSaved {out}.")
    seen = not test or any(a.samefile(b) for a in files for b in test)
    if tests:
        dataset = common.model_data(model, tests, inputs, outputs, resample)
        kind = (
            "test data, which include training data" if seen else "test data that the fit never saw"
        )
        common.say(f"\nTrained on {', '.join(path.name for path in files)}.")
        common.say(f"On {kind}:\n{score_table(model, dataset)}")
    if report:
        dataset = dataset if tests else model.dataset(us, ys, resample)
        write_page(model, dataset, report, page_title(out, test or files), training=seen)


def _require_alike(
    training: "Dataset", tests: list["pd.DataFrame"], inputs: Names, outputs: Names, resample: bool
) -> None:
    from saddlewalk.data.dataset import as_dataset

    for table in tests:
        u, y = (common.columns(table, keys) for keys in (inputs, outputs))
        try:
            as_dataset(u, y, training.dt, resample=resample)
        except DataError as error:
            raise DataError(f"{table.attrs['file']}: {error}") from None


def _cluster(scheduler: str | None) -> AbstractContextManager[Any]:
    from saddlewalk.parallel.cluster import connect

    return connect(scheduler) if scheduler else nullcontext()
