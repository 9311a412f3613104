"""Reading a log file of any format into a table."""

from pathlib import Path
from typing import TYPE_CHECKING

from saddlewalk.errors import DataError
from saddlewalk.files import FilePath

if TYPE_CHECKING:
    import pandas as pd

    from saddlewalk.io.raw import RawTable


def read(
    path: FilePath,
    *,
    decimal: str | None = None,
    day_first: bool | None = None,
    sheet: str | int | None = None,
    time: str | int | None = None,
    time_unit: str | None = None,
    encoding: str | None = None,
) -> "pd.DataFrame":
    """Read a log: text, a workbook, or a .mat, Parquet, NumPy, TDMS, MDF, ULog or WAV file.

    The index is the clock, so any selection of columns takes it along. Every data row is kept,
    and nothing is resampled, unless the signals have separate clocks: those are put on one.
    `attrs` holds `units` (by column), `dt` (seconds or None), `time` (the name of the clock's
    column or None), `file`, and `notes` on what was decided or left out.

    The options are needed only where a file is ambiguous:

    - `decimal`: the decimal mark, "." or ",".
    - `day_first`: whether 01/02/2024 is 1 February.
    - `sheet`: a sheet, variable, topic or group of channels, by name or from 1. Several topics,
      groups or variables are joined: "rates,motors".
    - `time`: the clock's column, by name or from 1, or "none".
    - `time_unit`: its unit: "ns", "us", "ms", "s", "min", "h" or "d".
    - `encoding`: that of a text file, such as "cp932".
    """
    from saddlewalk.io.table.assembly import as_table

    if decimal not in (None, ".", ","):
        raise DataError(f"the decimal mark must be '.' or ',', not {decimal!r}")
    path = Path(path).expanduser()
    try:
        table = as_table(_columns(path, sheet, decimal, encoding), day_first, time, time_unit)
    except DataError as error:
        raise DataError(f"cannot read {path}: {error}") from error
    except MemoryError as error:
        raise DataError(f"cannot read {path}: it does not fit in the memory") from error
    table.attrs["file"] = path.name
    return table


def _columns(
    path: Path, sheet: str | int | None, decimal: str | None, encoding: str | None
) -> "RawTable":
    from saddlewalk.io.formats.delimited import read_text
    from saddlewalk.io.formats.signatures import format_of

    kind = format_of(path)
    if kind == "text":
        return read_text(path, decimal, encoding)
    try:
        return _binary(path, kind, sheet, decimal)
    except (DataError, MemoryError):
        raise
    except Exception as error:  # Each library has errors of its own for a damaged file.
        reason = " ".join(str(error).split()) or type(error).__name__
        raise DataError(f"it is a damaged or unsupported {kind} file ({reason})") from error


def _binary(path: Path, kind: str, sheet: str | int | None, decimal: str | None) -> "RawTable":
    from saddlewalk.io.formats import frames, modelica, recordings, variables, workbook

    readers = {
        "workbook": lambda: workbook.read_workbook(path, sheet, decimal),
        "MATLAB": lambda: variables.read_matlab(path, sheet),
        "NumPy": lambda: variables.read_numpy(path, sheet),
        "Modelica": lambda: modelica.read_modelica(path),
        "Parquet": lambda: frames.read_parquet(path),
        "TDMS": lambda: recordings.read_tdms(path, sheet),
        "MDF": lambda: recordings.read_mdf(path, sheet),
        "ULog": lambda: recordings.read_ulog(path, sheet),
        "WAV": lambda: recordings.read_wav(path),
    }
    return readers[kind]()
