"""Train a stack of Equinox GRUs on the tenth-order NARMA system.

    pip install equinox
    python examples/gru.py

With 48 units a layer there are 21,313 weights, so the fit forms no matrix.
"""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

import saddlewalk as sw


class Stack(eqx.Module):
    cells: list[eqx.nn.GRUCell]
    readout: eqx.nn.Linear

    def __init__(self, units, layers=2, seed=0):
        *keys, last = jax.random.split(jax.random.key(seed), layers + 1)
        self.cells = [eqx.nn.GRUCell(units if i else 1, units, key=k) for i, k in enumerate(keys)]
        self.readout = eqx.nn.Linear(units, 1, key=last)


def step(x, u, stack):
    """The state holds every layer's units, end to end."""
    signals = [u]
    for cell, units in zip(stack.cells, jnp.split(x, len(stack.cells)), strict=True):
        signals.append(cell(signals[-1], units))
    return signals[1:]


def output(x, u, stack):
    return stack.readout(x[-stack.readout.in_features :])


def gru(units, decay=0.0):
    # Every record starts from rest, so there is no start state to estimate.
    return sw.Dynamics(step, output, Stack(units), 2 * units, fit_start=False, decay=decay)


def records(count, first_seed=0, samples=128):
    """Lists of inputs and outputs, brought to about zero mean and unit size, as a GRU needs."""
    runs = [sw.systems.narma(samples, seed=first_seed + i) for i in range(count)]
    return [(u - 0.25) / 0.15 for u, _ in runs], [(y - 0.35) / 0.12 for _, y in runs]


def main(units=48, count=32, **options):
    model = sw.fit(*records(count), dynamics=gru(units, decay=1e-7), **options)
    fit = np.mean([score.fit for score in model.score(*records(8, count), warmup=0)])
    print(f"{model}\nFit on new records: {fit:.1f}%")
    return fit


if __name__ == "__main__":
    main()
