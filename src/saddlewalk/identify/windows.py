"""The stretches of the records that a stage trains on, and the blocks that it holds out."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from saddlewalk.arrays import Array
from saddlewalk.data.records import Record
from saddlewalk.dynamics.samples import Samples
from saddlewalk.model.delays import delayed
from saddlewalk.model.scaling import Scaling

Block = tuple[float, float]  # where it begins and ends, as shares of each window

LAST: Block = (0.8, 1.0)  # the block of the headline: a free run on from the end of training
SPREAD = 4  # a sample of long records is taken from at least this many places


class Window(NamedTuple):
    record: int
    first: int
    last: int


@dataclass(frozen=True)
class Windows:
    """Each window is simulated from a start state of its own.

    The records stay in the user's units, so that only the samples in use are ever copied.
    """

    records: tuple[Record, ...]
    u_scaling: Scaling
    y_scaling: Scaling
    spans: tuple[Window, ...]

    @classmethod
    def whole(cls, records: tuple[Record, ...]) -> "Windows":
        """From each record's first output to its last: beyond them, a block would be empty."""
        scalings = Scaling.of([r.u for r in records]), Scaling.of([r.y for r in records])
        spans = []
        for i, record in enumerate(records):
            missing = np.asarray(np.isnan(record.y).all(axis=1))
            if not missing.all():
                lead, tail = int(missing.argmin()), int(missing[::-1].argmin())
                spans.append(Window(i, lead, len(record) - tail))
        return cls(records, *scalings, tuple(spans))

    def after(self, skip: int) -> "Windows":
        """Without the first samples of each record."""
        spans = (Window(r, max(a, skip), b) for r, a, b in self.spans if b > skip)
        return replace(self, spans=tuple(spans))

    def __len__(self) -> int:
        return sum(last - first for _, first, last in self.spans)

    @property
    def longest(self) -> int:
        return max(last - first for _, first, last in self.spans)

    def cut(self, longest: int) -> "Windows":
        """The same samples in windows no longer than this: multiple shooting."""
        spans = []
        for record, first, last in self.spans:
            edges = np.linspace(first, last, -(-(last - first) // longest) + 1).astype(int).tolist()
            spans += [Window(record, *pair) for pair in pairwise(edges)]
        return replace(self, spans=tuple(spans))

    def sample(self, size: int) -> "Windows":
        """About `size` samples, from the windows in which the most happens in each stretch."""
        if len(self) <= 1.25 * size:
            return self
        spans = self.cut(size // SPREAD).spans
        lengths = np.array([last - first for _, first, last in spans])
        count = max(round(size / np.average(lengths, weights=lengths)), 1)
        stretches = np.minimum((np.cumsum(lengths) - lengths / 2) * count // len(self), count - 1)
        activity = np.array([self._activity(span) for span in spans])
        picks = [np.where(stretches == i, activity, -1).argmax() for i in np.unique(stretches)]
        return replace(self, spans=tuple(spans[i] for i in picks))

    def head(self, share: float) -> "Windows":
        """The first part of each window."""
        spans = (Window(r, a, a + max(round(share * (b - a)), 1)) for r, a, b in self.spans)
        return replace(self, spans=tuple(spans))

    def samples(self, delays: tuple[int, ...], idle: tuple[int, ...] = ()) -> Samples:
        """The windows, scaled, with the inputs delayed and the idle ones at zero."""
        us, ys, lead = [], [], max(delays)
        for i, first, last in self.spans:
            before = min(first, lead)
            us.append(delayed(self.records[i].u[first - before : last], delays)[before:])
            ys.append(self.records[i].y[first:last])
        u, y = np.concatenate(us), np.concatenate(ys)
        u, y = self.u_scaling.to_scaled(u, out=u), self.y_scaling.to_scaled(y, out=y)
        u[:, list(idle)] = 0.0
        return Samples.of_joined(u, y, tuple(map(len, us)))

    def _activity(self, span: Window) -> float:
        y = self.y_scaling.to_scaled(self.records[span.record].y[span.first : span.last])
        known = ~np.isnan(y)
        mean = np.nansum(y, axis=0) / np.maximum(known.sum(axis=0), 1)
        return float(np.nansum((y - mean) ** 2))


def blocks(count: int) -> list[Block]:
    """`LAST`, and count - 1 blocks that share out the rest after a lead that sets the state."""
    edges = np.linspace(0.02, LAST[0], count).tolist()
    return [LAST, *pairwise(edges)]


def hold_out(samples: Samples, block: Block) -> tuple[Samples, Array]:
    """The samples with a block of each window's outputs hidden, and those outputs alone."""
    hidden = np.zeros((len(samples.y), 1), dtype=bool)
    for part in samples.split(hidden):
        part[max(round(block[0] * len(part)), 1) : round(block[1] * len(part))] = True
    kept = replace(samples, y=np.where(hidden, np.nan, samples.y))
    return kept, np.where(hidden, samples.y, np.nan)
