"""Records: stretches of evenly sampled inputs and outputs."""

from dataclasses import dataclass

from saddlewalk.arrays import Array


@dataclass(frozen=True)
class Channel:
    """A signal's name and unit, as the user wrote them."""

    name: str
    unit: str = ""


@dataclass(frozen=True)
class Record:
    """One unbroken run of a machine. Nothing carries over from one record to the next."""

    u: Array  # (time, inputs), finite, C order
    y: Array  # (time, outputs), NaN where not measured, C order
    name: str = ""

    def __len__(self) -> int:
        return len(self.u)

    def __getitem__(self, span: slice) -> "Record":
        return Record(self.u[span], self.y[span], self.name)


@dataclass(frozen=True)
class Dataset:
    """Records that share their channels and their sample time."""

    records: tuple[Record, ...]
    inputs: tuple[Channel, ...]
    outputs: tuple[Channel, ...]
    dt: float | None = None  # seconds; None if unknown
    notes: tuple[str, ...] = ()  # what was done to the data: splits, resampling, missing values
