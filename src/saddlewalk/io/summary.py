"""What a look at each column of a table shows."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from saddlewalk.arrays import Array
from saddlewalk.data.columns import listing

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class ColumnSummary:
    name: str
    unit: str
    low: float | None  # None for dates, text and empty columns
    high: float | None
    missing: int
    remarks: tuple[str, ...]


def summarise(table: "pd.DataFrame") -> list[ColumnSummary]:
    """The range, missing values and faults of each column of a table from `read`."""
    summaries = []
    for name, column in table.items():
        low = high = None
        remarks = ["clock"] if name == table.attrs["time"] else []
        if column.dtype.kind == "f":
            values = column.to_numpy()
            finite = values[np.isfinite(values)]
            if infinite := np.isinf(values).sum():
                remarks.append(f"{infinite:,} infinite")
            if len(finite):
                low, high = float(finite.min()), float(finite.max())
                if low == high:
                    remarks.append("constant")
                elif "clock" not in remarks:
                    remarks += clipping(finite)
            elif not infinite:
                remarks.append("empty")
        elif column.dtype == "category":
            remarks.append(f"text: {listing(column.cat.categories)}" if column.count() else "empty")
        elif not remarks:
            remarks.append("dates" if column.dtype.kind == "M" else "text")
        remarks += ["held between changes"] if name in table.attrs.get("held", ()) else []
        unit = table.attrs["units"].get(name, "")
        missing = int(column.isna().sum())
        summaries.append(ColumnSummary(name, unit, low, high, missing, tuple(remarks)))
    return summaries


def clipping(values: Array) -> list[str]:
    """Where a signal that otherwise moves freely piles up on its least or greatest value.

    Steps and settled responses also rest on a limit, but they seldom move while away from it.
    """
    remarks = []
    for limit in (values.min(), values.max()):
        on = values == limit
        free = values[~on]
        if on.sum() < max(4, 0.005 * len(values)) or 2 * np.count_nonzero(np.diff(free)) < len(
            free
        ):
            continue
        # Rounding alone puts about as many samples on the limit as on the next level.
        nearest = free[np.abs(free - limit).argmin()]
        stays, arrives = on[1:] & on[:-1], on[1:] & ~on[:-1]
        if on.sum() > 4 * np.count_nonzero(free == nearest) and stays.any() and arrives.any():
            remarks.append(f"clipped at {limit:g} ({on.mean():.1%})")
    return remarks
