"""`saddlewalk fit`: from logs to a saved model."""

from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from saddlewalk.cli import common
from saddlewalk.cli.excluding import Exclude
from saddlewalk.cli.logs import Logs, columns
from saddlewalk.cli.reading import Reader, reads_files
from saddlewalk.cli.report import page_title, require_page, write_page
from saddlewalk.cli.score import score_table
from saddlewalk.errors import SaddlewalkError
from saddlewalk.files import require_writable

Names = list[str]


class FitCommand(TyperCommand):
    """`fit a.csv --test b.csv c.csv` reads as two test logs, but would train on c.csv."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        words = [part for word in args for part in word.replace("--test=", "--test\0").split("\0")]
        rest = super().parse_args(ctx, args)
        files = [Path(file) for file in ctx.params["files"]]
        for option, word in zip(words, words[2:], strict=False):
            if option == "--test" and Path(word) in files[1:]:
                raise SaddlewalkError(
                    f"{word} follows a test log, but would be trained on: give each test log its "
                    "own --test, and list the training logs together"
                )
        return rest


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
    exclude: Exclude = None,
    overwrite: common.Overwrite = False,
) -> None:
    """Fit a model to one or more logs. Whatever is not given is chosen from the data."""
    import saddlewalk as sw
    from saddlewalk.data.dataset import as_dataset
    from saddlewalk.data.records import share_samples

    common.keep_apart(out, [*files, *(test or [])])
    if checkpoint and checkpoint.resolve() in {path.resolve() for path in (out, report or out)}:
        raise SaddlewalkError(f"{checkpoint} cannot be both the checkpoint and an output")
    for path in files[1:]:
        if not path.exists() and not path.suffix:
            raise SaddlewalkError(f"{path}: no such file. Each column needs its own -u or -y")
    if not overwrite:
        common.keep_foreign(out, "a saddlewalk model", _is_model)
    require_writable(out)
    require_page(report, out, [*files, *(test or [])], overwrite)
    logs = Logs(read, inputs, outputs, resample)
    tables, tests = logs.read_all(files, exclude), logs.read_all(test or [])
    us, ys = ([columns(table, keys) for table in tables] for keys in (inputs, outputs))
    if both := set(us[0].columns) & set(ys[0].columns):
        raise SaddlewalkError(f"{both.pop()!r} cannot be both an input and an output")
    seen, judged = True, None
    if tests:  # A wrong test log is found before the training, not after it.
        training = as_dataset(us, ys, dt, resample=resample)
        logs.dt = dt if not any(table.attrs["dt"] for table in tables + tests) else None
        judged = logs.dataset(tests, training.inputs, training.outputs, training.dt)
        seen = share_samples(training, judged)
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
    if judged and any(channel.period for channel in model.outputs):
        judged = logs.dataset(tests, model.inputs, model.outputs, model.dt)
    logs.tell()
    common.say(f"{model.summary()}\nSaved {out}.")
    if judged:
        kind = ", which include training data" if seen else " that the fit never saw"
        common.say(f"\nTrained on {', '.join(path.name for path in files)}.")
        common.say(f"On test data{kind}:\n{score_table(model, judged)}")
    if report:
        judged = judged or model.dataset(us, ys, resample)
        write_page(model, judged, report, page_title(out, test or files), training=seen)


def _is_model(head: bytes) -> bool:
    return head.lstrip().startswith(b"{") and b'"saddlewalk_format"' in head


def _cluster(scheduler: str | None) -> AbstractContextManager[Any]:
    from saddlewalk.parallel.cluster import connect

    return connect(scheduler) if scheduler else nullcontext()
