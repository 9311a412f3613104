"""The sensitivities of the state and the outputs, in compiled code.

Derivatives are taken by v = [theta; the piece's start state]. The sensitivity S = dx/dv follows

    S_(k+1) = F_z S_k + F_W.

Weight p sits at (row, column), so its own effect on [x_next; y] is a constant vector, `effect`,
times the number slope[row] * z[column]: F_W is never formed. The outputs' rows J_k obey the same
formula. They are gathered in blocks, with the residual as a last column, so that one `syrk`
gives the Gauss-Newton matrix and the gradient.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from saddlewalk.arrays import Array
from saddlewalk.dynamics.disturbance import GAIN, SCALE, Whitening
from saddlewalk.dynamics.jit import inner, part
from saddlewalk.dynamics.network.kernel.simd import LANES, WIDE, load_wide, store
from saddlewalk.dynamics.network.kernel.step import Packed, row_slopes, step_jacobian


class Slots(NamedTuple):
    """Where each free weight sits. Unsigned, so that indexing needs no check for negatives."""

    rows: NDArray[np.uint64]
    columns: NDArray[np.uint64]
    scale: Array


@inner
def propagate(
    out: Array,
    row: int,
    effect: Array,
    own: Array,
    jacobian: Array,
    count: int,
    sensitivity: Array,
    first: int,
) -> None:
    """`count` rows of effect * own + jacobian^T S, to `out` from `row` on. S is at row `first`.

    A tile of S stays in the nearest cache for all rows, and two rows share each load of it.
    """
    for p in range(0, len(own), WIDE):
        direct = load_wide(own, (p,))
        for i in range(0, count, 2):
            j = min(i + 1, count - 1)
            upper, lower = load_wide(effect, (i, p)) * direct, load_wide(effect, (j, p)) * direct
            for c in range(len(jacobian)):
                tile = load_wide(sensitivity, (first + c, p))
                upper += tile * jacobian[c, np.uint64(i)]
                lower += tile * jacobian[c, np.uint64(j)]
            store(out, (row + i, p), upper)
            store(out, (row + j, p), lower)


@part
def weight_effects(net: Packed, slots: Slots, width: int) -> Array:
    """(states + outputs, width): the effect of each weight's row on [x_next; y], per theta."""
    effect = np.zeros((net.first_unit_row, width))
    for p in range(len(slots.rows)):
        row = np.int64(slots.rows[p])
        if row < net.first_unit_row:
            effect[row, p] = slots.scale[p]
        else:
            column = net.first_unit_column + row - net.first_unit_row
            for i in range(net.first_unit_row):
                effect[i, p] = slots.scale[p] * net.by_row[i, column]
    return effect


@inner
def whiten_row(
    noise: Whitening, k: int, i: int, source: Array, row: int, drift: Array, block: Array, into: int
) -> None:
    """Output i's row of the Jacobian at step k, through the filter whose state is drift[i]."""
    if not len(noise.gains):
        for p in range(0, block.shape[1], WIDE):
            store(block, (into, p), load_wide(source, (row, p)) * noise.weight[i])
        return
    scale, gain = noise.weight[i] * noise.gains[k, i, SCALE], np.float64(noise.gains[k, i, GAIN])
    for p in range(0, block.shape[1], WIDE):
        before = load_wide(drift, (i, p))
        innovation = load_wide(source, (row, p)) - before
        store(block, (into, p), innovation * scale)
        store(drift, (i, p), (before + innovation * gain) * noise.pole[i])


@part
def sweep(
    net: Packed,
    slots: Slots,
    effect: Array,
    tape: Array,
    residuals: Array,
    noise: Whitening,
    drift: Array,
    history: Array,
    keep: bool,
    block: Array,
) -> int:
    """Carry S, in the first rows of `history`, over a tape. Fills `block`; gives its row count.

    With `keep`, S_k goes to the k-th group of rows. Without, two groups take turns. The
    outputs' rows pass through the space after each group.
    """
    n, group, weights = net.states, net.first_unit_row, len(slots.rows)
    slopes, own = np.ones(net.by_column.shape[1]), np.zeros(block.shape[1])
    jacobian = np.empty((n, net.first_unit_row + LANES))
    filled = now = 0
    for k in range(len(tape)):
        row_slopes(net, tape, k, slopes)
        step_jacobian(net, slopes, jacobian)
        for p in range(weights):
            own[p] = slopes[slots.rows[p]] * tape[k, slots.columns[p]]
        after = now + n if keep else group - now
        propagate(history, after, effect, own, jacobian, group, history, now)
        for i in range(net.outputs):
            whiten_row(noise, k, i, history, after + n + i, drift, block, filled)
            if not np.isnan(residuals[k, i]):
                block[filled, weights + n] = residuals[k, i]
                filled += 1
        now = after
    return filled
