"""The start state that best explains the first outputs of a record."""

from dataclasses import dataclass

import numpy as np

from saddlewalk.arrays import Array
from saddlewalk.dynamics.samples import Samples
from saddlewalk.dynamics.system import System

TRIED = 3  # typical states that are refined, as the fit may have several minima
MAX_STEPS = 40


@dataclass(frozen=True)
class StatePrior:
    """Where the state was during training."""

    mean: Array  # (states,)
    covariance: Array  # (states, states)
    typical: Array  # (some, states): states that it visited

    @classmethod
    def of(cls, states: Array, scale: Array | float = 1.0, some: int = 16) -> "StatePrior":
        """`scale` brings the states to like sizes."""
        mean = states.mean(axis=0)
        centred, scale = (states - mean) / scale, np.broadcast_to(scale, mean.shape)
        covariance = centred.T @ centred / len(states)
        covariance += (1e-9 * np.trace(covariance) + 1e-12) * np.eye(len(mean))
        picks = np.linspace(0, len(states) - 1, some).astype(int)
        return cls(mean, covariance * np.outer(scale, scale), states[picks])

    @property
    def deviation(self) -> Array:
        return np.sqrt(self.covariance.diagonal())

    @property
    def correlation(self) -> Array:
        return self.covariance / np.outer(self.deviation, self.deviation)


def most_likely_start(system: System, prior: StatePrior, samples: Samples) -> Array:
    """Damped Gauss-Newton on the residuals and the Gaussian prior, from the likeliest states.

    Its variables are z = (x - mean) / deviation.
    """
    precision, deviation = np.linalg.inv(prior.correlation), prior.deviation
    u, y = samples.u, samples.y

    def cost(z: Array) -> Array:
        errors = system.simulate(prior.mean + deviation * z, u) - y
        r = samples.residuals(errors.transpose(1, 2, 0))
        total = 0.5 * (np.sum(r**2, axis=(0, 1)) + np.sum(z @ precision * z, axis=1))
        return np.where(np.isfinite(total), total, np.inf)

    def newton(z: Array) -> tuple[Array, float]:
        """The step, and the fall in cost that it promises."""
        y_hat, by_start = system.sensitivity(prior.mean + deviation * z, u)
        both = samples.residuals(np.dstack([by_start * deviation, y_hat - y])).reshape(y.size, -1)
        jacobian = both[:, :-1]
        gradient = both[:, -1] @ jacobian + precision @ z
        matrix = jacobian.T @ jacobian
        if not np.isfinite(matrix.sum() + gradient.sum()):
            return np.zeros_like(z), 0.0
        # A run that grows can swamp the prior; the ridge keeps the matrix regular even so.
        matrix += precision + 1e-14 * np.abs(matrix).max() * np.eye(len(z))
        step = -np.linalg.solve(matrix, gradient)
        return step, float(-gradient @ step)

    with np.errstate(over="ignore", invalid="ignore"):
        z = (np.vstack([prior.mean, prior.typical]) - prior.mean) / deviation
        costs = cost(z)
        likeliest = np.argsort(costs)[:TRIED]
        z, costs, length = z[likeliest], costs[likeliest], np.ones(len(likeliest))
        for _ in range(MAX_STEPS):
            steps, promised = map(np.array, zip(*map(newton, z), strict=True))
            if np.all(length * promised < 1e-4):
                break
            trial = z + length[:, None] * steps
            trial_costs = cost(trial)
            better = trial_costs < costs
            z[better], costs[better] = trial[better], trial_costs[better]
            length = np.where(better, np.minimum(2 * length, 1), length / 4)
    return prior.mean + deviation * z[np.argmin(costs)]
