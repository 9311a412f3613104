"""Compiling, or loading, the whole kernel at a time of the caller's choice."""

from dataclasses import replace
from functools import cache

import numpy as np

from saddlewalk.dynamics.disturbance import likeliest
from saddlewalk.dynamics.kalman import StateEstimate
from saddlewalk.dynamics.network.loss import NetworkLoss
from saddlewalk.dynamics.network.parameterization import state_space
from saddlewalk.dynamics.network.shape import Shape
from saddlewalk.dynamics.samples import Samples


@cache
def compile_kernel() -> None:
    """Run each kernel once. Their machine code serves every shape of network."""
    structure, signal, one = state_space(Shape(1, 1, 1, 1)), np.zeros((1, 1)), np.ones(1)
    samples = Samples.of([signal], [signal])
    samples = replace(samples, disturbance=likeliest(signal, samples.edges, 0.5), trust=signal + 1)
    samples.residuals(signal)
    loss, x = NetworkLoss(structure, samples), np.zeros(structure.size + 1)
    loss.derivatives(x, exact=True).residual_change(x)
    network = loss.split(x)[0]
    network.sensitivity(one, signal)
    network.filter(StateEstimate.of(one, signal, signal, one, one))(signal, signal, True)
