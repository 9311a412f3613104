"""Tables that a file stores with their types and their index: Parquet, and MATLAB's."""

from pathlib import Path

import pandas as pd

from saddlewalk.data.columns import listing
from saddlewalk.data.timenames import split_unit
from saddlewalk.io.limits import check_values
from saddlewalk.io.raw import Column, RawTable, typed_column
from saddlewalk.io.settings import stated_dt
from saddlewalk.io.table.keys import names_runs
from saddlewalk.io.table.timeaxis import clock_rank


def read_parquet(path: Path) -> RawTable:
    import pyarrow.parquet

    with pyarrow.parquet.ParquetFile(path) as file:
        check_values(file.metadata.num_rows * file.metadata.num_columns)
        frame = file.read().flatten().to_pandas()
    dt = frame.attrs.get("dt")
    columns, skipped = frame_columns(frame)
    note = f"neither real numbers, times nor text, so not read: {listing(skipped)}"
    dt = stated_dt("dt", dt) if isinstance(dt, int | float) else None
    return RawTable(columns, dt, [note] if skipped else [])


def frame_columns(frame: pd.DataFrame) -> tuple[list[Column], list[str]]:
    """The index and the columns of a DataFrame, and the names of those that cannot be read."""
    stated = next(filter(None, map(frame.attrs.get, ("units", "VariableUnits", "varUnits"))), None)
    if isinstance(stated, list):
        stated = dict(zip(frame.columns, stated, strict=False))
    units = stated if isinstance(stated, dict) else {}
    columns, skipped = _index_columns(frame), []
    for label, values in frame.items():
        name, own = split_unit(str(label))
        if column := typed_column(name, values, str(units.get(label) or own)):
            columns.append(column)
        else:
            skipped.append(name)
    return columns, skipped


def _index_columns(frame: pd.DataFrame) -> list[Column]:
    index = frame.index
    if isinstance(index, pd.RangeIndex) and index.name is None:
        return []
    columns = []
    for level in map(index.get_level_values, range(index.nlevels)):
        name, unit = split_unit(str(level.name or ("time" if level.dtype.kind in "mM" else "")))
        columns.append(typed_column(name, level, unit) or typed_column(name, level.map(str)))
    *outer, inner = levels = [column for column in columns if column]
    # In (run, time), the levels before the clock tell runs apart. In (time, tag) they do not, nor
    # in (tag, time) with a single column of values.
    if inner.is_dated or not any(map(clock_rank, outer)):
        for column in outer:
            column.is_run = frame.shape[1] > 1 or names_runs(column)
    is_copy = frame.attrs.get("time") in list(frame.columns)  # a table that `read` made
    return outer if is_copy else levels
