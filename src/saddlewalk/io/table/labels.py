"""Columns of text with a few values: modes, states and the names of series."""

import unicodedata

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from saddlewalk.io.cells import Kind, kind, tidy
from saddlewalk.io.raw import Column

MOST_LABELS = 32  # Text with more values than this is no mode or state.


def tidy_labels(column: Column) -> None:
    """Remove the differences between cells that no one can see, if the cells repeat."""
    head = column.values[:10_000]
    if 2 * len(pc.unique(head)) > len(head) > 100:
        return
    labels = pc.unique(column.values)
    tidied = pa.array([tidy(label) for label in labels.to_pylist()], pa.string())
    if not tidied.equals(labels):
        column.values = tidied.take(pc.index_in(column.values, labels))


def as_array(column: Column) -> object:
    """The values of a column for pandas. A few labels become a categorical."""
    if not column.is_text:
        return column.values
    if len(pc.unique(column.values[:1000])) <= 2 * MOST_LABELS:
        counts = pc.value_counts(column.values)
        spellings = counts.field("values").take(pc.array_sort_indices(pc.negate(counts.field(1))))
        # AUTO, Auto and auto. are one label, spelt as it is most often.
        usual: dict[str, str] = {}
        labels = [usual.setdefault(_folded(cell), cell) for cell in spellings.to_pylist()]
        categories = pd.Index(sorted(filter(_is_label, usual.values())), dtype=str)
        if len(categories) <= MOST_LABELS:
            codes = categories.get_indexer(labels)[
                np.asarray(pc.index_in(column.values, spellings))
            ]
            return pd.Categorical.from_codes(codes, categories)
    return column.values.to_pandas().array


def _folded(label: str) -> str:
    return unicodedata.normalize("NFKC", label).casefold().removesuffix(".")


def _is_label(cell: str) -> bool:
    return kind(cell) not in (Kind.EMPTY, Kind.MISSING) or cell.casefold() == "none"
