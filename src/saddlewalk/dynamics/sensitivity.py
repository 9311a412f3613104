"""The Gauss-Newton matrix and the exact Hessian of a chunk, in compiled code.

Derivatives are taken by v = [theta; the piece's start state]. The sensitivity S = dx/dv follows

    S_(k+1) = F_z S_k + F_W.

Weight p sits at (row, column), so its own effect on [x_next; y] is a constant vector, `reach`,
times the number slope[row] * z[column]: F_W is never formed. The outputs' rows J_k obey the same
formula. They are gathered in blocks, with the residual as a last column, so that one `syrk`
gives the Gauss-Newton matrix and the gradient.

The exact Hessian (equations 2.94-2.96) adds the second derivatives of each step, weighted by the
cotangents of the adjoint pass. Only tanh and the products of weights with x and h have any:

    sum over k of  S^T Q S + S^T R + R^T S + D,

with Q by x twice, R by x and theta, and D by theta twice. It is gathered as `half` + `half`^T.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from saddlewalk.arrays import Array, Indices
from saddlewalk.dynamics.blas import add_gram, add_product
from saddlewalk.dynamics.jit import inner, kernel, part
from saddlewalk.dynamics.passes import replay, rewind
from saddlewalk.dynamics.simd import LANES, WIDE, load, load_wide, store
from saddlewalk.dynamics.step import Packed, row_slopes, step_jacobian

BLOCK = 128  # rows per BLAS call: enough for its full speed, few enough to stay in cache


class Slots(NamedTuple):
    """Where each free weight sits. Unsigned, so that indexing needs no check for negatives."""

    rows: NDArray[np.uint64]
    columns: NDArray[np.uint64]
    scale: Array


@inner
def propagate(
    out: Array,
    row: int,
    gain: float,
    reach: Array,
    own: Array,
    jacobian: Array,
    i: int,
    sensitivity: Array,
    first: int,
) -> None:
    """out[row] = gain * (reach[i] * own + jacobian[:, i] @ S), with S from row `first` on."""
    for p in range(0, len(own), WIDE):
        total = load_wide(reach, (i, p)) * load_wide(own, (p,))
        for c in range(len(jacobian)):
            total += load_wide(sensitivity, (first + c, p)) * jacobian[c, np.uint64(i)]
        store(out, (row, p), total * gain)


@part
def weight_reach(net: Packed, slots: Slots, width: int) -> Array:
    """(states + outputs, width): the effect of each weight's row on [x_next; y], per theta."""
    reach = np.zeros((net.first_unit_row, width))
    for p in range(len(slots.rows)):
        row = np.int64(slots.rows[p])
        if row < net.first_unit_row:
            reach[row, p] = slots.scale[p]
        else:
            column = net.first_unit_column + row - net.first_unit_row
            for i in range(net.first_unit_row):
                reach[i, p] = slots.scale[p] * net.by_row[i, column]
    return reach


@part
def sweep(
    net: Packed,
    slots: Slots,
    reach: Array,
    tape: Array,
    residuals: Array,
    gain: Array,
    history: Array,
    keep: bool,
    block: Array,
) -> int:
    """Carry S, in the first rows of `history`, over a tape. Fills `block`; gives its row count.

    With `keep`, S_k goes to the k-th group of rows. Without, two groups take turns.
    """
    n, weights = net.states, len(slots.rows)
    slopes, own = np.ones(net.by_column.shape[1]), np.zeros(block.shape[1])
    jacobian = np.empty((n, net.first_unit_row + LANES))
    filled = now = 0
    for k in range(len(tape)):
        row_slopes(net, tape, k, slopes)
        step_jacobian(net, slopes, jacobian)
        for p in range(weights):
            own[p] = slopes[slots.rows[p]] * tape[k, slots.columns[p]]
        for i in range(net.outputs):
            if not np.isnan(residuals[k, i]):
                propagate(block, filled, gain[i], reach, own, jacobian, n + i, history, now)
                block[filled, weights + n] = residuals[k, i]
                filled += 1
        after = now + n if keep else n - now
        for i in range(n):
            propagate(history, after + i, 1.0, reach, own, jacobian, i, history, now)
        now = after
    return filled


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
def add_second_order(
    net: Packed, slots: Slots, tape: Array, cotangent: Array, history: Array, half: Array, d: Array
) -> None:
    """half += S^T (Q S / 2 + R) over a block of steps, and d += the terms that make up D."""
    n, steps, width = net.states, len(tape), history.shape[1]
    _, by_state = weight_units(net, slots, width)
    on_state = np.nonzero(slots.columns < n)[0]
    left, right = np.empty(cotangent.shape[1]), np.empty(tape.shape[1])
    half_q, product = np.empty((n, n + LANES)), np.empty((steps * n, width))
    mixed = np.zeros((steps, width))
    for k in range(steps):
        unit_curvature(net, tape, cotangent, k, left, right)
        state_curvature(net, left, half_q)
        own = mixed[k]
        for p in range(len(slots.rows)):
            own[p] = left[slots.rows[p]] * right[slots.columns[p]]
        for m in range(n):
            propagate(product, k * n + m, 1.0, by_state, own, half_q, m, history, k * n)
        for q in on_state:  # A weight that multiplies a state.
            row = k * n + np.int64(slots.columns[q])
            product[row, q] += slots.scale[q] * cotangent[k, slots.rows[q]]
    if n:
        add_product(half, history, product, steps * n)
    add_product(d, tape, mixed, steps)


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


@part
def cut_border(gram: Array, half: Array, border: Array) -> None:
    """Move the rows of the start state and the residual into `border`, leaving zeros."""
    first = len(gram) - len(border)
    for i in range(first, len(gram)):
        for j in range(len(gram)):
            border[i - first, j] = gram[max(i, j), min(i, j)]
            if len(half):
                border[i - first, j] += half[i, j] + half[j, i]
    for i in range(first, len(gram)):
        for j in range(len(gram)):
            gram[i, j] = 0.0
            if len(half):
                half[i, j] = half[j, i] = 0.0


@inner
def move_to_front(history: Array, first: int, count: int) -> None:
    for i in range(count):
        for p in range(0, history.shape[1], WIDE):
            store(history, (i, p), load_wide(history, (first + i, p)))


@kernel
def curvature(
    net: Packed,
    slots: Slots,
    edges: Indices,
    starts: Array,
    u: Array,
    y: Array,
    gain: Array,
    adjoints: Array,
    exact: bool,
) -> tuple[Array, Array, Array]:
    """A chunk's matrix over [theta; start state; residual]. `adjoints` are at the pieces' ends.

    Gives a matrix whose sum with its transpose holds the block of theta, each piece's rows below
    that block, and S at the end of the last piece.
    """
    n, weights = net.states, len(slots.rows)
    size = weights + n + 1
    width = -(-size // WIDE) * WIDE
    steps = max(BLOCK // net.outputs, 16)
    reach, block = weight_reach(net, slots, width), np.empty((steps * net.outputs, width))
    gram, half = np.zeros((size, size)), np.zeros((size * exact, size))
    d, borders = np.zeros((net.first_unit_column, size)), np.empty((len(starts), n + 1, size))
    history = np.empty(((steps + 1 if exact else 2) * n, width))
    for piece in range(len(starts)):
        first, last = edges[piece], edges[piece + 1]
        tape, residuals = replay(net, starts[piece], u[first:last], y[first:last], gain)
        cotangent = rewind(net, tape, residuals, gain, adjoints[piece].copy()) if exact else tape
        for i in range(n):
            for p in range(width):
                history[i, p] = 1.0 if p == weights + i else 0.0
        for k in range(0, len(tape), steps):
            now = slice(k, min(k + steps, len(tape)))
            rows = sweep(net, slots, reach, tape[now], residuals[now], gain, history, exact, block)
            add_gram(gram, block, rows)
            if exact:
                add_second_order(net, slots, tape[now], cotangent[now], history, half, d)
            taken = now.stop - k
            move_to_front(history, n * (taken if exact else taken % 2), n)
        cut_border(gram, half, borders[piece])
    for i in range(weights):
        gram[i, i] *= 0.5
    if exact:
        add_direct(net, slots, d, half)
        for i in range(weights):
            for j in range(weights):
                gram[i, j] += half[i, j]
    return gram, borders, history[:n]
