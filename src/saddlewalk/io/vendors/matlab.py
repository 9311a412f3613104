"""The structs and objects in which MATLAB's toolboxes and dSPACE keep signals."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from saddlewalk.data.timenames import SECONDS
from saddlewalk.errors import DataError

DATA_FIELDS = ("values", "data", "data_")
TIME = "time [s]"


def fields_of(value: Any) -> dict[str, Any]:
    """A struct's or an object's fields by their public names, in lower case."""
    value = getattr(value, "properties", value)
    if isinstance(value, np.ndarray) and value.size == 1:
        item = value.ravel()[0]
        if value.dtype.names:
            value = {name: item[name] for name in value.dtype.names}
        elif value.dtype.hasobject:
            return fields_of(item)
    if not isinstance(value, Mapping):
        return {}
    # Of `Time` and its store `Time_`, the one that is not empty counts.
    pairs = sorted(value.items(), key=lambda pair: getattr(pair[1], "size", 1) > 0)
    return {name.casefold().rstrip("_"): field for name, field in pairs}


def label_and_unit(fields: Mapping[str, Any]) -> tuple[str, str]:
    """Simulink and dSPACE keep each signal in a struct, beside its name and unit."""
    label = _string(*(fields.get(name) for name in ("label", "name", "blockname")))
    return label.rpartition("/")[2], _string(fields.get("unit"), fields.get("units"))


def as_frame(fields: Mapping[str, Any], variable: str) -> pd.DataFrame | None:
    """A timeseries or an iddata object as a table; None for anything else."""
    if "timeinfo" in fields and "data" in fields:
        return _timeseries(fields, variable)
    if "outputdata" in fields and "inputdata" in fields:
        return _iddata(fields)
    return None


def _timeseries(fields: Mapping[str, Any], variable: str) -> pd.DataFrame | None:
    info = fields_of(fields["timeinfo"])
    data = np.asarray(fields["data"]).squeeze()
    if data.ndim not in (1, 2) or not data.size or data.dtype.kind not in "biuf":
        return None
    time = _numbers(fields.get("time"))
    time = time if len(time) else _numbers(info.get("time"))
    rows = len(time) or int(next(iter(_numbers(info.get("length"))), max(data.shape)))
    data = data if len(data) == rows else data.T
    if not len(time):  # An even clock is stored as its start and its step.
        start, step = (_numbers(info.get(name)) for name in ("start", "increment"))
        time = start.sum() + step[0] * np.arange(len(data))
    name = _string(fields.get("name"))
    name = variable if name in ("", "unnamed") else name
    names = [name] if data.ndim == 1 else [f"{name}{i + 1}" for i in range(data.shape[1])]
    index = pd.Index(time * _seconds(info.get("units")), name=TIME)
    frame = pd.DataFrame(data, index, names)
    unit = fields_of(fields.get("datainfo")).get("units")
    frame.attrs["units"] = dict.fromkeys(names, _string(unit, fields_of(unit).get("name")))
    return frame


def _iddata(fields: Mapping[str, Any]) -> pd.DataFrame:
    """Each field has a cell for each experiment, and these become runs."""
    if _string(fields.get("domain")).casefold().startswith("freq"):
        raise DataError("its iddata object is in the frequency domain")
    scale = _seconds(fields.get("timeunit"))
    runs, units = [], {}
    for run in range(len(_cells(fields["outputdata"]))):
        signals = {}
        for side, letter in (("input", "u"), ("output", "y")):
            data = np.asarray(_cells(fields[f"{side}data"])[run])
            data = np.atleast_2d(data)
            data = data.T if len(data) == 1 else data
            names, stated = (_strings(fields.get(side + field)) for field in ("name", "unit"))
            for i, values in enumerate(data.T if data.size else []):
                name = "".join(names[i : i + 1]) or f"{letter}{i + 1}"
                signals[name], units[name] = values, "".join(stated[i : i + 1])
        time, step, start = (
            _numbers((_cells(fields.get(name)) * (run + 1))[run])
            for name in ("samplinginstants", "ts", "tstart")
        )
        frame = pd.DataFrame(signals)
        if len(time) != len(frame):
            time = (start[0] if len(start) else step[0]) + step[0] * np.arange(len(frame))
        runs.append(frame.set_index(pd.Index(time * scale, name=TIME)))
    frame = pd.concat(dict(enumerate(runs, 1)), names=["run"]) if len(runs) > 1 else runs[0]
    frame.attrs["units"] = units
    return frame


def _cells(value: Any) -> list[Any]:
    return list(value.ravel()) if np.asarray(value).dtype == object and np.ndim(value) else [value]


def _numbers(value: Any) -> np.ndarray:
    array = np.asarray(value)
    return array.astype(float).ravel() if array.dtype.kind in "biuf" else np.empty(0)


def _seconds(unit: Any) -> float:
    name = _string(unit).casefold() or "s"
    if name not in SECONDS and name != "weeks":
        raise DataError(f"its unit of time, {name!r}, has no fixed length")
    return SECONDS.get(name, 7 * 86400.0)


def _strings(value: Any) -> list[str]:
    """The texts in a cell array or a character array."""
    if isinstance(value, np.ndarray) and value.dtype.kind in "OUT":
        return ["".join(_strings(item)) for item in value.ravel()]
    return [value.strip()] if isinstance(value, str) else []


def _string(*values: Any) -> str:
    """The first of these that is one piece of text."""
    return next((texts[0] for texts in map(_strings, values) if len(texts) == 1 and texts[0]), "")
