"""The network's first derivatives by state and input, and how long a disturbance lives."""

import numpy as np

from saddlewalk.arrays import Array
from saddlewalk.dynamics.network.network import Network


def jacobians(network: Network, tape: Array) -> Array:
    """d[x_next; y] / d[x; u] at each row of a tape: (time, states + outputs, states + inputs)."""
    s = network.shape
    slopes = 1 - tape[:, None, s.h] ** 2
    return network.m2[:, : s.one] + (network.m2[:, s.h] * slopes) @ network.m1[:, : s.one]


def sensitivity_growth(network: Network, tape: Array) -> tuple[Array, Array]:
    """Horizons 1, 2, 4, ..., and the median gain |dx_(k+horizon) / dx_k| along the tape for each.

    That derivative is the product of the steps' Jacobians (equation 2.97).
    """
    x = network.shape.x
    products, gains = jacobians(network, tape)[:, x, x], []
    with np.errstate(over="ignore", invalid="ignore"):
        while len(products):
            sizes = np.linalg.norm(products, axis=(1, 2))
            gains.append(np.median(np.where(np.isnan(sizes), np.inf, sizes)))
            products = products[1::2] @ products[:-1:2]
    return 2.0 ** np.arange(len(gains)), np.array(gains)


def memory(network: Network, tape: Array, faded: float = 0.05) -> float:
    """The steps until a disturbance of the state has fallen to `faded` of its size; may be inf."""
    if not network.shape.states:
        return 0.0
    horizons, gains = sensitivity_growth(network, tape)
    horizons = np.r_[0, horizons]
    levels = np.r_[0, np.log(np.maximum(gains, 1e-300) / np.sqrt(network.shape.states))]
    below = np.flatnonzero(levels <= np.log(faded))
    last = below[0] if len(below) else len(levels) - 1  # Past the tape's end, extrapolate.
    rate = (levels[last] - levels[last - 1]) / (horizons[last] - horizons[last - 1])
    if not rate < 0:
        return np.inf
    return float(horizons[last] + (np.log(faded) - levels[last]) / rate)
