"""Reading a log file into a table."""

from typing import TYPE_CHECKING

from saddlewalk.files import FilePath

if TYPE_CHECKING:
    import pandas as pd


def read(
    path: FilePath,
    *,
    decimal: str | None = None,
    day_first: bool | None = None,
    sheet: str | int | None = None,
    time: str | int | None = None,
    time_unit: str | None = None,
) -> "pd.DataFrame":
    """Read a plain CSV file."""
    import pandas as pd

    return pd.read_csv(path, float_precision="round_trip")
