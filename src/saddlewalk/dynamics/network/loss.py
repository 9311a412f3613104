"""The simulation loss of a network on several records, and its derivatives.

The compiled kernel sees one chunk at a time, and only the state at each chunk's start is kept.
Chunks are fixed by the data and summed in order, so no result depends on the number of threads.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from saddlewalk.arrays import Array, Indices, Mask
from saddlewalk.dynamics.network.kernel import passes
from saddlewalk.dynamics.network.kernel.chunk import curvature
from saddlewalk.dynamics.network.kernel.sensitivity import Slots
from saddlewalk.dynamics.network.kernel.step import Packed, pack
from saddlewalk.dynamics.network.network import Network, Structure

LONGEST_CHUNK = 4096

Mapper = Callable[[Callable, Iterable], Iterator]  # `map`, or an executor's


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
    """Records end to end. The loss sums (gain * (y_hat - y))^2 / 2 where y is known."""

    u: Array  # (time, inputs)
    y: Array  # (time, outputs), NaN where not measured
    gain: Array  # (outputs,)
    lengths: tuple[int, ...]
    chunks: list[Chunk]
    between: Callable[[], object] = bool  # called before each chunk; it may raise to end the pass

    @classmethod
    def of(cls, us: Sequence[Array], ys: Sequence[Array], gain: Array | None = None) -> "Samples":
        return cls.of_joined(np.concatenate(us), np.concatenate(ys), tuple(map(len, us)), gain)

    @classmethod
    def of_joined(
        cls, u: Array, y: Array, lengths: tuple[int, ...], gain: Array | None = None
    ) -> "Samples":
        gain = np.ones(y.shape[1]) if gain is None else gain
        return cls(_plain(u), _plain(y), gain, lengths, cut_chunks(lengths))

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

    def split(self, joined: Array) -> list[Array]:
        """An array over all samples, cut into its records."""
        return np.split(joined, np.cumsum(self.lengths[:-1]))


def _plain(signal: Array) -> Array:
    return np.require(signal, np.float64, ["C", "W"])  # any other kind would compile anew


@dataclass(frozen=True)
class Run:
    """A simulation of all records, from which derivatives can be taken."""

    net: Packed
    starts: list[Array]  # per chunk, (pieces, states)
    squares: Array  # (records, outputs): the sums of squared errors, without the gains
    loss: float

    def errors(self, samples: Samples) -> Array:
        """The mean square per output: NaN if it was not measured, and all inf after a runaway."""
        if not np.isfinite(self.loss):
            return np.full(self.net.outputs, np.inf)
        return self.squares.sum(axis=0) / np.where(samples.counts, samples.counts, np.nan)


class Derivatives(NamedTuple):
    """Derivatives by theta and by each record's start state."""

    by_theta: Array  # (weights,)
    by_start: Array  # (records, states)
    shared: Array  # (weights, weights)
    cross: Array  # (records, states, weights)
    own: Array  # (records, states, states)


def run(network: Network, x0: Array, samples: Samples) -> Run:
    """Simulate every record from its row of x0. The outputs, which may be many, are not kept."""
    net, starts, total = pack(network), [], 0.0
    states, squares = x0.copy(), np.zeros((len(x0), network.shape.outputs))
    data = samples.u, samples.y, samples.gain
    for edges, records, _ in samples.chunks:
        samples.between()
        starts.append(states[records].copy())
        total += passes.measure(net, edges, states[records], *data, squares[records])
    return Run(net, starts, squares, total)


def simulate(network: Network, x0: Array, samples: Samples) -> Array:
    """The outputs of every record, end to end."""
    net, states, y_hat = pack(network), x0.copy(), np.empty(samples.y.shape)
    tape = np.empty((1, net.by_row.shape[1]))
    for edges, records, _ in samples.chunks:
        samples.between()
        passes.forward(net, edges, states[records], samples.u, tape, y_hat)
    return y_hat


def trajectory(network: Network, x0: Array, u: Array) -> tuple[Array, Array]:
    """One record's tape [x; u; 1; h], (time, columns), and its outputs."""
    tape, y_hat = _play(network, x0, u, len(u))
    return tape[:, : network.shape.h.stop], y_hat


def outputs(network: Network, x0: Array, u: Array) -> Array:
    """One record's outputs alone."""
    return _play(network, x0, u, 1)[1]


def _play(network: Network, x0: Array, u: Array, kept: int) -> tuple[Array, Array]:
    net, y_hat = pack(network), np.empty((len(u), network.shape.outputs))
    tape, edges = np.empty((kept, net.by_row.shape[1])), np.array([0, len(u)])
    passes.forward(net, edges, np.array([x0], dtype=float), _plain(u), tape, y_hat)
    return tape, y_hat


def gradient(structure: Structure, at: Run, samples: Samples, y: Array) -> tuple[Array, Array]:
    """The gradient by theta and by the start states, of the loss against the targets y."""
    by_weight, by_start, _ = _adjoint_pass(at, samples, y)
    return (by_weight * structure.scale)[structure.free], by_start


def _adjoint_pass(at: Run, samples: Samples, y: Array) -> tuple[Array, Array, list[Array]]:
    """Backpropagation through time. Also gives each chunk's adjoints at its pieces' ends."""
    by_weight = np.zeros((len(at.net.by_row), len(at.net.by_column)))
    by_start = np.zeros((len(samples.lengths), at.net.states))
    ends: list[Array] = []
    for chunk, starts in zip(samples.chunks[::-1], at.starts[::-1], strict=True):
        samples.between()
        adjoints = by_start[chunk.records]  # a view: it ends up at the record's start
        ends.append(adjoints.copy())
        passes.backward(
            at.net, chunk.edges, starts, samples.u, y, samples.gain, adjoints, by_weight
        )
    return by_weight, by_start, ends[::-1]


def derivatives(
    structure: Structure, at: Run, samples: Samples, exact: bool, mapper: Mapper = map
) -> Derivatives:
    """The gradient, with the exact Hessian or the Gauss-Newton matrix."""
    n, p, chunks = structure.shape.states, structure.size, samples.chunks
    rows, columns = (index.view(np.uint64) for index in structure.slots)
    slots = Slots(rows, columns, structure.scale[structure.free])
    ends = [np.zeros_like(starts) for starts in at.starts]
    if exact and any(chunk.continues for chunk in chunks):
        ends = _adjoint_pass(at, samples, samples.y)[2]

    def of_chunk(i: int) -> tuple[Array, Array, Array]:
        samples.between()
        data = samples.u, samples.y, samples.gain
        return curvature(at.net, slots, chunks[i].edges, at.starts[i], *data, ends[i], exact)

    half, borders = np.zeros((p, p)), np.zeros((len(samples.lengths), n + 1, p + n + 1))
    results = (mapper if len(chunks) > 1 else map)(of_chunk, range(len(chunks)))
    carried = np.zeros((n, p + n))
    for chunk, (chunk_half, chunk_borders, end) in zip(chunks, results, strict=True):
        half += chunk_half[:p, :p]
        end = end[:, : p + n]
        if chunk.continues:
            half += _rebase(chunk_borders[0], end, carried)
        borders[chunk.records] += chunk_borders
        carried = end
    by_theta, by_start = borders[:, n, :p].sum(axis=0), borders[:, n, p:-1]
    return Derivatives(by_theta, by_start, half + half.T, borders[:, :n, :p], borders[:, :n, p:-1])


def _rebase(border: Array, end: Array, carried: Array) -> Array:
    """The chain rule from a piece's start state to the record's, in place on `border` and `end`.

    `carried` = [S, Phi] is the piece's start state differentiated by [theta, the record's start].
    Gives half of what the block of theta gains.
    """
    n = len(carried)
    p = carried.shape[1] - n
    s, phi = carried[:, :p], carried[:, p:]
    gain = s.T @ (border[:n, :p] + 0.5 * border[:n, p : p + n] @ s)
    for matrix in (border, end):
        matrix[:, :p] += matrix[:, p : p + n] @ s
        matrix[:, p : p + n] = matrix[:, p : p + n] @ phi
    border[:n] = phi.T @ border[:n]
    return gain
