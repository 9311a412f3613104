"""The heater of the manual: capacity x' = u - loss x, with capacity 60 and loss 2."""

import numpy as np
from scipy.signal import lfilter

import saddlewalk as sw

HEATER = sw.Dynamics(
    step=sw.rk4(lambda x, u, p: (u - p["loss"] * x) / p["capacity"], dt=1.0),
    output=lambda x, u, p: x,
    parameters={"capacity": 200.0, "loss": 1.0},
    state=1,
    bounds={"capacity": (10, 1000), "loss": (0.1, 10)},
)


def heater_log(seed=0, samples=400):
    rng, pole = np.random.default_rng(seed), np.exp(-1 / 30)
    u = np.repeat(rng.uniform(0, 100, samples // 20), 20)
    return u, lfilter([0, 0.5 * (1 - pole)], [1, -pole], u) + 0.1 * rng.normal(size=samples)
