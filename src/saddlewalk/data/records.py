"""Records: stretches of evenly sampled inputs and outputs."""

from dataclasses import dataclass

from saddlewalk.arrays import Array, Indices


@dataclass(frozen=True)
class Channel:
    """A signal's name and unit, as the user wrote them."""

    name: str
    unit: str = ""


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
