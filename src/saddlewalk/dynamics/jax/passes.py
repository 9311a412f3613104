"""Passes of a user's model over the records, with their derivatives from JAX.

The variables are x = [z; s]: the scaled parameters, then each record's scaled start state. The
loss is |r|^2 / 2. Records run side by side and stay on JAX's device; each pass is compiled once
for a `Dynamics` and a shape of data.
"""

from collections.abc import Callable
from functools import partial, wraps
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from saddlewalk.arrays import Array
from saddlewalk.dynamics.disturbance import GAIN, SCALE
from saddlewalk.dynamics.jax.dynamics import Dynamics, vector
from saddlewalk.dynamics.samples import Samples

BATCH_VALUES = 2**21  # how many state values, over all tangents, are carried at once


class Lanes(NamedTuple):
    """Records end to end, in lanes as long as the longest. Leading axes: (time, lanes)."""

    u: Any
    y: Any  # zero where not measured
    weight: Any  # of each innovation; zero where not measured
    record: Any
    begins: Any  # whether the state is set to the record's start here
    drift: Any  # the pole and the gain of the whitening filter; None if the noise is white
    state_scale: Any  # (states,): start = dynamics.start + state_scale * s


def lanes_of(samples: Samples, state_scale: Array) -> tuple[Lanes, list[tuple[slice, int]]]:
    """The lanes, on the device, and where each record lies in them."""
    us = samples.split(samples.u)
    longest = max(map(len, us))
    filled: list[int] = []
    places = [(slice(0), 0)] * len(us)
    for i in sorted(range(len(us)), key=lambda i: -len(us[i])):
        if not filled or min(filled) + len(us[i]) > longest:
            filled.append(0)
        lane = filled.index(min(filled))
        places[i] = slice(filled[lane], filled[lane] + len(us[i])), lane
        filled[lane] += len(us[i])
    shape = longest, len(filled)

    def laid(signal: np.ndarray, rest: Any) -> Array:
        lanes = np.full((*shape, *signal.shape[1:]), rest, signal.dtype)
        for place, part in zip(places, samples.split(signal), strict=True):
            lanes[place] = part
        return lanes

    (weight, pole, gains), rows = samples.whitening, np.arange(len(samples.u))
    weight = weight / np.sqrt(max(samples.measured, 1)) * ~samples.missing
    record = np.repeat(np.arange(len(us)), samples.lengths)
    begins, drift = np.diff(record, prepend=-1) > 0, None
    if len(gains):
        weight = weight * gains[..., SCALE]
    if len(gains) and pole.any():
        kept = np.where(np.isin(rows + 1, samples.edges)[:, None], 0.0, pole)
        drift = laid(kept, 0), laid(gains[..., GAIN].astype(float), 0)
    # What is left of a lane repeats the first sample of record 0, so it cannot diverge.
    signals = laid(samples.u, us[0][0]), laid(np.nan_to_num(samples.y), 0), laid(weight, 0)
    with jax.enable_x64(True):
        return jax.device_put(
            Lanes(*signals, laid(record, 0), laid(begins, True), drift, state_scale)
        ), places


def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile for each `Dynamics`, the first argument. float64 is set per call, so per thread."""
    jitted = jax.jit(function, static_argnums=0)

    @wraps(function)
    def call(*arguments: Any) -> Any:
        with jax.enable_x64(True):
            return jitted(*arguments)

    return call


def _sweep(dynamics: Dynamics, values: Any, starts: Any, begins: Any, u: Any) -> tuple[Any, Any]:
    p = dynamics.layout.tree(values)
    next_states = jax.vmap(lambda x, u: dynamics.next_state(x, u, p))

    def advance(x: Any, now: tuple[Any, Any, Any]) -> tuple[Any, Any]:
        start, begin, u = now
        x = jnp.where(begin[:, None], start, x)
        return next_states(x, u), x

    states = jax.lax.scan(advance, starts[0], (starts, begins, u))[1]
    return states, jax.vmap(jax.vmap(lambda x, u: dynamics.measure(x, u, p)))(states, u)


def _run(dynamics: Dynamics, values: Any, start: Any, u: Any) -> tuple[Any, Any]:
    """One record's states and outputs, from parameters and a start in their own units."""
    starts = jnp.broadcast_to(start, (len(u), 1, len(start)))
    states, y = _sweep(dynamics, values, starts, jnp.arange(len(u))[:, None] == 0, u[:, None])
    return states[:, 0], y[:, 0]


run = compiled(_run)


@compiled
def start_sensitivity(dynamics: Dynamics, values: Any, start: Any, u: Any) -> tuple[Any, Any]:
    """One record's outputs, and their derivatives by its start state."""
    twice = jax.jacfwd(lambda start: 2 * (_run(dynamics, values, start, u)[1],), has_aux=True)
    return twice(start)[::-1]


def _step(dynamics: Dynamics, values: Any, x: Any, u: Any) -> Any:
    p = dynamics.layout.tree(values)
    return jnp.concatenate([dynamics.next_state(x, u, p), dynamics.measure(x, u, p)])


@compiled
def step(dynamics: Dynamics, values: Any, x: Any, u: Any) -> Any:
    """[x_next; y] for each row of x and u."""
    return jax.vmap(partial(_step, dynamics, values))(x, u)


@compiled
def linearize(dynamics: Dynamics, values: Any, x: Any, u: Any) -> tuple[Any, Any]:
    """`step`, and its Jacobians by [x; u]."""
    one = partial(_step, dynamics, values)
    return jax.vmap(one)(x, u), jnp.concatenate(jax.vmap(jax.jacfwd(one, (0, 1)))(x, u), axis=2)


@compiled
def parameter_values(dynamics: Dynamics, z: Any) -> Any:
    return dynamics.variables.values(z)


def _play(dynamics: Dynamics, lanes: Lanes, x: Any) -> tuple[Any, Any]:
    """The states and the outputs."""
    p, n = len(dynamics.variables), len(dynamics.start)
    starts = jnp.broadcast_to(dynamics.start, (*lanes.record.shape, n))
    if dynamics.start_variables:
        starts = starts + lanes.state_scale * x[p:].reshape(-1, n)[lanes.record]
    return _sweep(dynamics, dynamics.variables.values(x[:p]), starts, lanes.begins, lanes.u)


play = compiled(_play)


def _residuals(dynamics: Dynamics, lanes: Lanes, x: Any) -> Any:
    def whiten(drift: Any, now: tuple[Any, Any, Any]) -> tuple[Any, Any]:
        error, pole, gain = now
        return pole * (drift + gain * (error - drift)), error - drift

    errors = _play(dynamics, lanes, x)[1] - lanes.y
    if lanes.drift:
        errors = jax.lax.scan(whiten, jnp.zeros_like(errors[0]), (errors, *lanes.drift))[1]
    return lanes.weight * errors


def _loss_and_residuals(dynamics: Dynamics, lanes: Lanes, x: Any) -> tuple[Any, Any]:
    r = _residuals(dynamics, lanes, x)
    return 0.5 * jnp.sum(r**2), r


def _loss(dynamics: Dynamics, lanes: Lanes, x: Any) -> Any:
    return _loss_and_residuals(dynamics, lanes, x)[0]


loss_and_residuals = compiled(_loss_and_residuals)
gradient = compiled(jax.grad(_loss, argnums=2))


def _along_axes(dynamics: Dynamics, lanes: Lanes, function: Any, x: Any) -> tuple[Any, Any]:
    """A function's value, and its derivatives by each parameter and then by each start state.

    Records do not meet, so one tangent moves the same entry of every record's start at once.
    """
    p, n = len(dynamics.variables), dynamics.start_variables
    axis = np.concatenate([np.arange(p), p + np.arange(len(x) - p) % max(n, 1)])
    most = max(BATCH_VALUES // (lanes.record.size * max(len(dynamics.start), 1)), 1)
    batches = -(-(p + n) // most)
    size = -(-(p + n) // batches)  # even batches, so that there is just one to compile

    def along(i: Any) -> Any:
        return jax.jvp(function, (x,), ((axis == i).astype(float),))

    batched = jax.vmap(along, out_axes=(None, 0))
    values, columns = jax.lax.map(batched, jnp.arange(batches * size).reshape(batches, size))
    return values[0], columns.reshape(-1, *values.shape[1:])[: p + n]


@compiled
def jacobian(dynamics: Dynamics, lanes: Lanes, x: Any) -> tuple[Any, Any]:
    """The residuals (time, lanes, outputs), and their Jacobian with one more axis in front."""
    return _along_axes(dynamics, lanes, partial(_residuals, dynamics, lanes), x)


def _by_record(dynamics: Dynamics, lanes: Lanes, x: Any, columns: Any, signal: Any) -> Any:
    """Each record's share of columns . signal: (records, columns)."""
    records = (len(x) - len(dynamics.variables)) // max(dynamics.start_variables, 1)
    products = jnp.einsum("atlo,tlo->tla", columns, signal).reshape(lanes.record.size, len(columns))
    return jax.ops.segment_sum(products, lanes.record.ravel(), records)


@compiled
def vjp(dynamics: Dynamics, lanes: Lanes, x: Any, columns: Any, r: Any) -> Any:
    """J^T r, for the columns that `jacobian` gave."""
    p = len(dynamics.variables)
    by_start = _by_record(dynamics, lanes, x, columns[p:], r)
    return jnp.concatenate([jnp.tensordot(columns[:p], r, 3), by_start.ravel()])


@compiled
def gauss_newton(dynamics: Dynamics, lanes: Lanes, x: Any, columns: Any) -> tuple[Any, ...]:
    """The shared, cross and own blocks of J^T J."""
    p = len(dynamics.variables)
    flat = columns[:p].reshape(p, -1)
    border = jax.lax.map(partial(_by_record, dynamics, lanes, x, columns), columns[p:]).swapaxes(
        0, 1
    )
    return flat @ flat.T, border[..., :p], border[..., p:]


@compiled
def hessian(dynamics: Dynamics, lanes: Lanes, x: Any) -> tuple[Any, ...]:
    """The gradient, and the shared, cross and own blocks of the exact Hessian."""
    p, n = len(dynamics.variables), dynamics.start_variables
    first, rows = _along_axes(dynamics, lanes, jax.grad(partial(_loss, dynamics, lanes)), x)
    border = rows[:, p:].T.reshape((len(x) - p) // max(n, 1), n, p + n)
    return first, (rows[:p, :p] + rows[:p, :p].T) / 2, border[..., :p], border[..., p:]


@compiled
def gradient_and_jvp(dynamics: Dynamics, lanes: Lanes, x: Any) -> tuple[Any, Any]:
    """The gradient, and v -> J v with the tape that it needs, for `gauss_newton_times`."""
    r, jvp = jax.linearize(partial(_residuals, dynamics, lanes), x)
    return jax.linear_transpose(jvp, x)(r)[0], jvp


@compiled
def gauss_newton_times(_: Dynamics, jvp: Any, v: Any) -> Any:
    return jax.linear_transpose(jvp, v)(jvp(v))[0]


@compiled
def hessian_times(dynamics: Dynamics, lanes: Lanes, x: Any, v: Any) -> Any:
    return jax.jvp(jax.grad(partial(_loss, dynamics, lanes)), (x,), (v,))[1]


def _constraints(dynamics: Dynamics, z: Any) -> tuple[Any, Any]:
    p = dynamics.layout.tree(dynamics.variables.values(z))
    equal, above = (vector(f(p) if f else []) for f in (dynamics.equalities, dynamics.inequalities))
    return jnp.concatenate([equal, -above]), jnp.arange(len(equal) + len(above)) < len(equal)


constraints = compiled(_constraints)  # c(z): zero in the marked rows, and no more in the others


@compiled
def constraint_jacobian(dynamics: Dynamics, z: Any) -> Any:
    return jax.jacrev(lambda z: _constraints(dynamics, z)[0])(z)


@compiled
def constraint_hessian(dynamics: Dynamics, z: Any, multipliers: Any, directions: Any) -> Any:
    """The Hessian of multipliers . c(z), times each row of `directions`."""
    first = jax.grad(lambda z: multipliers @ _constraints(dynamics, z)[0])
    return jax.vmap(lambda v: jax.jvp(first, (z,), (v,))[1])(directions)
