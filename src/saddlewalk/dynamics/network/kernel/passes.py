"""The forward and the adjoint pass over a chunk of samples, in compiled code.

The loss is half the sum of the squared residuals, which are whitened errors. A chunk is cut into
pieces at `edges`, and each piece has a row in `starts` and in `ends`.
"""

import numpy as np

from saddlewalk.arrays import Array, Indices
from saddlewalk.dynamics.disturbance import Whitening, error_gradient, stretch, whiten
from saddlewalk.dynamics.jit import kernel, part
from saddlewalk.dynamics.network.kernel.blas import add_product
from saddlewalk.dynamics.network.kernel.step import Packed, step_back, step_forward


@part
def play(net: Packed, state: Array, u: Array, tape: Array, y_hat: Array) -> None:
    """Simulate u, moving `state` from the start to the end. A tape of one row keeps one step."""
    values = np.zeros(net.by_column.shape[1])
    for i in range(net.states):
        values[i] = state[i]
    last_row = len(tape) - 1
    for t in range(len(u)):
        step_forward(net, values, u, t, tape, min(t, last_row))
        for i in range(net.outputs):
            y_hat[t, i] = values[np.uint64(net.states + i)]
    for i in range(net.states):
        state[i] = values[i]


@part
def replay(net: Packed, start: Array, u: Array, y: Array, noise: Whitening) -> tuple[Array, Array]:
    """A piece's tape, and its residuals: NaN where y was not measured."""
    tape, residuals = np.empty((len(u), net.by_row.shape[1])), np.empty(y.shape)
    play(net, start.copy(), u, tape, residuals)
    for t in range(len(y)):
        for i in range(net.outputs):
            residuals[t, i] -= y[t, i]
    whiten(residuals, noise)
    return tape, residuals


@part
def rewind(net: Packed, tape: Array, residuals: Array, noise: Whitening, adjoint: Array) -> Array:
    """A piece's cotangents, moving `adjoint` from its end to its start.

    lambda_k = e_z + F_z^T lambda_(k+1), where e is the loss at step k and F the state update.
    """
    cotangent = np.empty((len(tape), net.by_column.shape[1]))
    carried, by_output = np.zeros(net.by_column.shape[1]), error_gradient(residuals, noise)
    for i in range(net.states):
        carried[i] = adjoint[i]
    for k in range(len(tape) - 1, -1, -1):
        for i in range(net.states):
            cotangent[k, i] = carried[i]
        for i in range(net.outputs):
            cotangent[k, net.states + i] = by_output[k, i]
        step_back(net, tape, cotangent, k, carried)
    for i in range(net.states):
        adjoint[i] = carried[i]
    return cotangent


@kernel
def forward(net: Packed, edges: Indices, states: Array, u: Array, tape: Array, y: Array) -> None:
    """Simulate into y, moving each row of `states` from its piece's start to its end."""
    for piece in range(len(states)):
        first, last = edges[piece], edges[piece + 1]
        play(net, states[piece], u[first:last], tape, y[first:last])


@kernel
def measure(
    net: Packed, edges: Indices, states: Array, u: Array, y: Array, noise: Whitening, squares: Array
) -> float:
    """The loss, moving `states` as `forward` does. Adds to `squares`, (pieces, outputs).

    A simulation that is not finite spoils both, measured there or not.
    """
    tape, loss = np.empty((1, net.by_row.shape[1])), 0.0
    for piece in range(len(states)):
        first, last = edges[piece], edges[piece + 1]
        y_hat, wanted = np.empty((last - first, net.outputs)), y[first:last]
        play(net, states[piece], u[first:last], tape, y_hat)
        for i in range(net.outputs):
            total = 0.0
            for t in range(len(y_hat)):
                target = y_hat[t, i] if np.isnan(wanted[t, i]) else wanted[t, i]
                total += (y_hat[t, i] - target) ** 2
                y_hat[t, i] -= wanted[t, i]
            squares[piece, i] += total
            loss += 0.0 * total
        whiten(y_hat, stretch(noise, first, last))
        for residual in y_hat.flat:
            loss += 0.0 if np.isnan(residual) else 0.5 * residual**2
    return loss


@kernel
def backward(
    net: Packed,
    edges: Indices,
    starts: Array,
    u: Array,
    y: Array,
    noise: Whitening,
    adjoints: Array,
    gradient: Array,
) -> None:
    """Add to the weights' gradient, moving each adjoint from its piece's end to its start."""
    for piece in range(len(starts)):
        first, last = edges[piece], edges[piece + 1]
        own = stretch(noise, first, last)
        tape, residuals = replay(net, starts[piece], u[first:last], y[first:last], own)
        cotangent = rewind(net, tape, residuals, own, adjoints[piece])
        add_product(gradient, cotangent, tape, len(tape))
