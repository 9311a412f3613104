"""`saddlewalk score`: a model's errors on logs."""

import json
import math
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

import typer

from saddlewalk.cli import common
from saddlewalk.cli.excluding import Exclude
from saddlewalk.cli.logs import Logs, reads_logs
from saddlewalk.cli.reading import plain

if TYPE_CHECKING:
    from saddlewalk.data.records import Dataset
    from saddlewalk.model.model import Model


@reads_logs
def score(
    logs: Logs,
    model_file: common.ModelFile,
    files: common.Files,
    warmup: common.Warmup = None,
    horizon: common.Horizon = None,
    exclude: Exclude = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    single: common.Single = False,
) -> None:
    """Score a free run of the model against measured outputs, beside the linear model."""
    model = common.load_model(model_file, single)
    dataset = logs.dataset(logs.read_all(files, exclude), model.inputs, model.outputs, model.dt)
    if as_json:
        typer.echo(json.dumps(score_rows(model, dataset, warmup, horizon), indent=1))
    else:
        common.say(score_table(model, dataset, warmup, horizon))
    logs.tell()


def score_rows(
    model: "Model", dataset: "Dataset", warmup: int | None, horizon: int | None
) -> list[dict[str, Any]]:
    """Plain rows. A number that is not finite becomes None, as JSON has no other word for it."""
    ours, linear = (m.score_dataset(dataset, warmup, horizon) for m in (model, model.linear))
    rows = [
        asdict(a) | {"linear_rmse": b.rmse, "linear_fit": b.fit}
        for a, b in zip(ours, linear, strict=True)
    ]
    return [
        {
            key: None if isinstance(v, float) and not math.isfinite(v) else v
            for key, v in row.items()
        }
        for row in rows
    ]


def score_table(
    model: "Model", dataset: "Dataset", warmup: int | None = None, horizon: int | None = None
) -> str:
    def number(value: float | None, form: str) -> str:
        return "-" if value is None else format(value, form)

    rows = score_rows(model, dataset, warmup, horizon)
    cells = [["record", "output", "RMSE", "fit %", "linear RMSE", "linear fit %"]]
    for row in rows:
        errors = (f"{number(row[key], '.4g')} {row['unit']}" for key in ("rmse", "linear_rmse"))
        fits = (number(row[key], ".2f") for key in ("fit", "linear_fit"))
        pairs = [cell.strip() for pair in zip(errors, fits, strict=True) for cell in pair]
        cells.append([plain(cell) for cell in (row["record"], row["output"], *pairs)])
    if not any(row["record"] for row in rows):
        cells = [line[1:] for line in cells]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = ["  ".join(map(str.ljust, line, widths)).rstrip() for line in cells]
    if ahead := rows[0]["horizon"]:
        lines.insert(0, f"Predictions {ahead} samples ahead, not a free run:")
    return "\n".join(lines)
