"""Telling a file's format by its content, since instruments also call plain text .xls."""

import re
import zipfile
from pathlib import Path

from saddlewalk.errors import DataError
from saddlewalk.io.limits import check_bytes

_FORMATS = {
    "MATLAB": rb".{124}(\0[\x01\x02]IM|[\x01\x02]\0MI)",
    "Modelica": rb".{20}Aclass\0",
    "Parquet": rb"PAR1",
    "NumPy": rb"\x93NUMPY",
    "workbook": rb"\xd0\xcf\x11",
    "TDMS": rb"TDSm",
    "MDF": rb"(MDF {5}|UnFinMF )\d",
    "ULog": rb"ULog\x01",
    "WAV": rb"(RIF[FX]|RF64)....WAVE",
}
_NO_TABLES = {
    "compressed; unpack it first": rb"\x1f\x8b|BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc|Rar!",
    "a PDF document": rb"%PDF-",
    "an image": rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|II\*\0|MM\0\*",
    "a program": rb"\x7fELF|MZ\x90\0",
    "a Python pickle, which can run code and is never loaded": rb"\x80[\x02-\x05]",
    "an HDF5 file; export the signals as CSV or Parquet": rb"\x89HDF",
    "a NetCDF file; export the signals as CSV or Parquet": rb"CDF[\x01\x02]",
    "an Arrow file; save it as Parquet": rb"ARROW1",
    "an SQLite database; export a table as CSV": rb"SQLite format 3",
    "a ROS bag; export a topic as CSV": rb"#ROSBAG|\x89MCAP",
    "an ArduPilot log; export one kind of message as CSV": rb"FMT, ?128|\xa3\x95\x80",
    "the index of a TDMS file; read the .tdms file itself": rb"TDSh",
}
_OTHER_TEXTS = {
    "JSON": r'\s*(\[\s*)?\{\s*"[^"\n]*"\s*:|\s*\[\s*\[',
    "XML or HTML": r"\s*<(\?xml|!doctype|html|table)",
}
_SETTING = re.compile(r"(?:- )?([^\W\d][\w.-]*) ?(:(?= |$)|=)(?!.*\w ?[:=] ?-?\d).*|-( .*|--)")


def format_of(path: Path) -> str:
    """A key of _FORMATS, or 'text'."""
    if path.exists() and not path.is_file():
        raise DataError("it is a folder" if path.is_dir() else "it is not a regular file")
    with path.open("rb") as file:
        head = file.read(128)
    for name, signature in _FORMATS.items():
        if re.match(signature, head, re.DOTALL):
            return name
    for name, signature in _NO_TABLES.items():
        if re.match(signature, head):
            raise DataError(f"it is {name}")
    if head.startswith(b"PK\x03\x04"):
        return _zipped_format(path)
    # Version 4 has no signature.
    return "MATLAB" if path.suffix.lower() == ".mat" and b"\0" in head[:4] else "text"


def _zipped_format(path: Path) -> str:
    try:
        with zipfile.ZipFile(path) as archive:
            sizes = {member.filename: member.file_size for member in archive.infolist()}
    except (zipfile.BadZipFile, NotImplementedError, ValueError) as error:
        raise DataError(f"it is a damaged workbook or archive ({error})") from error
    if all(name.endswith(".npy") for name in sizes):
        check_bytes(sum(sizes.values()), "NumPy archive")
        return "NumPy"
    if not any(name.startswith("xl/") or name == "content.xml" for name in sizes):
        is_document = "[Content_Types].xml" in sizes
        raise DataError(
            f"it is {'a document' if is_document else 'a ZIP archive; unpack it first'}"
        )
    check_bytes(sum(sizes.values()), "workbook")
    return "workbook"


def refuse_other_text(lines: list[str]) -> None:
    """Refuse the first lines of something that is no table, though it may hold numbers."""
    top = "".join(lines)[:10_000]
    if not top.strip():
        raise DataError("it is empty")
    if 100 * len(re.findall(r"[\x01-\x08\x0e-\x19]", top)) > len(top):
        raise DataError("it is not text, but binary data of an unknown format")
    for name, start in _OTHER_TEXTS.items():
        if re.match(start, top, re.IGNORECASE):
            raise DataError(f"it is {name}, not a table; export the signals as CSV")
    # A table may have settings above it, but does not end in a long list of them.
    filled = [line for line in (line.strip(' \t\n,;"`') for line in lines) if line]
    settings = [match for line in filled if (match := _SETTING.fullmatch(line))]
    has_rows = any(re.fullmatch(r"[-+.\d]\S*\d|[-+.\d]+[,;\s].*\d", line) for line in filled[-2:])
    if len(settings) > 0.7 * len(filled) and len({m[1] for m in settings}) > 1 and not has_rows:
        name = "a list of settings" if settings[0][2] == "=" else "YAML"
        raise DataError(f"it is {name}, not a table; export the signals as CSV")
