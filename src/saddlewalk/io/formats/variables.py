"""Files of named arrays and typed columns: MATLAB, NumPy and Parquet."""

import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from saddlewalk.data.columns import find, listing
from saddlewalk.data.timenames import split_unit
from saddlewalk.errors import DataError
from saddlewalk.io.raw import Column, RawTable
from saddlewalk.io.settings import stated_dt

MOST_VALUES = 2_000_000_000  # 16 GB of numbers
_DATA_FIELDS = ("values", "data", "data_")
_NAME_FIELDS = ("label", "name", "blockname")
_UNIT_FIELDS = ("unit", "units")


@dataclass(frozen=True)
class _Leaf:
    """One vector or scalar, and the names that lead to it."""

    path: tuple[str, ...]
    values: Any
    unit: str = ""
    is_bare: bool = False


def check_size(values: int) -> None:
    if values > MOST_VALUES:
        raise DataError(f"it unpacks to {values:,} values, over the limit of {MOST_VALUES:,}")


def read_parquet(path: Path) -> RawTable:
    import pyarrow.parquet

    with pyarrow.parquet.ParquetFile(path) as file:
        check_size(file.metadata.num_rows * file.metadata.num_columns)
        frame = file.read().to_pandas()
    dt = frame.attrs.get("dt")
    columns = [Column(leaf.path[-1], leaf.values, leaf.unit) for leaf in _frame(frame, ())]
    return RawTable(columns, stated_dt("dt", dt) if isinstance(dt, int | float) else None)


def read_numpy(path: Path, variable: str | int | None) -> RawTable:
    with path.open("rb") as file:
        loaded = np.load(file, allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            return _gather({"": loaded}, None)
        arrays, skipped = {}, []
        for name in loaded.files:
            try:
                arrays[name] = loaded[name]
            except ValueError as error:
                if "allow_pickle" not in str(error):
                    raise
                skipped.append(name)
    refusal = f"{listing(skipped)} would need Python's pickle, which can run code: not read"
    if skipped and not arrays:
        raise DataError(refusal)
    table = _gather(arrays, variable)
    table.notes += [refusal] if skipped else []
    return table


def read_matlab(path: Path, variable: str | int | None) -> RawTable:
    import h5py

    if h5py.is_hdf5(path):
        sizes: list[int] = []
        with h5py.File(path, "r") as file:
            file.visititems(lambda _, item: sizes.append(getattr(item, "size", 0) or 0))
        check_size(sum(sizes))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # It warns of each object that it leaves undecoded.
        with pd.option_context("future.infer_string", True):  # The import sets this for good.
            import matio
        variables = matio.load_from_mat(str(path), add_table_attrs=True)
    return _gather({k: v for k, v in variables.items() if not k.startswith("__")}, variable)


def _gather(variables: Mapping[str, Any], variable: str | int | None) -> RawTable:
    """One table of all the vectors that share the length which holds the most numbers."""
    leaves = [leaf for name, value in variables.items() for leaf in _leaves(value, (name,))]
    scalars = [leaf for leaf in leaves if len(leaf.values) == 1]
    vectors = [leaf for leaf in leaves if len(leaf.values) > 1]
    if variable is not None:
        names = list(variables)
        name = names[find(names, variable, "variable")]
        own = [leaf for leaf in vectors if leaf.path[0] in (name, f"{name}1")]
        # A loose vector comes with the others of its length; a struct or a table stands alone.
        if any(len(leaf.path) > 1 for leaf in own):
            vectors = own
            scalars = [leaf for leaf in scalars if leaf.path[0] == name] + scalars
        else:
            vectors = [v for v in vectors if own and len(v.values) == len(own[0].values)]
    if not vectors:
        raise DataError(f"it holds no vectors of numbers; its variables are {listing(variables)}")
    lengths = [len(leaf.values) for leaf in vectors]
    length = max(lengths, key=lambda rows: rows * lengths.count(rows))
    chosen = [leaf for leaf in vectors if len(leaf.values) == length]
    columns = [
        Column(_short_name(leaf, chosen), leaf.values, leaf.unit, leaf.is_bare) for leaf in chosen
    ]
    stated = (
        stated_dt(s.path[-1], s.values[0]) for s in scalars if isinstance(s.values, np.ndarray)
    )
    table = RawTable(columns, next(filter(None, stated), None))
    if others := [".".join(leaf.path) for leaf in vectors if len(leaf.values) != length]:
        table.notes.append(f"of another length, so not read: {listing(others)} (see --sheet)")
    return table


def _short_name(leaf: _Leaf, leaves: list[_Leaf]) -> str:
    """The shortest end of a path that no other shares."""
    for depth in range(1, len(leaf.path)):
        if sum(other.path[-depth:] == leaf.path[-depth:] for other in leaves) == 1:
            return ".".join(leaf.path[-depth:])
    return ".".join(leaf.path)


def _leaves(value: Any, path: tuple[str, ...]) -> Iterator[_Leaf]:
    if len(path) > 20:  # Objects may refer to each other.
        return
    value = getattr(value, "properties", value) if not isinstance(value, pd.DataFrame) else value
    if isinstance(value, pd.DataFrame):
        yield from _frame(value, path)
    elif isinstance(value, dict):
        yield from _struct(value, path)
    elif not isinstance(value, np.ndarray) or not value.size:
        return
    elif value.dtype.names and not any(value.dtype[n].hasobject for n in value.dtype.names):
        yield from _struct({name: value[name] for name in value.dtype.names}, path)
    elif value.dtype.hasobject:  # a struct array or a cell array
        for i, item in enumerate(value.ravel()):
            item = {name: item[name] for name in value.dtype.names} if value.dtype.names else item
            yield from _leaves(
                item, path if value.size == 1 else (*path[:-1], f"{path[-1]}{i + 1}")
            )
    elif value.dtype.kind in "biufmM" and value.squeeze().ndim <= 2:
        yield from _matrix(np.atleast_2d(value.squeeze()), path)


def _matrix(matrix: np.ndarray, path: tuple[str, ...]) -> Iterator[_Leaf]:
    matrix = matrix.astype(matrix.dtype.newbyteorder("="), copy=False)
    vectors = matrix.T if len(matrix) >= matrix.shape[1] else matrix  # Time is the long axis.
    for i, vector in enumerate(vectors):
        name = f"{path[-1]}{i + 1}" if len(vectors) > 1 and path[-1] else path[-1]
        # The first column of a whole log may be its clock; that of the inputs is not.
        is_bare = i == 0 and len(vectors) > 1 and path[-1].casefold() not in ("u", "y")
        yield replace(_vector((*path[:-1], name), pd.Series(vector)), is_bare=is_bare)


def _struct(fields: dict[str, Any], path: tuple[str, ...]) -> Iterator[_Leaf]:
    """Simulink and dSPACE keep each signal in a struct, beside its name and unit."""
    lower = {name.casefold(): value for name, value in fields.items()}
    label, unit = (
        next(filter(None, (_string(lower.get(field)) for field in names)), "")
        for names in (_NAME_FIELDS, _UNIT_FIELDS)
    )
    for name, value in fields.items():
        if name.casefold() in _DATA_FIELDS and (label or unit or "dimensions" in lower):
            own = (*path, label.rpartition("/")[2]) if label else path
            is_axis = not label and path[-1] == "X"
            for leaf in _leaves(value, (*path, "time") if is_axis else own):
                yield replace(leaf, unit=leaf.unit or unit)
        else:
            is_axis = name.casefold() in _DATA_FIELDS and path[-1] == "X"
            yield from _leaves(value, (*path, "time" if is_axis else name))


def _string(value: Any) -> str:
    is_text = isinstance(value, np.ndarray) and value.dtype.kind in "UT" and value.size == 1
    return str(value.ravel()[0]).strip() if is_text else value if isinstance(value, str) else ""


def _frame(frame: pd.DataFrame, path: tuple[str, ...]) -> Iterator[_Leaf]:
    stated = frame.attrs.get("units") or frame.attrs.get("VariableUnits")
    if isinstance(stated, list):
        stated = dict(zip(frame.columns, stated, strict=False))
    units = stated if isinstance(stated, dict) else {}
    index = frame.index
    is_copy = frame.attrs.get("time") in list(frame.columns)  # a table that `read` made
    if index.nlevels == 1 and not isinstance(index, pd.RangeIndex) and not is_copy:
        name = index.name or ("time" if index.dtype.kind in "mM" else "")
        yield _vector((*path, str(name)), index.to_series())
    for name, column in frame.items():
        leaf = _vector((*path, str(name)), column)
        yield replace(leaf, unit=leaf.unit or str(units.get(name) or ""))


def _vector(path: tuple[str, ...], column: pd.Series) -> _Leaf:
    name, unit = split_unit(path[-1])
    values: Any
    if column.dtype.kind == "M":
        values = pd.DatetimeIndex(column).rename(None)
    elif column.dtype.kind == "m":
        values, unit = column.to_numpy() / np.timedelta64(1, "s"), "s"
    elif column.dtype.kind in "biuf" or pd.api.types.infer_dtype(column) in ("decimal", "boolean"):
        values = column.to_numpy(dtype=np.float64, na_value=np.nan, copy=True)
    else:
        values = pa.chunked_array([column.astype("string").fillna("").tolist()], pa.string())
    return _Leaf((*path[:-1], name), values, unit)
