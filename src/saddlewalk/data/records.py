"""Records: stretches of evenly sampled inputs and outputs."""

from dataclasses import dataclass

import numpy as np

from saddlewalk.arrays import Array, Indices

WINDOW = 32  # So many lively samples in a row do not come twice by chance.


@dataclass(frozen=True)
class Channel:
    """A signal's name and unit, as the user wrote them.

    An input made from a column of text has that column's `labels`. It is 1 where the column holds
    its `label`, and else 0. Each label but the first has such a channel, which is named
    `column=label` if there are several.

    An output that is logged within one turn has that turn's length as its `period`. Each run of it
    is unwrapped, starting within half a turn of `centre`.
    """

    name: str
    unit: str = ""
    labels: tuple[str, ...] = ()
    period: float = 0.0
    centre: float = 0.0

    @property
    def label(self) -> str | None:
        if len(self.labels) == 2:
            return self.labels[1]
        own = (label for label in self.labels[1:] if self.name.endswith(f"={label}"))
        return max(own, key=len, default=None)

    @property
    def column(self) -> str:
        """The name of the column that it is read from."""
        return self.name.removesuffix(f"={self.label}") if len(self.labels) > 2 else self.name


@dataclass(frozen=True)
class Origin:
    """The rows of the user's array or table that a record was made from."""

    table: int  # which one, where several were given
    table_rows: int  # how many rows it has
    rows: slice | Indices
    # Where each row falls among the record's samples; None if rows and samples are the same.
    positions: Array | None = None


@dataclass(frozen=True)
class Record:
    """One unbroken run of a machine. Nothing carries over from one record to the next."""

    u: Array  # (time, inputs), finite, C order
    y: Array  # (time, outputs), NaN where not measured
    name: str = ""
    origin: Origin | None = None  # None unless it comes straight from the user's data

    def __len__(self) -> int:
        return len(self.u)


@dataclass(frozen=True)
class Dataset:
    """Records that share their channels and their sample time."""

    records: tuple[Record, ...]
    inputs: tuple[Channel, ...]
    outputs: tuple[Channel, ...]
    dt: float | None = None  # seconds; None if unknown
    notes: tuple[str, ...] = ()  # what was done to the data: splits, resampling, missing values


def share_samples(first: Dataset, second: Dataset) -> bool:
    """Whether some of the data are the same in both, under whatever name and clock."""
    window = min(WINDOW, *(max(map(len, data.records)) for data in (first, second)))
    known, _ = _windows(first, window)
    digests, changes = _windows(second, window)
    shared = np.isin(digests, known)
    # A coarse sensor at rest repeats itself, so quiet windows count only if most are shared.
    most = 2 * np.count_nonzero(shared) > min(len(known), len(digests))
    return bool(most or (shared & (2 * changes >= window)).any())


def _windows(dataset: Dataset, window: int) -> tuple[Indices, Indices]:
    """A digest of each distinct window of samples, and how often the outputs change within it."""
    digests, changes = [], []
    for record in (record for record in dataset.records if len(record) >= window):
        # Single precision, so that a copy is known again when its last digits were rounded.
        with np.errstate(over="ignore"):
            bits = np.nan_to_num(np.c_[record.u, record.y].astype(np.float32) + 0).view(np.int32)
        mixing = np.random.default_rng(0).integers(2**62, size=bits.shape[1] + window) | 1
        digests.append(np.convolve(bits @ mixing[window:], mixing[:window], "valid"))
        moved = np.diff(bits[:, record.u.shape[1] :], axis=0, prepend=0).any(axis=1)
        changes.append(np.convolve(moved.astype(int), np.ones(window, int), "valid"))
    distinct, places = np.unique(np.concatenate(digests), return_index=True)
    return distinct, np.concatenate(changes)[places]
