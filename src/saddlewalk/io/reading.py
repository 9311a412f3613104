"""Reading a log file of any format into a table."""

import zipfile
from pathlib import Path
from typing import TYPE_CHECKING

from saddlewalk.errors import DataError
from saddlewalk.files import FilePath
from saddlewalk.io.raw import RawTable

if TYPE_CHECKING:
    import pandas as pd

MOST_UNPACKED = {"workbook": 4 << 30, "archive": 16 << 30}  # bytes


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
    """Read a log: delimited or aligned text, a workbook, or a .mat, Parquet or .npz file.

    Every data row is kept, and nothing is resampled. The index is the clock, so any selection of
    columns takes it along. `attrs` holds `units` (by column), `dt` (seconds or None), `time` (the
    name of the clock's column or None), `file`, and `notes` on what was decided.

    The options are needed only where a file is ambiguous:

    - `decimal`: the decimal mark, "." or ",".
    - `day_first`: whether 01/02/2024 is 1 February.
    - `sheet`: a workbook's sheet, or a variable of a .mat or .npz file, by name or from 1.
    - `time`: the clock's column, by name or from 1, or "none".
    - `time_unit`: its unit: "ns", "us", "ms", "s", "min", "h" or "d".
    """
    from saddlewalk.io.table.assembly import as_table

    if decimal not in (None, ".", ","):
        raise DataError(f"the decimal mark must be '.' or ',', not {decimal!r}")
    path = Path(path).expanduser()
    try:
        table = as_table(_columns(path, sheet, decimal, encoding), day_first, time, time_unit)
    except DataError as error:
        raise DataError(f"cannot read {path}: {error}") from error
    table.attrs["file"] = path.name
    return table


def _columns(
    path: Path, sheet: str | int | None, decimal: str | None, encoding: str | None
) -> RawTable:
    """Choose the reader by the first bytes, since instruments also call plain text .xls."""
    if path.exists() and not path.is_file():
        raise DataError("it is a folder" if path.is_dir() else "it is not a regular file")
    with path.open("rb") as file:
        head = file.read(128)
    is_matlab = head[124:] in (b"\0\1IM", b"\0\2IM", b"\1\0MI", b"\2\0MI") or (
        path.suffix.lower() == ".mat" and b"\0" in head[:4]  # Version 4 has no signature.
    )
    if head.startswith((b"\x1f\x8b", b"BZh9", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd")):
        raise DataError("it is compressed; unpack it first")
    if not is_matlab and not head.startswith((b"PK\3\4", b"PAR1", b"\x93NUMPY", b"\xd0\xcf\x11")):
        from saddlewalk.io.formats.delimited import read_text

        return read_text(path, decimal, encoding)
    try:
        return _binary(path, head, is_matlab, sheet, decimal)
    except DataError:
        raise
    except Exception as error:  # Each library has errors of its own for a damaged file.
        reason = " ".join(str(error).split()) or type(error).__name__
        raise DataError(f"it is damaged, or of a kind that is not supported ({reason})") from error


def _binary(
    path: Path, head: bytes, is_matlab: bool, sheet: str | int | None, decimal: str | None
) -> RawTable:
    from saddlewalk.io.formats import variables, workbook

    if is_matlab:
        return variables.read_matlab(path, sheet)
    if head.startswith(b"PAR1"):
        return variables.read_parquet(path)
    is_numpy = head.startswith(b"\x93NUMPY")
    if head.startswith(b"PK"):
        with zipfile.ZipFile(path) as archive:
            members = archive.infolist()
        is_numpy = all(member.filename.endswith(".npy") for member in members)
        size = sum(member.file_size for member in members)
        limit = MOST_UNPACKED["archive" if is_numpy else "workbook"]
        if size > limit:
            raise DataError(
                f"it unpacks to {size / 2**30:.1f} GiB, over the limit of {limit >> 30}"
            )
    if is_numpy:
        return variables.read_numpy(path, sheet)
    return workbook.read_workbook(path, sheet, decimal)
