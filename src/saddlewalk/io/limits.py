"""How much a file may hold. Each limit is checked before the memory is taken."""

from saddlewalk.errors import DataError

MOST_BYTES = {  # unpacked
    "text file": 16 << 30,
    "NumPy archive": 16 << 30,
    "recording": 16 << 30,
    "workbook": 4 << 30,
    ".mat file": 4 << 30,  # MATLAB itself allows 2 GiB for a variable before version 7.3.
}
MOST_VALUES = 2_000_000_000  # 16 GB of numbers
MOST_CELLS = 100_000_000  # of a sheet, or of a batch of text, which are held as Python objects
MOST_COLUMNS = 20_000
LONGEST_LINE = 1 << 20  # characters


def check_bytes(size: int, what: str) -> None:
    if size > MOST_BYTES[what]:
        raise DataError(
            f"it holds {size / 2**30:.1f} GiB, over the limit of {MOST_BYTES[what] >> 30} GiB "
            f"for a {what}"
        )


def check_values(values: int) -> None:
    if values > MOST_VALUES:
        raise DataError(f"it unpacks to {values:,} values, over the limit of {MOST_VALUES:,}")


def check_columns(columns: int) -> None:
    if columns > MOST_COLUMNS:
        raise DataError(
            f"it has {columns:,} columns, over the limit of {MOST_COLUMNS:,}; "
            "each sample must be a row"
        )


def check_cells(rows: int, columns: int) -> None:
    if rows * columns > MOST_CELLS:
        raise DataError(
            f"{rows:,} rows of {columns:,} columns are over the limit of {MOST_CELLS:,} cells "
            "for a sheet or for ragged text; delete stray cells, or save it as a plain CSV"
        )
