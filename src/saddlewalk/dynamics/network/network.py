"""A network with its weights set, as a `System`."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from saddlewalk.arrays import Array, Mask
from saddlewalk.dynamics.kalman import StateEstimate
from saddlewalk.dynamics.network.kernel import passes, tangents
from saddlewalk.dynamics.network.kernel.step import Packed, pack
from saddlewalk.dynamics.network.shape import Shape
from saddlewalk.dynamics.samples import plain
from saddlewalk.dynamics.system import Algebra, Filter, System, Vector

UNLIMITED = 1e100  # a limit that no state meets and whose square is still finite


@dataclass(frozen=True)
class Network(System):
    """A shape and its weights. The block from h to M1 f is zero.

    With a `limit`, x_next is clipped to +-limit. It lies far outside the training data, so
    training and derivatives ignore it.
    """

    shape: Shape
    weights: Array
    limit: Array | None = None  # (states,)

    @property
    def bounds(self) -> Array:
        """The limit of each state, whether or not one was set."""
        return np.full(self.shape.states, UNLIMITED) if self.limit is None else self.limit

    @property
    def m1(self) -> Array:
        return self.weights[self.shape.a, : self.shape.h.start]

    @property
    def m2(self) -> Array:
        return self.weights[: self.shape.a.start]

    @property
    def integrators(self) -> Mask:
        s = self.shape
        kept = (self.weights[s.x, s.x] == np.eye(s.states)).all(axis=0)
        return kept & ~self.weights[s.a, s.x].any(axis=0)

    @property
    def states(self) -> int:
        return self.shape.states

    @property
    def kind(self) -> str:
        return "network" if self.shape.hidden else "linear model"

    @property
    def sizes(self) -> dict[str, int]:
        units = {"hidden unit": self.shape.hidden} if self.shape.hidden else {}
        return {"state": self.states} | units

    def parameters(self, values: Array | None = None) -> Array:
        return self.weights.copy() if values is None else values.reshape(self.shape.matrix)

    def packed(self) -> Packed:
        return pack(self.shape, self.weights, self.limit)

    def tape(self, x0: Array, u: Array) -> Array:
        """[x; u; 1; h] at each step of a free run."""
        return self._run(x0, u)[0][:, : self.shape.h.stop]

    def trajectory(self, x0: Array, u: Array) -> tuple[Array, Array]:
        tape, y = self._run(x0, u)
        return tape[:, self.shape.x], y

    def simulate(self, starts: Array, u: Array) -> Array:
        net, y = self.packed(), np.empty((len(starts), len(u), self.shape.outputs))
        tape, edges, u = np.empty((1, net.by_row.shape[1])), np.array([0, len(u)]), plain(u)
        for x0, run in zip(np.array(starts, dtype=float), y, strict=True):
            passes.forward(net, edges, x0[None], u, tape, run)
        return y

    def sensitivity(self, x0: Array, u: Array) -> tuple[Array, Array]:
        y = np.empty((len(u), self.shape.outputs))
        by_start = np.empty((*y.shape, self.states))
        tangents.start_sensitivity(self.packed(), plain(x0), plain(u), y, by_start)
        return y, by_start

    def step(self, x: Array, u: Array) -> Array:
        return self._layers(x, u)[0]

    def linearize(self, x: Array, u: Array) -> tuple[Array, Array]:
        (values, h), s = self._layers(x, u), self.shape
        through_units = (self.m2[:, s.h] * (1 - h[:, None] ** 2)) @ self.m1[:, : s.one]
        return values, self.m2[:, : s.one] + through_units

    def filter(self, estimate: StateEstimate) -> Filter:
        return partial(tangents.run_filter, self.packed(), estimate)

    def equations(self, x: Vector, u: Vector, algebra: Algebra) -> tuple[Vector, Vector]:
        f = [*x, *u, 1]
        rows = algebra.affine(self.m2, f + algebra.tanh(algebra.affine(self.m1, f)))
        limits = zip(rows[self.shape.x], self.bounds.tolist(), strict=True)
        x_next = [algebra.clip(row, limit) if limit < UNLIMITED else row for row, limit in limits]
        return x_next, rows[self.shape.y]

    def _run(self, x0: Array, u: Array) -> tuple[Array, Array]:
        net, y = self.packed(), np.empty((len(u), self.shape.outputs))
        tape, edges = np.empty((len(u), net.by_row.shape[1])), np.array([0, len(u)])
        passes.forward(net, edges, np.array([x0], dtype=float), plain(u), tape, y)
        return tape, y

    def _layers(self, x: Array, u: Array) -> tuple[Array, Array]:
        """[x_next; y] and h. Time is the fast axis in memory, so that NumPy's loops are long."""
        s, z = self.shape, np.ones((self.shape.h.stop, len(x)))
        z[s.x], z[s.u] = x.T, u.T
        np.tanh(self.m1 @ z[: s.h.start], out=z[s.h])
        values = self.m2 @ z
        if self.limit is not None:
            values[s.x] = values[s.x].clip(-self.limit[:, None], self.limit[:, None])
        return values.T, z[s.h].T

    def in_coordinates(self, basis: Array, origin: Array) -> "Network":
        """The same system in the state z, where x = origin + basis z."""
        s, weights = self.shape, self.weights.copy()
        weights[:, s.one] += weights[:, s.x] @ origin
        weights[:, s.x] = weights[:, s.x] @ basis
        weights[s.x, s.one] -= origin
        weights[s.x] = np.linalg.solve(basis, weights[s.x])
        return Network(s, weights)

    def with_units(self, m1: Array) -> "Network":
        """The same system with more hidden units, whose arguments are m1 f. Nothing reads them."""
        shape = self.shape._replace(hidden=self.shape.hidden + len(m1))
        weights = np.pad(self.weights, (0, len(m1)))
        weights[len(self.weights) :, : shape.h.start] = m1
        return Network(shape, weights)


def average(members: list[Network], shares: Array) -> Network:
    """The block-diagonal network that sums the members' outputs by (members, outputs) shares."""
    whole = side_by_side(members)
    s, count = whole.shape, len(members)
    mean = (shares[..., None] * whole.weights[s.y].reshape(count, -1, s.h.stop)).sum(axis=0)
    weights = np.vstack([whole.weights[s.x], mean, whole.weights[s.a]])
    return Network(s._replace(outputs=len(mean)), weights, whole.limit)


def side_by_side(parts: list[Network]) -> Network:
    """The block-diagonal network that gives all their outputs, from the inputs that they share."""
    sizes = np.array([part.shape for part in parts])
    shape = Shape(*sizes.sum(axis=0).tolist())._replace(inputs=parts[0].shape.inputs)
    weights = np.zeros(shape.matrix)
    for part, (state, _, output, unit) in zip(parts, sizes.cumsum(axis=0) - sizes, strict=True):
        x, units = state + np.arange(part.shape.states), unit + np.arange(part.shape.hidden)
        y = shape.y.start + output + np.arange(part.shape.outputs)
        rows = np.r_[x, y, shape.a.start + units]
        columns = np.r_[x, shape.u, shape.one, shape.h.start + units]
        weights[np.ix_(rows, columns)] = part.weights
    return Network(shape, weights, np.concatenate([part.bounds for part in parts]))
