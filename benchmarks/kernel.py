"""The compiled kernel beside JAX and beside its floor, on the same cores in one run.

The floor of the Gauss-Newton matrix is one simulation plus one `syrk` on a ready-made Jacobian,
with the best number of BLAS threads. Unset OPENBLAS_CORETYPE and OPENBLAS_L2_SIZE first.
"""

import argparse
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import jax
import numpy as np
from scipy.linalg.blas import dsyrk
from threadpoolctl import threadpool_limits
from timing import best_time, print_table

from saddlewalk.dynamics.network import loss
from saddlewalk.dynamics.network.network import Network
from saddlewalk.dynamics.network.parameterization import state_space
from saddlewalk.dynamics.network.shape import Shape
from saddlewalk.dynamics.samples import Samples

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
import reference

CASES = [  # records, samples in each, and the shape
    (1, 1024, Shape(3, 1, 1, 8)),
    (1, 40960, Shape(3, 1, 1, 12)),
    (1, 10240, Shape(6, 1, 1, 24)),
    (1, 4096, Shape(6, 8, 4, 12)),
    (1, 4096, Shape(16, 1, 1, 12)),
    (200, 50, Shape(3, 1, 1, 12)),
]


def problem(records, length, shape):
    rng = np.random.default_rng(0)
    structure, weights = state_space(shape), 0.1 * rng.normal(size=shape.matrix)
    weights[shape.x, shape.x] = 0.8 * np.eye(shape.states)
    us, ys = (rng.normal(size=(records, length, k)) for k in (shape.inputs, shape.outputs))
    theta = structure.theta(Network(shape, weights))
    return structure, Samples.of(us, ys), theta, np.zeros((records, shape.states))


def time_ours(structure, samples, theta, x0, cores):
    """Seconds, each from the weights alone: the derivatives include their simulation."""
    with threadpool_limits(1), ThreadPoolExecutor(cores) as threads:

        def simulate():
            return loss.run(structure.network(theta), x0, samples)

        def derive(exact):
            fresh = loss.NetworkLoss(structure, samples, mapper=threads.map)
            return fresh.derivatives(np.concatenate([theta, x0.ravel()]), exact)

        return [best_time(f) for f in (simulate, partial(derive, False), partial(derive, True))]


def time_syrk(rows, columns, cores):
    jacobian, times = np.random.default_rng(0).normal(size=(rows, columns)), []
    for count in {1, cores}:
        with threadpool_limits(count):
            times.append(best_time(lambda: dsyrk(1.0, jacobian.T)))
    return min(times)


def time_jax(structure, samples, theta, x0):
    """With many records they are batched, and JAX is spared the derivatives by start states."""
    u, y = (np.array(samples.split(signal)) for signal in (samples.u, samples.y))
    single = len(x0) == 1
    point = np.r_[theta, x0[0]] if single else theta

    def residuals(v, u, y):
        if single:
            return (
                reference.simulate(structure, v[: len(theta)], v[len(theta) :], u[0]) - y
            ).ravel()
        return (jax.vmap(partial(reference.simulate, structure, v))(x0, u) - y).ravel()

    def gauss_newton(v, u, y):
        jacobian = jax.jacfwd(residuals)(v, u, y)
        return jacobian.T @ jacobian

    hessian = jax.hessian(lambda *given: 0.5 * (residuals(*given) ** 2).sum())
    with jax.enable_x64():
        given = jax.device_put((point, u, y))
        calls = [jax.jit(f) for f in (gauss_newton, hessian)]
        return [best_time(lambda f=f: f(*given).block_until_ready(), least=2) for f in calls]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--no-jax", action="store_true")
    no_jax, cores, rows = parser.parse_args().no_jax, os.cpu_count(), []
    for records, length, shape in CASES:
        case = problem(records, length, shape)
        size = case[0].size + shape.states
        simulate, gauss_newton, hessian = time_ours(*case, cores)
        floor = simulate + time_syrk(records * length * shape.outputs, size, cores)
        jax_gauss_newton, jax_hessian = (np.nan, np.nan) if no_jax else time_jax(*case)
        rows.append(
            {
                "samples": f"{records} x {length}" if records > 1 else length,
                "states, inputs, outputs, hidden": ", ".join(map(str, shape)),
                "variables": size,
                "simulate, ms": 1e3 * simulate,
                "Gauss-Newton, ms": 1e3 * gauss_newton,
                "over its floor": gauss_newton / floor,
                "`jacfwd` / ours": jax_gauss_newton / gauss_newton,
                "Hessian, ms": 1e3 * hessian,
                "`jax.hessian` / ours": jax_hessian / hessian,
            }
        )
    print_table(rows)


if __name__ == "__main__":
    main()
