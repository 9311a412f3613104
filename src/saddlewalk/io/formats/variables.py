"""Files of named arrays: MATLAB and NumPy."""

import struct
import warnings
import zlib
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from saddlewalk.data.columns import listing
from saddlewalk.data.timenames import split_unit, time_rank
from saddlewalk.errors import DataError
from saddlewalk.io.formats.frames import frame_columns
from saddlewalk.io.formats.parts import Sheet, asked_for
from saddlewalk.io.limits import check_bytes, check_columns, check_values
from saddlewalk.io.raw import Column, RawTable, side_by_side, typed_column
from saddlewalk.io.settings import stated_dt
from saddlewalk.io.vendors import matlab

Names = tuple[str, ...]


@dataclass(frozen=True)
class _Leaf:
    """One vector or scalar, and the names of the structs around it."""

    owner: Names
    column: Column
    is_timed: bool = False  # Its owner is an object with a clock of its own.

    @property
    def path(self) -> Names:
        return (*self.owner, self.column.name)

    @property
    def rows(self) -> int:
        return len(self.column.values)


def read_numpy(path: Path, variable: Sheet) -> RawTable:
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


def read_matlab(path: Path, variable: Sheet) -> RawTable:
    import h5py
    import scipy.io

    if is_hdf5 := h5py.is_hdf5(path):
        sizes: list[int] = []
        with h5py.File(path, "r") as file:
            file.visititems(lambda _, item: sizes.append(getattr(item, "size", 0) or 0))
        check_values(sum(sizes))
    else:
        check_bytes(_unpacked_size(path), ".mat file")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # It warns of each object that it leaves undecoded.
        with pd.option_context("future.infer_string", True):  # The import sets this for good.
            import matio
        try:
            variables = matio.load_from_mat(str(path), add_table_attrs=True)
        except (ValueError, NotImplementedError):
            # mat-io's release in pure Python lacks version 4, and needs SciPy 1.18 for objects.
            if is_hdf5:
                raise
            variables = scipy.io.loadmat(path)
    return _gather({k: v for k, v in variables.items() if not k.startswith("__")}, variable)


def _unpacked_size(path: Path) -> int:
    """Before version 7.3, each compressed variable begins with its own type and size."""
    size = path.stat().st_size
    with path.open("rb") as file:
        order = {b"IM": "<", b"MI": ">"}.get(file.read(128)[126:])
        while order and len(tag := file.read(8)) == 8:
            kind, stored = struct.unpack(f"{order}II", tag)
            end = file.tell() + stored
            if kind == 15:  # miCOMPRESSED
                inner = zlib.decompressobj().decompress(file.read(min(stored, 1024)), 8)
                size += struct.unpack(f"{order}II", inner)[1] - stored
            file.seek(end)
    return size


def _gather(variables: Mapping[str, Any], variable: Sheet) -> RawTable:
    """One table of the vectors that belong together and hold the most numbers."""
    found = {name: list(_leaves(value, (name,))) for name, value in variables.items()}
    leaves = [leaf for own in found.values() for leaf in own]
    vectors = [leaf for leaf in leaves if leaf.rows > 1]
    steps = _sample_times(leaves, vectors)
    if variable is not None:
        asked = [v for n in asked_for(list(found), variable, "variable") for v in found[n]]
        asked = [leaf for leaf in asked if leaf.rows > 1]
        # A loose vector comes with the others of its length; a struct or a table stands alone.
        is_loose = asked and not any(leaf.owner for leaf in asked)
        vectors = [v for v in vectors if v.rows == asked[0].rows] if is_loose else asked
    if not vectors:
        raise DataError(f"it holds no vectors of numbers; its variables are {listing(variables)}")
    groups = _groups(vectors, steps)
    chosen = max(groups, key=lambda group: sum(leaf.rows for leaf in group if not _is_time(leaf)))
    if isinstance(variable, str) and "," in variable and len(groups) > 1:
        chosen = [leaf for group in groups for leaf in _clock_first(group)]
    ends = Counter(leaf.path[start:] for leaf in chosen for start in range(len(leaf.path)))
    columns = [replace(leaf.column, name=_short_name(leaf, ends)) for leaf in chosen]
    table = RawTable(side_by_side(columns), steps[chosen[0].owner])
    read = set(map(id, chosen))
    if others := [".".join(leaf.path) for leaf in vectors if id(leaf) not in read]:
        table.notes.append(
            f"of another length or run, so not read: {listing(others)} (see --sheet)"
        )
    if unread := [n for n, own in found.items() if not own and not _is_text(variables[n])]:
        table.notes.append(
            f"no real vectors, matrices or known objects, so not read: {listing(unread)}"
        )
    return table


def _groups(vectors: list[_Leaf], steps: Mapping[Names, float | None]) -> list[list[_Leaf]]:
    """Plain vectors go together by their length and sample time, and objects by their clocks."""
    groups: dict[object, list[_Leaf]] = {}
    timed = [leaf for leaf in vectors if leaf.is_timed]
    names = [leaf.column.name for leaf in timed if not leaf.column.is_clock]
    # Objects with the same names, or with runs in them, are separate experiments.
    is_one = len(set(names)) == len(names) and not any(leaf.column.is_run for leaf in timed)
    for leaf in vectors:
        key = (is_one or leaf.owner) if leaf.is_timed else (leaf.rows, steps[leaf.owner])
        groups.setdefault(key, []).append(leaf)
    return list(groups.values())


def _clock_first(group: list[_Leaf]) -> list[_Leaf]:
    """A group that is to be joined to others, with its clock marked and at its head."""
    if group[0].is_timed:
        return group
    clock = next(filter(_is_time, group), None)
    if clock is None:
        raise DataError(f"{'.'.join(group[0].path)!r} has no clock, so it cannot be joined")
    clock.column.is_clock = True
    return sorted(group, key=lambda leaf: leaf is not clock)


def _is_time(leaf: _Leaf) -> bool:
    name, unit = leaf.column.name, leaf.column.unit
    return leaf.column.is_clock or time_rank(name, unit) == 2 or name == "t"


def _is_text(value: Any) -> bool:
    return isinstance(value, str) or getattr(value, "dtype", np.dtype(float)).kind in "SUT"


def _sample_times(leaves: list[_Leaf], vectors: list[_Leaf]) -> dict[Names, float | None]:
    """For each struct with vectors, the sample time that it or a struct around it states."""
    owners = {leaf.owner for leaf in vectors}
    stated: dict[Names, float] = {}
    for leaf in sorted(leaves, key=lambda leaf: len(leaf.owner)):
        column = leaf.column
        if leaf.rows == 1 and column.is_numeric:
            # Settings may have a struct of their own within the run's: run.info.Ts.
            is_nested = len(leaf.owner) > 1 and leaf.owner not in owners
            home = leaf.owner[:-1] if is_nested and leaf.owner[:-1] in owners else leaf.owner
            if dt := stated_dt(column.name, column.values[0], column.unit):
                stated.setdefault(home, dt)
    around = {owner: [owner[:depth] for depth in range(len(owner), -1, -1)] for owner in owners}
    return {owner: next(filter(None, map(stated.get, around[owner])), None) for owner in owners}


def _short_name(leaf: _Leaf, ends: Counter[Names]) -> str:
    """The shortest end of a path that no other shares."""
    if leaf.is_timed:
        return leaf.column.name
    for depth in range(1, len(leaf.path)):
        if ends[leaf.path[-depth:]] == 1:
            return ".".join(leaf.path[-depth:])
    return ".".join(leaf.path)


def _leaves(value: Any, path: Names) -> Iterator[_Leaf]:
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
        if {"s2", "_Class"} & set(value.dtype.names or ()):  # an object that is left undecoded
            return
        for i, item in enumerate(value.ravel()):
            item = {name: item[name] for name in value.dtype.names} if value.dtype.names else item
            own = path if value.size == 1 else (*path[:-1], f"{path[-1]}{i + 1}")
            yield from _leaves(item, own)
    elif value.dtype.kind in "biufmM" and value.squeeze().ndim <= 2:
        yield from _matrix(np.atleast_2d(value.squeeze()), path)


def _frame(frame: pd.DataFrame, path: Names) -> Iterator[_Leaf]:
    columns, _ = frame_columns(frame)
    clock = frame.index.get_level_values(-1)
    is_timed = clock.dtype.kind in "mM" or clock.name == matlab.TIME
    if is_timed:
        columns[frame.index.nlevels - 1].is_clock = True
    return (_Leaf(path, column, is_timed) for column in columns)


def _matrix(matrix: np.ndarray, path: Names) -> Iterator[_Leaf]:
    vectors = matrix.T if len(matrix) >= matrix.shape[1] else matrix  # Time is the long axis.
    check_values(matrix.size)
    check_columns(len(vectors))
    for i, vector in enumerate(vectors):
        name, unit = split_unit(f"{path[-1]}{i + 1}" if len(vectors) > 1 and path[-1] else path[-1])
        if column := typed_column(name, vector, unit):
            # The first column of a whole log may be its clock; that of the inputs is not.
            column.is_bare = i == 0 and len(vectors) > 1 and path[-1].casefold() not in ("u", "y")
            yield _Leaf(path[:-1], column)


def _struct(fields: dict[str, Any], path: Names) -> Iterator[_Leaf]:
    public = matlab.fields_of(fields)
    if (frame := matlab.as_frame(public, path[-1])) is not None:
        yield from _frame(frame, path)
        return
    label, unit = matlab.label_and_unit(public)
    for name, value in fields.items():
        is_data = name.casefold() in matlab.DATA_FIELDS
        if is_data and not label and path[-1] == "X":  # dSPACE's clock
            own = (*path, "time")
        elif is_data and (label or unit or "dimensions" in public):
            own = (*path, label) if label else path
        else:
            own = (*path, name)
        for leaf in _leaves(value, own):
            leaf.column.unit = leaf.column.unit or (unit if is_data else "")
            yield leaf
