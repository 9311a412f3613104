"""The data that a loss is summed over."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from saddlewalk.arrays import Array, Indices, Mask
from saddlewalk.dynamics.disturbance import SCALE, Disturbance, Whitening, drifts, kalman_gains

LONGEST_CHUNK = 4096


class Chunk(NamedTuple):
    """Several whole records, or one piece of a long one."""

    edges: Indices  # the samples at which its pieces begin and end
    records: slice
    continues: bool  # whether it carries on from the chunk before


def cut_chunks(lengths: Sequence[int]) -> list[Chunk]:
    """Chunks of nearly equal length; an even number per long record, which suits two threads."""
    edges = np.concatenate([[0], np.cumsum(lengths)]).astype(np.int64)
    chunks, first = [], 0
    longest = min(max(-(-int(edges[-1]) // 2), LONGEST_CHUNK // 4), LONGEST_CHUNK)
    while first < len(lengths):
        last = int(np.searchsorted(edges, edges[first] + longest, side="right")) - 1
        if last > first:
            chunks.append(Chunk(edges[first : last + 1], slice(first, last), False))
        else:
            last, count = first + 1, 2 * -(-lengths[first] // (2 * longest))
            cuts = edges[first] + lengths[first] * np.arange(count + 1) // count
            chunks += [Chunk(cuts[i : i + 2], slice(first, last), i > 0) for i in range(count)]
        first = last
    return chunks


@dataclass(frozen=True)
class Samples:
    """Records end to end, with the noise model that turns errors y_hat - y into residuals."""

    u: Array  # (time, inputs)
    y: Array  # (time, outputs), NaN where not measured
    weight: Array  # (outputs,)
    lengths: tuple[int, ...]
    chunks: list[Chunk]
    disturbance: Disturbance | None = None  # None is white noise
    trust: Array | None = None  # (time, outputs): the weight of each sample; None is all ones

    @classmethod
    def of(cls, us: Sequence[Array], ys: Sequence[Array], weight: Array | None = None) -> "Samples":
        return cls.of_joined(np.concatenate(us), np.concatenate(ys), tuple(map(len, us)), weight)

    @classmethod
    def of_joined(
        cls, u: Array, y: Array, lengths: tuple[int, ...], weight: Array | None = None
    ) -> "Samples":
        weight = np.ones(y.shape[1]) if weight is None else weight
        return cls(plain(u), plain(y), weight, lengths, cut_chunks(lengths))

    @cached_property
    def missing(self) -> Mask:
        return np.isnan(self.y)

    @cached_property
    def counts(self) -> Indices:
        """(outputs,): how many values of each were measured."""
        return np.array([len(column) - np.count_nonzero(column) for column in self.missing.T])

    @property
    def measured(self) -> int:
        return int(self.counts.sum())

    @cached_property
    def edges(self) -> Indices:
        """Of the chunks' pieces. The drift is found anew in each, so that chunks stay apart."""
        return np.concatenate([[0], *(chunk.edges[1:] for chunk in self.chunks)])

    @cached_property
    def whitening(self) -> Whitening:
        return self._whitening(self.edges)

    def drift(self, errors: Array) -> Array:
        """The drift at each sample, from its record's earlier errors: (time, outputs, ...)."""
        edges, columns = np.cumsum([0, *self.lengths]), plain(errors.reshape(*self.y.shape, -1))
        return drifts(columns, self._whitening(edges), edges).reshape(errors.shape)

    def residuals(self, errors: Array) -> Array:
        """Whitened errors, or their Jacobian: (time, outputs, ...). Zero where y is missing."""
        columns, whitening = plain(errors.reshape(*self.y.shape, -1)), self.whitening
        scale = whitening.gains[..., SCALE] if len(whitening.gains) else 1.0
        innovations = columns - drifts(columns, whitening, self.edges)
        innovations[self.missing] = 0.0
        return (innovations * (self.weight * scale)[..., None]).reshape(errors.shape)

    def _whitening(self, edges: Indices) -> Whitening:
        disturbance = self.disturbance or Disturbance.none(len(self.weight))
        gains = np.empty((0, len(self.weight), 2), np.float32)
        if self.trust is not None or (disturbance.white < 1).any():
            trust = ~self.missing if self.trust is None else np.where(self.missing, 0, self.trust)
            gains = kalman_gains(disturbance, trust.astype(np.float32, order="C"), edges)
        return Whitening(self.weight, disturbance.pole, gains)

    def split(self, joined: np.ndarray) -> list[np.ndarray]:
        """An array over all samples, cut into its records."""
        return np.split(joined, np.cumsum(self.lengths[:-1]))


def plain(signal: Array) -> Array:
    """As compiled code takes it: any other kind of array would compile anew."""
    return np.require(signal, np.float64, ["C", "W"])
