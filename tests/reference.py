"""The network written plainly in JAX: an independent truth for the compiled kernel."""

import jax
import jax.numpy as jnp
import numpy as np


def simulate(structure, theta, x0, u):
    s = structure.shape
    weights = (
        jnp.asarray(structure.base).at[structure.slots].add(structure.scale[structure.free] * theta)
    )

    def step(x, u_k):
        f = jnp.concatenate([x, u_k, jnp.ones(1)])
        h = jnp.tanh(weights[s.a, : len(f)] @ f)
        given = weights[: s.a.start] @ jnp.concatenate([f, h])
        return given[s.x], given[s.y]

    return jax.lax.scan(step, x0, u)[1]


def residuals(structure, samples, variables):
    theta = variables[: structure.size]
    x0 = variables[structure.size :].reshape(len(samples.lengths), structure.shape.states)
    runs = [
        simulate(structure, theta, x, u) for x, u in zip(x0, samples.split(samples.u), strict=True)
    ]
    errors = jnp.concatenate(runs) - np.nan_to_num(samples.y)
    # Whitening is linear, and tests/dynamics/test_disturbance.py checks its matrix.
    units = np.eye(errors.size).reshape(*errors.shape, -1)
    return samples.residuals(units).reshape(errors.size, -1) @ errors.ravel()
