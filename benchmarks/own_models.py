"""Users' own models: physical parameters, the cascaded tanks, and GRUs against Adam.

    python benchmarks/own_models.py bouc_wen
    python benchmarks/own_models.py tanks --data FOLDER
    python benchmarks/own_models.py gru

Only `gru` is timed, and needs a quiet machine. It takes about five minutes.
"""

import argparse
import resource
import sys
import time
from pathlib import Path

import datasets
import jax
import jax.numpy as jnp
import numpy as np

import saddlewalk as sw

sys.path.insert(0, str(Path(__file__).parents[1] / "examples"))
import bouc_wen_parameters
import gru
import tanks

RATES = (3e-3, 1e-2, 3e-2, 1e-1)
BATCH = 8  # records in one of Adam's steps


def run_bouc_wen(options):
    true, passed = bouc_wen_parameters.TRUE, 0
    print("| seed |", " | ".join(true), "| largest, in standard errors |")
    print("|---" * (len(true) + 2) + "|")
    for seed in range(options.seeds):
        u, y = bouc_wen_parameters.experiment(options.samples, seed)
        found = sw.fit(u, y, dynamics=bouc_wen_parameters.oscillator(seed), seed=seed).estimates
        misses = [found[name].value / value - 1 for name, value in true.items()]
        sigmas = max(abs(e.value - true[name]) / (e.error or np.nan) for name, e in found.items())
        passed += np.abs(misses).max() <= 0.02
        cells = " | ".join(f"{miss:+.2%}" for miss in misses)
        print(f"| {seed} | {cells} | {sigmas:.1f} |", flush=True)
    print(f"All within 2% in {passed} of {options.seeds} seeds.")


def run_tanks(options):
    (train,), tests = datasets.load("cascaded_tanks", options.data)
    for seed in range(options.seeds):
        model = sw.fit(*train, dt=tanks.DT, dynamics=tanks.TANKS, seed=seed)
        (error,) = datasets.test_errors("cascaded_tanks", model, tests)
        print(f"{model}\nSeed {seed}: test RMSE {error:.3f} V\n", flush=True)


def squared_error(stack, u, y):
    """The mean over records (records, time, 1) that start from rest."""

    def advance(x, now):
        return jnp.concatenate(gru.step(x, now, stack)), x

    def simulate(u):
        states = jax.lax.scan(advance, jnp.zeros(2 * stack.readout.in_features), u)[1]
        return jax.vmap(lambda x: gru.output(x, None, stack))(states)

    return jnp.mean((jax.vmap(simulate)(u) - y) ** 2)


@jax.jit
def adam_step(stack, mean, square, count, rate, u, y):
    """Kingma and Ba's update, in float32, with the gradient clipped to length one."""
    slopes = jax.grad(squared_error)(stack, u, y)
    length = jnp.sqrt(sum(jnp.sum(g**2) for g in jax.tree.leaves(slopes)))
    slopes = jax.tree.map(lambda g: g / jnp.maximum(length, 1.0), slopes)
    mean = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, mean, slopes)
    square = jax.tree.map(lambda s, g: 0.999 * s + 0.001 * g**2, square, slopes)

    def moved(weight, m, s):
        return weight - rate * m / (1 - 0.9**count) / (jnp.sqrt(s / (1 - 0.999**count)) + 1e-8)

    return jax.tree.map(moved, stack, mean, square), mean, square


def adam(stack, us, ys, rate, seconds):
    """The training RMSE and the epochs after `seconds`, over which the rate falls as a cosine."""
    u, y = (np.array(signals, np.float32)[..., None] for signals in (us, ys))
    zeros, rng = jax.tree.map(jnp.zeros_like, stack), np.random.default_rng(0)
    state, steps = (stack, zeros, zeros), 0
    jax.block_until_ready(adam_step(*state, 1.0, 0.0, u[:BATCH], y[:BATCH]))  # compiles
    began = time.perf_counter()
    while (share := (time.perf_counter() - began) / seconds) < 1:
        batch, steps = rng.choice(len(u), BATCH, replace=False), steps + 1
        now = float(rate * (1 + np.cos(np.pi * share)) / 2)
        state = jax.block_until_ready(adam_step(*state, float(steps), now, u[batch], y[batch]))
    return float(jax.jit(squared_error)(state[0], u, y)) ** 0.5, steps * BATCH / len(u)


def run_gru(options):
    """Training RMSE from the same first weights. Compiling is not timed, nor is tuning Adam."""
    us, ys = gru.records(options.records)
    print(f"{options.records} records of {len(us[0])} samples on {jax.devices()[0].device_kind}")
    print("| weights | seconds | Adam (rate, epochs) | ours in half the time | ours | peak MB |")
    print("|---" * 6 + "|")
    for units, seconds in zip(options.units, options.seconds, strict=True):
        dynamics = gru.gru(units)
        sw.fit(us, ys, dynamics=dynamics, time_limit=3)  # compiles
        half, whole = (
            sw.fit(us, ys, dynamics=dynamics, time_limit=limit).fitted.rmse[0]
            for limit in (seconds / 2, seconds)
        )
        runs = [(*adam(dynamics.parameters, us, ys, rate, seconds), rate) for rate in RATES]
        error, epochs, rate = min(run for run in runs if np.isfinite(run[0]))
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        peak /= 2**20 if sys.platform == "darwin" else 2**10
        print(
            f"| {len(dynamics.variables):,} | {seconds:g} | {error:.4f} ({rate:g}, {epochs:.0f}) "
            f"| {half:.4f} | {whole:.4f} | {peak:.0f} |",
            flush=True,
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parts = parser.add_subparsers(required=True)
    part = parts.add_parser("bouc_wen")
    part.add_argument("--seeds", type=int, default=10)
    part.add_argument("--samples", type=int, default=2048)
    part.set_defaults(run=run_bouc_wen)
    part = parts.add_parser("tanks")
    part.add_argument("--data", help="the folder that holds cascaded_tanks/")
    part.add_argument("--seeds", type=int, default=3)
    part.set_defaults(run=run_tanks)
    part = parts.add_parser("gru")
    part.add_argument("--units", type=int, nargs="+", default=[4, 8, 16, 48])
    part.add_argument(
        "--seconds", type=float, nargs="+", default=[6, 8, 12, 16], help="for each size"
    )
    part.add_argument("--records", type=int, default=32)
    part.set_defaults(run=run_gru)
    options = parser.parse_args()
    options.run(options)


if __name__ == "__main__":
    main()
