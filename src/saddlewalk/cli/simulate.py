"""`saddlewalk simulate`: a free run on a log's inputs, written as CSV."""

import csv
import io
import re
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from saddlewalk.cli import common
from saddlewalk.cli.logs import Logs, has_any, reads_logs
from saddlewalk.errors import DataError, SaddlewalkError
from saddlewalk.files import replacing

if TYPE_CHECKING:
    from saddlewalk.model.model import Model


@reads_logs
def simulate(
    logs: Logs,
    model_file: common.ModelFile,
    file: Annotated[Path, typer.Argument(help="A log with the inputs; outputs are optional.")],
    out: Annotated[Path, typer.Option("-o", "--out", help="The CSV file to write.")],
    warmup: common.Warmup = None,
    band: Annotated[bool, typer.Option("--band", help="Add the edges of the 95% band.")] = False,
    single: common.Single = False,
    overwrite: common.Overwrite = False,
) -> None:
    """Simulate the model on a log's inputs. Without outputs in the log, it starts at rest."""
    from saddlewalk.data.dataset import by_row
    from saddlewalk.data.records import Record

    if out.suffix.lower() in (".xlsx", ".ods", ".mat", ".parquet", ".npz"):
        raise SaddlewalkError(f"the result is written as CSV, so it cannot be named {out.name}")
    common.keep_apart(out, [model_file, file])
    model = common.load_model(model_file, single)
    table = logs.read(file)
    if warmup and not (logs.outputs or has_any(table, model.outputs)):
        raise DataError(f"--warmup needs the output {model.outputs[0].name!r} in {file}")
    dataset = logs.dataset([table], model.inputs, model.outputs, model.dt, needs_outputs=False)
    if not overwrite:
        common.keep_foreign(out, "an earlier simulation", partial(_is_result, model=model))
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
    if units := [f"{c.name} in {c.unit}" for c in model.outputs if c.unit]:
        logs.notes.append(f"{out} has the model's units: {', '.join(units)}")
    logs.tell()


def _is_result(head: bytes, model: "Model") -> bool:
    """Whether a file may be an earlier result, and is not a model or a log of this machine."""
    text = head[: 1 << 16].decode(errors="replace")
    for channel in model.outputs:
        text = re.sub(_word(channel.name), "", text)
    has_inputs = any(re.search(_word(c.column), text, re.IGNORECASE) for c in model.inputs)
    return not has_inputs and b"\0" not in head and not text.startswith("{")


def _word(name: str) -> str:
    return rf"(?<!\w){re.escape(name)}(?!\w)"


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
