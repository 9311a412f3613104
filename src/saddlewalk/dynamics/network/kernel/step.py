"""One time step of the network, forwards and backwards, in compiled code.

Row k of a `tape` holds what step k read, z = [x; u; 1; h]. Row k of a `cotangent` holds the
loss's derivative by what it gave, [x_next; y; M1 f]. Both match the weight matrix, whose
gradient is therefore cotangent^T tape.
"""

from typing import Any, NamedTuple

import numpy as np

from saddlewalk.arrays import Array
from saddlewalk.dynamics.jit import inner
from saddlewalk.dynamics.network.kernel.simd import LANES, at_least, at_most, load, store
from saddlewalk.dynamics.network.shape import Shape


class Packed(NamedTuple):
    """A network laid out for the kernel. Rows are padded, as a vector may overhang their end."""

    by_row: Array  # the weight matrix
    by_column: Array  # its transpose
    limit: Array  # of [x_next; y]
    states: int
    outputs: int
    hidden: int
    first_unit_row: int  # len([x_next; y])
    first_unit_column: int  # len([x; u; 1])


def pack(s: Shape, weights: Array, state_limit: Array | None) -> Packed:
    rows, columns = weights.shape
    by_row, by_column = np.zeros((rows, columns + LANES)), np.zeros((columns, rows + LANES))
    by_row[:, :columns], by_column[:, :rows] = weights, weights.T
    limit = np.full(rows + LANES, np.inf)
    if state_limit is not None:
        limit[s.x] = state_limit
    return Packed(by_row, by_column, limit, s.states, s.outputs, s.hidden, s.a.start, s.h.start)


@inner
def tanh(a: Any) -> Any:
    """tanh of a vector, to about 4e-16, with one division and no branch.

    Ten terms of Lambert's continued fraction give tanh(a/4) = p/q. The angle is then doubled
    twice, by tanh(2t) = 2pq / (p^2 + q^2). Beyond 19, tanh is 1 in float64.
    """
    t = at_least(at_most(a, 19.0), -19.0) * 0.25
    s = t * t
    s2 = s * s
    p = t * (654729075.0 + 91891800.0 * s + s2 * (2837835.0 + 25740.0 * s + 55.0 * s2))
    q = 654729075.0 + 310134825.0 * s + s2 * (18918900.0 + 315315.0 * s + s2 * (1485.0 + s))
    p, q = (p + p) * q, p * p + q * q
    return (p + p) * q / (p * p + q * q)


@inner
def combine(factors: Array, k: int, count: int, matrix: Array, column: int) -> Any:
    """A vector of factors[k, :count] @ matrix[:count], from `column` on. count is at least 1."""
    even = load(matrix, (0, column)) * factors[k, 0]
    odd = load(matrix, (0, column)) * 0.0  # Two sums halve the chain that each step waits for.
    for i in range(1, count - 1, 2):
        odd += load(matrix, (i, column)) * factors[k, np.uint64(i)]
        even += load(matrix, (i + 1, column)) * factors[k, np.uint64(i + 1)]
    if count % 2 == 0:
        odd += load(matrix, (count - 1, column)) * factors[k, np.uint64(count - 1)]
    return even + odd


@inner
def step_forward(net: Packed, values: Array, u: Array, t: int, tape: Array, k: int) -> None:
    """Step on u[t] from the state in `values`, where it leaves [x_next; y]. Fills tape[k]."""
    features = net.first_unit_column
    for i in range(0, net.states, LANES):
        store(tape, (k, i), load(values, (i,)))
    for i in range(u.shape[1]):
        tape[k, np.uint64(net.states + i)] = u[t, i]
    tape[k, features - 1] = 1.0
    for j in range(0, net.hidden, LANES):
        argument = combine(tape, k, features, net.by_column, net.first_unit_row + j)
        store(tape, (k, features + j), tanh(argument))
    for i in range(0, net.first_unit_row, LANES):
        unclipped = combine(tape, k, features + net.hidden, net.by_column, i)
        limit = load(net.limit, (i,))
        store(values, (i,), at_least(at_most(unclipped, limit), -1.0 * limit))


@inner
def step_back(net: Packed, tape: Array, cotangent: Array, k: int, adjoint: Array) -> None:
    """From the cotangent of [x_next; y], fill in that of M1 f, and give lambda_k = dloss/dx_k."""
    rows, features = net.first_unit_row, net.first_unit_column
    for j in range(0, net.hidden, LANES):
        h = load(tape, (k, features + j))
        by_unit = combine(cotangent, k, rows, net.by_row, features + j)
        store(cotangent, (k, rows + j), by_unit * (1.0 - h * h))
    for i in range(0, net.states, LANES):
        store(adjoint, (i,), combine(cotangent, k, rows + net.hidden, net.by_row, i))


@inner
def row_slopes(net: Packed, tape: Array, k: int, slopes: Array) -> None:
    """Each row's activation slope: 1 - h^2 for the units. The other entries stay at 1."""
    for j in range(0, net.hidden, LANES):
        h = load(tape, (k, net.first_unit_column + j))
        store(slopes, (net.first_unit_row + j,), 1.0 - h * h)


@inner
def step_jacobian(net: Packed, slopes: Array, jacobian: Array) -> None:
    """jacobian[c, i] = d[x_next; y]_i / dz_c through both layers, for its first len() columns c."""
    rows, features = net.first_unit_row, net.first_unit_column
    for c in range(len(jacobian)):
        for i in range(0, rows, LANES):
            total = load(net.by_column, (c, i))
            for j in range(net.hidden):
                row = np.uint64(rows + j)
                total += load(net.by_column, (features + j, i)) * (
                    slopes[row] * net.by_column[c, row]
                )
            store(jacobian, (c, i), total)
