"""How long a disturbance of the state lives."""

import numpy as np

from saddlewalk.arrays import Array
from saddlewalk.dynamics.system import System

MOST_STEPS, MOST_ENTRIES = 4096, 2**24  # that are looked at


def transitions(system: System, x: Array, u: Array) -> Array:
    """dx_next/dx along the beginning of a run: (time, states, states)."""
    n, steps = system.states, min(MOST_STEPS, MOST_ENTRIES // max(system.states, 1) ** 2)
    return system.linearize(x[:steps], u[:steps])[1][:, :n, :n]


def sensitivity_growth(transitions: Array) -> tuple[Array, Array]:
    """Horizons 1, 2, 4, ..., and the median gain |dx_(k+horizon) / dx_k| for each.

    That derivative is the product of the steps' Jacobians (equation 2.97).
    """
    products, gains = transitions, []
    with np.errstate(over="ignore", invalid="ignore"):
        while len(products):
            sizes = np.linalg.norm(products, axis=(1, 2))
            gains.append(np.median(np.where(np.isnan(sizes), np.inf, sizes)))
            products = products[1::2] @ products[:-1:2]
    return 2.0 ** np.arange(len(gains)), np.array(gains)


def settling_time(transitions: Array, faded: float = 0.05) -> float:
    """The steps until a disturbance has fallen to `faded` of its size; may be inf."""
    if not (states := transitions.shape[1]):
        return 0.0
    horizons, gains = sensitivity_growth(transitions)
    horizons = np.r_[0, horizons]
    levels = np.r_[0, np.log(np.clip(gains, 1e-300, 1e300) / np.sqrt(states))]
    below = np.flatnonzero(levels <= np.log(faded))
    last = below[0] if len(below) else len(levels) - 1  # Past the run's end, extrapolate.
    rate = (levels[last] - levels[last - 1]) / (horizons[last] - horizons[last - 1])
    if not rate < 0:
        return np.inf
    return float(horizons[last] + (np.log(faded) - levels[last]) / rate)
