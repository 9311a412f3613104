"""The one network, and the structures that say which of its weights are free.

    f = [x; u; 1]        h = tanh(M1 f)        [x_next; y] = M2 [f; h]

Both layers live in one matrix. Its rows give [x_next; y; M1 f] and its columns take [x; u; 1; h].
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from saddlewalk.arrays import Array, Indices, Mask

UNLIMITED = 1e100  # a limit that no state meets and whose square is still finite


class Shape(NamedTuple):
    """A network's sizes, and where each part lies in its weight matrix."""

    states: int
    inputs: int
    outputs: int
    hidden: int

    @property
    def matrix(self) -> tuple[int, int]:
        return self.a.stop, self.h.stop

    @property
    def x(self) -> slice:
        """The columns that take the state, and the rows that give the next one."""
        return slice(0, self.states)

    @property
    def y(self) -> slice:
        """The rows that give the outputs."""
        return slice(self.states, self.states + self.outputs)

    @property
    def a(self) -> slice:
        """The rows that give the hidden units' arguments: M1."""
        return slice(self.y.stop, self.y.stop + self.hidden)

    @property
    def u(self) -> slice:
        """The columns that take the inputs."""
        return slice(self.states, self.one)

    @property
    def one(self) -> int:
        """The column of biases."""
        return self.states + self.inputs

    @property
    def h(self) -> slice:
        """The columns that take the hidden units."""
        return slice(self.one + 1, self.one + 1 + self.hidden)


@dataclass(frozen=True)
class Network:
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
        """(states,): those that keep their value for ever, and that only outputs read."""
        s = self.shape
        kept = (self.weights[s.x, s.x] == np.eye(s.states)).all(axis=0)
        return kept & ~self.weights[s.a, s.x].any(axis=0)

    @property
    def drifting(self) -> Mask:
        """(outputs,): those that read an integrator."""
        return (self.weights[self.shape.y, self.shape.x] != 0) @ self.integrators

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


def average(members: list[Network]) -> Network:
    """The block-diagonal network whose output is the mean of the members' outputs."""
    whole = side_by_side(members)
    s, count = whole.shape, len(members)
    mean = whole.weights[s.y].reshape(count, -1, s.h.stop).mean(axis=0)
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


@dataclass(frozen=True)
class Structure:
    """A family of networks: weights = base + scale * theta on the free entries."""

    shape: Shape
    free: Mask
    base: Array
    scale: Array

    @cached_property
    def slots(self) -> tuple[Indices, Indices]:
        """The row and the column of each entry of theta."""
        rows, columns = np.nonzero(self.free)
        return rows.copy(), columns.copy()

    @cached_property
    def size(self) -> int:
        return int(self.free.sum())

    def network(self, theta: Array) -> Network:
        weights = self.base.copy()
        weights[self.free] += self.scale[self.free] * theta
        return Network(self.shape, weights)

    def theta(self, network: Network) -> Array:
        return (network.weights - self.base)[self.free] / self.scale[self.free]


def state_space(shape: Shape, step: float | Array = 1.0, feedthrough: bool = True) -> Structure:
    """The default model, x_next = x + step * (...), with `step` one number or one per state.

    Without hidden units it is linear, and without states static. Without `feedthrough`, y reads
    neither u nor the hidden units that read u: a third of the units then serve y and read x alone.
    """
    free = np.ones(shape.matrix, dtype=bool)
    free[shape.a, shape.h] = False
    if not feedthrough:
        for_y = shape.hidden // 3
        free[shape.y, shape.u] = False
        free[shape.y, shape.h.start + for_y :] = False
        free[shape.a.start : shape.a.start + for_y, shape.u] = False
    base, scale = np.zeros(shape.matrix), np.ones(shape.matrix)
    base[shape.x, shape.x] = np.eye(shape.states)
    scale[shape.x] = np.reshape(step, (-1, 1))
    return Structure(shape, free, base, scale)


def fully_recurrent(inputs: int, outputs: int, units: int) -> Structure:
    """The paper's equation 13: z(k) = tanh(W u(k) + B z(k-1)), y(k) = V z(k), with x = z(k-1)."""
    shape = Shape(units, inputs, outputs, units)
    free = np.zeros(shape.matrix, dtype=bool)
    free[shape.a, : shape.one] = free[shape.y, shape.h] = True
    base = np.zeros(shape.matrix)
    base[shape.x, shape.h] = np.eye(units)
    return Structure(shape, free, base, np.ones(shape.matrix))
