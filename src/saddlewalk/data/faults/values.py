"""A signal's values, with as few copies as will do: a log may fill the memory."""

from collections.abc import Sequence

import numpy as np

from saddlewalk.arrays import Array

PIECE = 2**16  # values that are worked on at a time


def joined(records: Sequence[Array], column: int) -> Array:
    """One column of several (time, channels) arrays, end to end."""
    columns = [record[:, column] for record in records]
    return np.concatenate(columns) if len(columns) > 1 else columns[0]


def finite(values: Array) -> Array:
    known = np.isfinite(values)
    return values if known.all() else values[known]
