"""The stretches of the scaled records that a stage trains on, and the blocks that it holds out."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from saddlewalk.arrays import Array
from saddlewalk.data.records import Record
from saddlewalk.dynamics.loss import Samples
from saddlewalk.model.scaling import delayed

Block = tuple[float, float]  # where it begins and ends, as shares of each window

LAST: Block = (0.8, 1.0)  # the block of the headline: a free run on from the end of training
SPREAD = 4  # a sample of long records is taken from at least this many places


class Window(NamedTuple):
    record: int
    first: int
    last: int


@dataclass(frozen=True)
class Windows:
    """Each window is simulated from a start state of its own."""

    records: tuple[Record, ...]
    spans: tuple[Window, ...]

    @classmethod
    def whole(cls, records: tuple[Record, ...], skip: int = 0) -> "Windows":
        """All samples but the first `skip`, whose delayed inputs were not logged, and any after
        the last output, which would leave the last block empty."""
        ends = (len(r) - np.argmin(np.isnan(r.y[::-1]).all(axis=1)) for r in records)
        spans = (Window(i, skip, int(end)) for i, end in enumerate(ends) if end > skip)
        return cls(records, tuple(s for s in spans if not np.isnan(records[s.record].y).all()))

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

    def first(self, size: int) -> "Windows":
        """The first `size` samples."""
        spans = []
        for record, first, last in self.spans:
            if size > 0:
                spans.append(Window(record, first, min(last, first + size)))
            size -= last - first
        return replace(self, spans=tuple(spans))

    def samples(self, delays: tuple[int, ...], idle: tuple[int, ...] = ()) -> Samples:
        us, ys, lead = [], [], max(delays)
        for i, first, last in self.spans:
            before = min(first, lead)
            u = delayed(self.records[i].u[first - before : last], delays)[before:]
            us.append(u * ~np.isin(np.arange(len(delays)), idle) if idle else u)
            ys.append(self.records[i].y[first:last])
        return Samples.of(us, ys)

    def _activity(self, span: Window) -> float:
        y = self.records[span.record].y[span.first : span.last]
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
