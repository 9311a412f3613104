"""Families of networks: which weights are free, and on what scale."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from saddlewalk.arrays import Array, Indices, Mask
from saddlewalk.dynamics.network.network import Network
from saddlewalk.dynamics.network.shape import Shape


@dataclass(frozen=True)
class Parameterization:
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


def state_space(
    shape: Shape, step: float | Array = 1.0, feedthrough: bool = True
) -> Parameterization:
    """The default model, x_next = x + step * (... - x), with `step` one number or one per state.

    So weight decay draws a spare state toward a pole of 1 - step, and not toward an integrator.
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
    scale[shape.x] = np.reshape(step, (-1, 1))
    base[shape.x, shape.x] = np.diag(1 - scale[shape.x, 0])
    return Parameterization(shape, free, base, scale)


def fully_recurrent(inputs: int, outputs: int, units: int) -> Parameterization:
    """The paper's equation 13: z(k) = tanh(W u(k) + B z(k-1)), y(k) = V z(k), with x = z(k-1)."""
    shape = Shape(units, inputs, outputs, units)
    free = np.zeros(shape.matrix, dtype=bool)
    free[shape.a, : shape.one] = free[shape.y, shape.h] = True
    base = np.zeros(shape.matrix)
    base[shape.x, shape.h] = np.eye(units)
    return Parameterization(shape, free, base, np.ones(shape.matrix))
