"""`saddlewalk simulate`: a free run on a log's inputs, written as CSV."""

import csv
import io
from pathlib import Path
from typing import Annotated, Any

import typer

from saddlewalk.cli import common
from saddlewalk.cli.reading import Reader, reads_files
from saddlewalk.errors import DataError, SaddlewalkError
from saddlewalk.files import replacing


@reads_files
def simulate(
    read: Reader,
    model_file: common.ModelFile,
    file: Annotated[Path, typer.Argument(help="A log with the inputs; outputs are optional.")],
    out: Annotated[Path, typer.Option("-o", "--out", help="The CSV file to write.")],
    warmup: common.Warmup = None,
    band: Annotated[bool, typer.Option("--band", help="Add the edges of the 95% band.")] = False,
    single: common.Single = False,
    inputs: common.Inputs = None,
    outputs: common.Outputs = None,
    resample: common.Resample = False,
) -> None:
    """Simulate the model on a log's inputs. Without outputs in the log, it starts at rest."""
    from saddlewalk.data.dataset import by_row
    from saddlewalk.data.records import Record

    if out.suffix.lower() in (".xlsx", ".ods", ".mat", ".parquet", ".npz"):
        raise SaddlewalkError(f"the result is written as CSV, so it cannot be named {out.name}")
    common.keep_apart(out, [model_file, file])
    model = common.load_model(model_file, single)
    table = read(file)
    measured = bool(outputs) or common.fill_outputs(model, table)
    if warmup and not measured:
        raise DataError(f"--warmup needs the output {model.outputs[0].name!r} in {file}")
    dataset = common.model_data(model, [table], inputs, outputs, resample, measured)
    records = [Record(r.u, r.y[: model.warmup(r, warmup)]) for r in dataset.records]
    signals = {"": [model.run(record) for record in records]}
    if band:
        lows, highs = zip(*(model.run_band(record) for record in records), strict=True)
        signals |= {" low": list(lows), " high": list(highs)}
    clock = table.attrs["time"]
    result: list[tuple[str, Any]] = [(clock, table[clock])] if clock in table else []
    for suffix, runs in signals.items():
        values = by_row(dataset, runs)[0].T
        result += [(c.name + suffix, v) for c, v in zip(model.outputs, values, strict=True)]
    _write(out, result)


def _write(path: Path, columns: list[tuple[str, Any]]) -> None:
    import pyarrow as pa
    import pyarrow.csv

    header = io.StringIO()
    # A spreadsheet would run a name that begins like a formula.
    names = ["'" * name.startswith(tuple("=+-@\t\r")) + name for name, _ in columns]
    csv.writer(header, lineterminator="\n").writerow(names)
    body = pa.table([pa.array(values, from_pandas=True) for _, values in columns], names=names)
    with replacing(path) as draft, draft.open("wb") as file:
        file.write(header.getvalue().encode())
        pyarrow.csv.write_csv(body, file, pyarrow.csv.WriteOptions(include_header=False))
