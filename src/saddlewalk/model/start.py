"""The start state that best explains the first outputs of a record."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from saddlewalk.arrays import Array

TRIED = 3  # typical states that are refined, as the fit may have several minima
MAX_STEPS = 40

# From start states (tries, states): half the weighted squared error (tries,); and its gradient
# with its Gauss-Newton matrix.
Misfit = Callable[[Array], Array]
Slopes = Callable[[Array], tuple[Array, Array]]


@dataclass(frozen=True)
class StatePrior:
    """Where the state was during training."""

    mean: Array  # (states,)
    covariance: Array  # (states, states)
    typical: Array  # (some, states): states that it visited

    @classmethod
    def of(cls, states: Array, some: int = 16) -> "StatePrior":
        mean = states.mean(axis=0)
        covariance = (states - mean).T @ (states - mean) / len(states)
        floor = 1e-9 * np.trace(covariance) + 1e-12
        picks = np.linspace(0, len(states) - 1, some).astype(int)
        return cls(mean, covariance + floor * np.eye(len(mean)), states[picks])


def most_likely_start(prior: StatePrior, misfit: Misfit, slopes: Slopes) -> Array:
    """Minimise misfit + the Gaussian prior by damped Gauss-Newton, from the likeliest states."""
    precision = np.linalg.inv(prior.covariance)

    def cost(x: Array) -> Array:
        total = misfit(x) + 0.5 * np.sum((x - prior.mean) @ precision * (x - prior.mean), axis=1)
        return np.where(np.isfinite(total), total, np.inf)

    with np.errstate(over="ignore", invalid="ignore"):
        x = np.vstack([prior.mean, prior.typical])
        costs = cost(x)
        likeliest = np.argsort(costs)[:TRIED]
        x, costs, length = x[likeliest], costs[likeliest], np.ones(len(likeliest))
        for _ in range(MAX_STEPS):
            gradient, matrix = slopes(x)
            gradient = gradient + (x - prior.mean) @ precision
            if not np.isfinite(matrix.sum() + gradient.sum()):
                break
            # A run that grows can swamp the prior; the ridge keeps the matrix regular even so.
            ridge = 1e-14 * np.abs(matrix).max(axis=(1, 2), keepdims=True) * np.eye(len(precision))
            step = -np.linalg.solve(matrix + precision + ridge, gradient[..., None])[..., 0]
            if np.all(-length * np.sum(gradient * step, axis=1) < 1e-4):
                break
            trial = x + length[:, None] * step
            trial_costs = cost(trial)
            better = trial_costs < costs
            x[better], costs[better] = trial[better], trial_costs[better]
            length = np.where(better, np.minimum(2 * length, 1), length / 4)
    return x[np.argmin(costs)]
