"""The Gauss-Newton matrix or the exact Hessian of one chunk of samples, in compiled code."""

import numpy as np

from saddlewalk.arrays import Array, Indices
from saddlewalk.dynamics.disturbance import Whitening, stretch
from saddlewalk.dynamics.jit import inner, kernel, part
from saddlewalk.dynamics.network.kernel.blas import add_gram
from saddlewalk.dynamics.network.kernel.passes import replay, rewind
from saddlewalk.dynamics.network.kernel.second_order import add_direct, add_second_order
from saddlewalk.dynamics.network.kernel.sensitivity import Slots, sweep, weight_effects
from saddlewalk.dynamics.network.kernel.simd import WIDE, load_wide, store
from saddlewalk.dynamics.network.kernel.step import Packed

BLOCK = 256  # rows per `syrk`: enough for its full speed, few enough to stay in cache
EXACT_BLOCK = 48  # steps, where every step's sensitivity is kept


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
    noise: Whitening,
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
    steps = EXACT_BLOCK if exact else max(BLOCK // net.outputs, 16)
    effect, block = weight_effects(net, slots, width), np.empty((steps * net.outputs, width))
    gram, half = np.zeros((size, size)), np.zeros((width * exact, width))
    d, borders = np.zeros((net.first_unit_column, size)), np.empty((len(starts), n + 1, size))
    history = np.empty(((steps + 1 if exact else 2) * n + 2 * net.outputs, width))
    for piece in range(len(starts)):
        first, last = edges[piece], edges[piece + 1]
        own, drift = stretch(noise, first, last), np.zeros((net.outputs, width))
        tape, residuals = replay(net, starts[piece], u[first:last], y[first:last], own)
        cotangent = rewind(net, tape, residuals, own, adjoints[piece].copy()) if exact else tape
        for i in range(n):
            for p in range(width):
                history[i, p] = 1.0 if p == weights + i else 0.0
        for k in range(0, len(tape), steps):
            now = slice(k, min(k + steps, len(tape)))
            given = tape[now], residuals[now], stretch(own, k, now.stop)
            rows = sweep(net, slots, effect, *given, drift, history, exact, block)
            add_gram(gram, block, rows)
            if exact:
                add_second_order(net, slots, tape[now], cotangent[now], history, half, d)
            taken = now.stop - k
            move_to_front(history, n * taken if exact else net.first_unit_row * (taken % 2), n)
        cut_border(gram, half, borders[piece])
    for i in range(weights):
        gram[i, i] *= 0.5
    if exact:
        add_direct(net, slots, d, half)
        for i in range(weights):
            for j in range(weights):
                gram[i, j] += half[i, j]
    return gram, borders, history[:n]
