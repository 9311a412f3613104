"""Compiling, or loading, the whole kernel at a time of the caller's choice."""

from functools import cache

import numpy as np

from saddlewalk.dynamics.kalman import Belief, track
from saddlewalk.dynamics.network import loss
from saddlewalk.dynamics.network.network import Shape, state_space


@cache
def compile_kernel() -> None:
    """Run each kernel once. Their machine code serves every shape of network."""
    structure, signal = state_space(Shape(1, 1, 1, 1)), np.zeros((1, 1))
    samples = loss.Samples.of([signal], [signal])
    network = structure.network(np.zeros(structure.size))
    at = loss.run(network, signal, samples)
    loss.simulate(network, signal, samples)
    loss.gradient(structure, at, samples, signal)
    loss.derivatives(structure, at, samples, exact=True)
    belief = Belief(np.zeros(2), np.eye(2), np.eye(2), np.ones(1))
    track(at.net, belief, signal, signal, 1, signal.copy(), True)
