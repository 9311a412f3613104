"""What a look at each column of a table shows."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from saddlewalk.data.columns import listing
from saddlewalk.data.faults.screening import faults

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
    numbers = (name for name, column in table.items() if column.dtype.kind == "f")
    signals = {name: table[name].to_numpy() for name in numbers if name != table.attrs["time"]}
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
                    remarks += faults(values, [v for n, v in signals.items() if n != name])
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
