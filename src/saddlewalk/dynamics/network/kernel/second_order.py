"""What the exact Hessian adds to the Gauss-Newton matrix (equations 2.94-2.96), in compiled code.

Each step's second derivatives are weighted by the cotangents of the adjoint pass. Only tanh and
the products of weights with x and h have any. With Q by x twice, R by x and theta, and D by theta
twice, the sum over the steps is `half` + `half`^T, where

    half = sum of S_k^T (Q S_k / 2 + R) + D / 2.

That product would cost a dense matrix a state and step. But as S_(k+1) = F_z S_k + F_W, it equals

    S_0^T L_0 + sum of F_W^T L_(k+1),    with    L_k = Q S_k / 2 + R + F_z^T L_(k+1),

the backward recursion of equation 2.94; and F_W is an outer product, whatever the state's size.
"""

import numpy as np

from saddlewalk.arrays import Array, Indices
from saddlewalk.dynamics.jit import inner, part
from saddlewalk.dynamics.network.kernel.blas import add_product
from saddlewalk.dynamics.network.kernel.sensitivity import Slots, propagate
from saddlewalk.dynamics.network.kernel.simd import LANES, WIDE, load, load_wide, store
from saddlewalk.dynamics.network.kernel.step import Packed, row_slopes, step_jacobian


@part
def weight_units(net: Packed, slots: Slots, width: int) -> tuple[Indices, Array]:
    """The hidden unit that each weight feeds or reads (-1: none), and its scaled d(M1 f)/dx."""
    units, by_state = np.full(len(slots.rows), -1), np.zeros((net.states, width))
    for p in range(len(units)):
        feeds = np.int64(slots.rows[p]) - net.first_unit_row
        reads = np.int64(slots.columns[p]) - net.first_unit_column
        units[p] = max(feeds, reads, -1)
        if units[p] >= 0:
            for m in range(net.states):
                by_state[m, p] = slots.scale[p] * net.by_row[net.first_unit_row + units[p], m]
    return units, by_state


@inner
def unit_curvature(
    net: Packed, tape: Array, cotangent: Array, k: int, left: Array, right: Array
) -> None:
    """Factors whose product left[row] * right[column] is d2 loss / d(weight) d(its unit's M1 f).

    A weight that feeds unit j has c_j z[column], where c_j = -2 h_j cotangent_j is the unit's
    own curvature. One that reads it has cotangent[row] (1 - h_j^2).
    """
    rows, features = net.first_unit_row, net.first_unit_column
    for i in range(0, rows, LANES):
        store(left, (i,), load(cotangent, (k, i)))
    for c in range(0, features, LANES):
        store(right, (c,), load(tape, (k, c)))
    for j in range(0, net.hidden, LANES):
        h = load(tape, (k, features + j))
        store(left, (rows + j,), -2.0 * h * load(cotangent, (k, rows + j)))
        store(right, (features + j,), 1.0 - h * h)


@inner
def state_curvature(net: Packed, left: Array, half_q: Array) -> None:
    """Q / 2, where Q = sum over units of c_j (d(M1 f)_j/dx)^T (d(M1 f)_j/dx)."""
    for m in range(net.states):
        for i in range(0, net.states, LANES):
            total = load(net.by_row, (0, i)) * 0.0
            for j in range(net.hidden):
                row = np.uint64(net.first_unit_row + j)
                total += load(net.by_row, (row, i)) * (left[row] * net.by_row[row, m])
            store(half_q, (m, i), total * 0.5)


@part
def second_adjoints(
    net: Packed, slots: Slots, tape: Array, cotangent: Array, history: Array, mixed: Array
) -> tuple[Array, Array]:
    """L_k for a block of steps, as groups of rows, and each step's slopes. Fills `mixed` for D."""
    n, steps, width = net.states, len(tape), history.shape[1]
    _, by_state = weight_units(net, slots, width)
    on_state = np.nonzero(slots.columns < n)[0]
    left, right = np.empty(cotangent.shape[1]), np.empty(tape.shape[1])
    half_q, jacobian = np.empty((n, n + LANES)), np.empty((n, net.first_unit_row + LANES))
    source, ones, transposed = np.empty((n, width)), np.ones(width), np.empty((n, n))
    adjoints, slopes = np.zeros(((steps + 1) * n, width)), np.ones((steps, cotangent.shape[1]))
    for k in range(steps - 1, -1, -1):
        unit_curvature(net, tape, cotangent, k, left, right)
        state_curvature(net, left, half_q)
        own = mixed[k]
        for p in range(len(slots.rows)):
            own[p] = left[slots.rows[p]] * right[slots.columns[p]]
        propagate(source, 0, by_state, own, half_q, n, history, k * n)
        for q in on_state:  # A weight that multiplies a state.
            source[slots.columns[q], q] += slots.scale[q] * cotangent[k, slots.rows[q]]
        row_slopes(net, tape, k, slopes[k])
        step_jacobian(net, slopes[k], jacobian)
        for i in range(n):
            for m in range(n):
                transposed[i, m] = jacobian[m, i]
        propagate(adjoints, k * n, source, ones, transposed, n, adjoints, (k + 1) * n)
    return adjoints, slopes


@inner
def adjoints_of_row(
    net: Packed, adjoints: Array, slopes: Array, row: int, p: int, carried_back: Array
) -> None:
    """carried_back[k] = a tile of L_(k+1), carried back to one row of the weight matrix."""
    n = net.states
    if row < n:
        for k in range(len(carried_back)):
            store(carried_back, (k, 0), load_wide(adjoints, ((k + 1) * n + row, p)))
        return
    column = np.uint64(net.first_unit_column + row - net.first_unit_row)
    for k in range(len(carried_back)):
        total = load_wide(adjoints, ((k + 1) * n, p)) * net.by_row[0, column]
        for i in range(1, n):
            total += load_wide(adjoints, ((k + 1) * n + i, p)) * net.by_row[np.uint64(i), column]
        store(carried_back, (k, 0), total * slopes[k, np.uint64(row)])


@part
def add_through_states(
    net: Packed, slots: Slots, tape: Array, adjoints: Array, slopes: Array, half: Array
) -> None:
    """half += sum of F_W^T L_(k+1), by tiles of columns and by pairs of weights in a row."""
    carried_back, weights = np.empty((len(tape), WIDE)), len(slots.rows)
    for p in range(0, half.shape[1], WIDE):
        q, ready = 0, np.int64(-1)
        while q < weights:
            row = np.int64(slots.rows[q])
            r = q + 1 if q + 1 < weights and slots.rows[q + 1] == slots.rows[q] else q
            if not net.states <= row < net.first_unit_row:  # The outputs' rows move no state.
                if row != ready:
                    adjoints_of_row(net, adjoints, slopes, row, p, carried_back)
                    ready = row
                first, second = slots.columns[q], slots.columns[r]
                upper = lower = load_wide(carried_back, (0, 0)) * 0.0
                for k in range(len(tape)):
                    tile = load_wide(carried_back, (k, 0))
                    upper += tile * tape[k, first]
                    lower += tile * tape[k, second]
                before = load_wide(half, (r, p))
                store(half, (q, p), load_wide(half, (q, p)) + upper * slots.scale[q])
                store(half, (r, p), before + lower * slots.scale[r])
            q = r + 1


@part
def add_second_order(
    net: Packed, slots: Slots, tape: Array, cotangent: Array, history: Array, half: Array, d: Array
) -> None:
    """Add a block of steps to `half`, and to `d` the terms that make up D."""
    mixed = np.zeros((len(tape), history.shape[1]))
    adjoints, slopes = second_adjoints(net, slots, tape, cotangent, history, mixed)
    add_product(d, tape, mixed, len(tape))
    if net.states:
        add_product(half, history, adjoints, net.states)
        add_through_states(net, slots, tape, adjoints, slopes, half)


@part
def add_direct(net: Packed, slots: Slots, d: Array, half: Array) -> None:
    """half += D / 2. Two weights meet only where one feeds the unit that the other touches."""
    units, _ = weight_units(net, slots, len(half))
    for p in range(len(units)):
        if slots.rows[p] >= net.first_unit_row:
            for q in range(len(units)):
                if units[q] == units[p]:
                    share = 0.5 if slots.rows[q] == slots.rows[p] else 1.0
                    half[p, q] += share * slots.scale[p] * slots.scale[q] * d[slots.columns[p], q]
