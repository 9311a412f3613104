"""A small regression network with weight decay: narrow, curved valleys in plain NumPy."""

import numpy as np

from saddlewalk.optimize.problem.curvature import Dense
from saddlewalk.optimize.problem.protocol import Expansion, Problem


class TanhNetwork(Problem):
    """y = sum_k v_k tanh(w_k . [u; 1]). Each unit's weights are stored as (w_k, v_k)."""

    def __init__(self, units=4, decay=1e-4, seed=0):
        rng = np.random.default_rng(seed)
        u = rng.uniform(-2, 2, (80, 2))
        self.inputs = np.column_stack([u, np.ones(len(u))])
        self.y = np.sin(1.5 * u[:, 0]) * u[:, 1] / 2 + 0.05 * rng.normal(size=len(u))
        self.units, self.decay = units, decay

    def sample(self, rng):
        return 0.7 * rng.normal(size=4 * self.units)

    def _forward(self, x):
        weights = x.reshape(self.units, 4)
        hidden = np.tanh(self.inputs @ weights[:, :3].T)
        return hidden, weights[:, 3], hidden @ weights[:, 3] - self.y

    def value(self, x):
        return 0.5 * float(np.mean(self._forward(x)[2] ** 2) + self.decay * x @ x)

    def gradient(self, x):
        return self.expand(x, False).gradient

    def expand(self, x, exact):
        hidden, v, error = self._forward(x)
        slope, count = 1 - hidden**2, len(error)
        by_w = (slope * v)[:, :, None] * self.inputs[:, None, :]
        jacobian = np.concatenate([by_w, hidden[:, :, None]], axis=2).reshape(count, -1)
        curvature = jacobian.T @ jacobian / count + self.decay * np.eye(len(x))
        for k in range(self.units if exact else 0):
            w, share = slice(4 * k, 4 * k + 3), error * slope[:, k] / count
            curvature[w, w] -= 2 * v[k] * (self.inputs.T * share * hidden[:, k]) @ self.inputs
            curvature[w, 4 * k + 3] += share @ self.inputs
            curvature[4 * k + 3, w] += share @ self.inputs
        gradient = error @ jacobian / count + self.decay * x
        return Expansion(self.value(x), gradient, Dense(curvature))

    def same(self, a, b):
        return np.abs(self._forward(a)[2] - self._forward(b)[2]).max() < 1e-3
