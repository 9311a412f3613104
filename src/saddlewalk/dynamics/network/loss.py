"""The simulation loss of a family of networks, by the compiled kernel.

The kernel sees one chunk at a time, and only the state at each chunk's start is kept. Chunks are
fixed by the data and summed in order, so no result depends on the number of threads.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import combinations
from threading import get_ident
from typing import Any

import numpy as np

from saddlewalk.arrays import Array
from saddlewalk.dynamics.loss import Derivatives, Loss
from saddlewalk.dynamics.network.kernel import passes
from saddlewalk.dynamics.network.kernel.chunk import curvature
from saddlewalk.dynamics.network.kernel.sensitivity import Slots
from saddlewalk.dynamics.network.kernel.step import Packed
from saddlewalk.dynamics.network.network import Network
from saddlewalk.dynamics.network.parameterization import Parameterization
from saddlewalk.dynamics.samples import Samples

Mapper = Callable[[Callable, Iterable], Iterator]  # `map`, or an executor's
Hook = Callable[[], object]  # called before each chunk; it may raise to end the pass


@dataclass(frozen=True)
class Run:
    """A simulation of all records, from which derivatives can be taken."""

    net: Packed
    starts: list[Array]  # per chunk, (pieces, states)
    squares: Array  # (records, outputs): the sums of squared errors, without their weights
    loss: float

    def errors(self, samples: Samples) -> Array:
        """The mean square per output: NaN if it was not measured, and all inf after a runaway."""
        if not np.isfinite(self.loss):
            return np.full(self.net.outputs, np.inf)
        return self.squares.sum(axis=0) / np.where(samples.counts, samples.counts, np.nan)


def run(network: Network, x0: Array, samples: Samples, between: Hook = bool) -> Run:
    """Simulate every record from its row of x0. The outputs, which may be many, are not kept."""
    net, starts, total = network.packed(), [], 0.0
    states, squares = x0.copy(), np.zeros((len(x0), network.shape.outputs))
    data = samples.u, samples.y, samples.whitening
    for edges, records, _ in samples.chunks:
        between()
        starts.append(states[records].copy())
        total += passes.measure(net, edges, states[records], *data, squares[records])
    return Run(net, starts, squares, total)


def simulate(network: Network, x0: Array, samples: Samples, between: Hook = bool) -> Array:
    """The outputs of every record, end to end."""
    net, states, y_hat = network.packed(), x0.copy(), np.empty(samples.y.shape)
    tape = np.empty((1, net.by_row.shape[1]))
    for edges, records, _ in samples.chunks:
        between()
        passes.forward(net, edges, states[records], samples.u, tape, y_hat)
    return y_hat


@dataclass
class NetworkLoss(Loss):
    family: Parameterization
    samples: Samples
    rotating: int = 0  # the first states, whose rotations change neither the loss nor the prior
    admissible: Callable[[Network], bool] | None = None  # the loss of any other network is inf
    mapper: Mapper = map
    between: Hook = bool

    def __post_init__(self) -> None:
        self.parameters = self.family.size
        self._last: dict[int, tuple[Array, Run]] = {}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_last": {}}

    def join(self, network: Network, x0: Array) -> Array:
        return np.concatenate([self.family.theta(network), x0.ravel()])

    def split(self, x: Array) -> tuple[Network, Array]:
        x0 = x[self.parameters :].reshape(len(self.samples.lengths), self.family.shape.states)
        return self.family.network(x[: self.parameters]), x0

    def run(self, x: Array) -> Run:
        """The simulation at x. A descent asks for it twice: to accept x, then to expand there."""
        last = self._last.get(get_ident())
        if last is None or not np.array_equal(last[0], x):
            last = x.copy(), run(*self.split(x), self.samples, self.between)
            self._last[get_ident()] = last
        return last[1]

    def simulate(self, x: Array) -> Array:
        return simulate(*self.split(x), self.samples)

    def value(self, x: Array) -> float:
        if self.admissible and not self.admissible(self.split(x)[0]):
            return np.inf
        return self.run(x).loss / self.count

    def gradient(self, x: Array) -> Array:
        return self._adjoint_pass(self.run(x), self.samples.y)[0]

    def derivatives(self, x: Array, exact: bool) -> Derivatives:
        at, samples = self.run(x), self.samples
        n, p, chunks = self.family.shape.states, self.parameters, samples.chunks
        rows, columns = (index.view(np.uint64) for index in self.family.slots)
        slots = Slots(rows, columns, self.family.scale[self.family.free])
        ends = [np.zeros_like(starts) for starts in at.starts]
        if exact and any(chunk.continues for chunk in chunks):
            ends = self._adjoint_pass(at, samples.y)[1]

        def of_chunk(i: int) -> tuple[Array, Array, Array]:
            self.between()
            data = samples.u, samples.y, samples.whitening
            return curvature(at.net, slots, chunks[i].edges, at.starts[i], *data, ends[i], exact)

        def residual_change(other: Array) -> Array:
            # With the other point's outputs as targets, the gradient is -J^T (r(other) - r).
            targets = simulate(*self.split(other), samples, self.between)
            if not np.isfinite(targets.sum()):
                return np.full_like(x, np.nan)
            np.copyto(targets, np.nan, where=samples.missing)
            return -self._adjoint_pass(at, targets)[0]

        half, borders = np.zeros((p, p)), np.zeros((len(samples.lengths), n + 1, p + n + 1))
        results = (self.mapper if len(chunks) > 1 else map)(of_chunk, range(len(chunks)))
        carried = np.zeros((n, p + n))
        for chunk, (chunk_half, chunk_borders, end) in zip(chunks, results, strict=True):
            half += chunk_half[:p, :p]
            end = end[:, : p + n]
            if chunk.continues:
                half += _rebase(chunk_borders[0], end, carried)
            borders[chunk.records] += chunk_borders
            carried = end
        gradient = np.concatenate([borders[:, n, :p].sum(axis=0), borders[:, n, p:-1].ravel()])
        sums = gradient, half + half.T, borders[:, :n, :p], borders[:, :n, p:-1]
        gradient, shared, cross, own = (total / self.count for total in sums)
        return Derivatives(gradient, shared, cross, own, residual_change)

    def symmetries(self, x: Array) -> Array:
        """The direction in which each plane rotation of the states moves x."""
        (network, x0), family = self.split(x), self.family
        weights = network.weights
        columns: list[Array] = [np.zeros((len(x), 0))]
        for i, j in combinations(range(self.rotating), 2):
            turned, starts = np.zeros_like(weights), np.zeros_like(x0)
            for a, b, sign in [(i, j, 1), (j, i, -1)]:
                turned[a] += sign * weights[b]
                turned[:, a] += sign * weights[:, b]
                starts[:, a] = sign * x0[:, b]
            by_theta = turned[family.free] / family.scale[family.free]
            columns.append(np.concatenate([by_theta, starts.ravel()])[:, None])
        return np.hstack(columns)

    def _adjoint_pass(self, at: Run, y: Array) -> tuple[Array, list[Array]]:
        """Backpropagation through time: the gradient, and the adjoints at each piece's end."""
        samples, family = self.samples, self.family
        by_weight = np.zeros((len(at.net.by_row), len(at.net.by_column)))
        by_start = np.zeros((len(samples.lengths), at.net.states))
        ends: list[Array] = []
        for chunk, starts in zip(samples.chunks[::-1], at.starts[::-1], strict=True):
            self.between()
            adjoints = by_start[chunk.records]  # a view: it ends up at the record's start
            ends.append(adjoints.copy())
            data = samples.u, y, samples.whitening
            passes.backward(at.net, chunk.edges, starts, *data, adjoints, by_weight)
        by_theta = (by_weight * family.scale)[family.free]
        return np.concatenate([by_theta, by_start.ravel()]) / self.count, ends[::-1]


def _rebase(border: Array, end: Array, carried: Array) -> Array:
    """The chain rule from a piece's start state to the record's, in place on `border` and `end`.

    `carried` = [S, Phi] is the piece's start state differentiated by [theta, the record's start].
    Gives half of what the block of theta gains.
    """
    n = len(carried)
    p = carried.shape[1] - n
    s, phi = carried[:, :p], carried[:, p:]
    added = s.T @ (border[:n, :p] + 0.5 * border[:n, p : p + n] @ s)
    for matrix in (border, end):
        matrix[:, :p] += matrix[:, p : p + n] @ s
        matrix[:, p : p + n] = matrix[:, p : p + n] @ phi
    border[:n] = phi.T @ border[:n]
    return added
