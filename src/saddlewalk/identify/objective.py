"""Training a network, as a problem for the optimiser."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace
from functools import partial
from itertools import combinations
from threading import get_ident

import numpy as np

from saddlewalk.arrays import Array
from saddlewalk.dynamics.network import loss
from saddlewalk.dynamics.network.network import Network, Structure
from saddlewalk.identify.budget import costs
from saddlewalk.optimize.problem.curvature import Arrow
from saddlewalk.optimize.problem.protocol import Expansion, Problem
from saddlewalk.optimize.problem.region import Region
from saddlewalk.optimize.problem.work import Halt

DENSE_STARTS = 48  # up to this many start-state variables, a dense solve beats eliminating them
SAME = 1e-4  # outputs that differ by this share of the squared error are the same
PROBE = 0.1  # the share of a step at which the residuals' second derivative is measured
BRIEF = 0.1  # the work in an expansion that a stop can wait for
SKETCH = 2048  # outputs by which networks are told apart


@dataclass
class Objective(Problem):
    """The simulation loss per measured value, plus weight decay, over x = [theta; start states]."""

    structure: Structure
    samples: loss.Samples
    decay: Array  # (weights,)
    start_decay: float
    region: Region | None = None
    rotating: int = 0  # the first states, whose rotations change neither the loss nor the decay
    damped: int = 0  # the first states, whose linear part must keep its poles within `radius`
    radius: float = 1.0
    mapper: loss.Mapper = map
    stopped: Callable[[], bool] = bool  # if the passes are long, a stop raises `Halt` within them
    _sketches: dict[bytes, tuple[Array, float]] = field(
        default_factory=dict, init=False, repr=False
    )
    _last: dict[int, tuple[Array, loss.Run]] = field(default_factory=dict, init=False, repr=False)

    def __post_init__(self) -> None:
        starts = len(self.samples.lengths) * self.structure.shape.states
        self.penalty = np.concatenate([self.decay, np.full(starts, self.start_decay)])
        self.count = max(self.samples.measured, 1)
        self.costs = costs(self.structure.shape, self.structure.size, len(self.samples.u))
        self._heeding = self.samples
        if self.costs.cheap > BRIEF:
            self._heeding = replace(self.samples, between=partial(_halt_if, self.stopped))

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        """A copy for another process leaves behind what this one remembers."""
        return Objective, tuple(getattr(self, f.name) for f in fields(self) if f.init)

    def join(self, network: Network, x0: Array) -> Array:
        return np.concatenate([self.structure.theta(network), x0.ravel()])

    def split(self, x: Array) -> tuple[Network, Array]:
        weights, states = self.structure.size, self.structure.shape.states
        x0 = x[weights:].reshape(len(self.samples.lengths), states)
        return self.structure.network(x[:weights]), x0

    def run(self, x: Array) -> loss.Run:
        """The simulation at x. A descent asks for it twice: to accept x, then to expand there."""
        last = self._last.get(get_ident())
        if last is None or not np.array_equal(last[0], x):
            last = self._last[get_ident()] = x.copy(), loss.run(*self.split(x), self._heeding)
        return last[1]

    def value(self, x: Array) -> float:
        if self.damped:
            linear = self.split(x)[0].weights[: self.damped, : self.damped]
            if np.abs(np.linalg.eigvals(linear)).max() >= self.radius:
                return np.inf
        return self.run(x).loss / self.count + 0.5 * float(x @ (self.penalty * x))

    def gradient(self, x: Array) -> Array:
        return self._pull(self.run(x), self.samples.y) + self.penalty * x

    def expand(self, x: Array, exact: bool) -> Expansion:
        at = self.run(x)
        gradient, arrow = self._derivatives(x, exact)
        curvature = arrow.dense() if len(x) - self.structure.size <= DENSE_STARTS else arrow

        def residual_curvature(step: Array) -> Array:
            # r(x + h d) = r + h J d + h^2 r_dd / 2. With those outputs as targets, the gradient
            # at x is -J^T (r(x + h d) - r).
            moved = loss.simulate(*self.split(x + PROBE * step), self._heeding)
            if not np.isfinite(moved.sum()):
                return np.full_like(step, np.nan)
            np.copyto(moved, np.nan, where=self.samples.missing)
            straight = curvature.times(step) - self.penalty * step
            return -2 / PROBE * (self._pull(at, moved) / PROBE + straight)

        return Expansion(self.value(x), gradient, curvature, None if exact else residual_curvature)

    def marginal_curvature(self, x: Array) -> Array:
        """The Gauss-Newton matrix of theta, with the start states free to follow."""
        arrow = self._derivatives(x, exact=False)[1]
        if not np.isfinite(arrow.own).all():
            return np.full_like(arrow.shared, np.nan)
        followed = np.linalg.pinv(arrow.own, hermitian=True) @ arrow.cross
        return arrow.shared - np.tensordot(arrow.cross, followed, ((0, 1), (0, 1)))

    def symmetries(self, x: Array) -> Array:
        """The direction in which each plane rotation of the states moves x."""
        (network, x0), structure = self.split(x), self.structure
        weights = network.weights
        columns: list[Array] = [np.zeros((len(x), 0))]
        for i, j in combinations(range(self.rotating), 2):
            turned, starts = np.zeros_like(weights), np.zeros_like(x0)
            for a, b, sign in [(i, j, 1), (j, i, -1)]:
                turned[a] += sign * weights[b]
                turned[:, a] += sign * weights[:, b]
                starts[:, a] = sign * x0[:, b]
            by_theta = turned[structure.free] / structure.scale[structure.free]
            columns.append(np.concatenate([by_theta, starts.ravel()])[:, None])
        return np.hstack(columns)

    def _derivatives(self, x: Array, exact: bool) -> tuple[Array, Arrow]:
        raw = loss.derivatives(self.structure, self.run(x), self._heeding, exact, self.mapper)
        by_theta, by_start, shared, cross, own = (part / self.count for part in raw)
        shared.flat[:: len(shared) + 1] += self.decay
        gradient = np.concatenate([by_theta, by_start.ravel()]) + self.penalty * x
        return gradient, Arrow(shared, cross, own + self.start_decay * np.eye(own.shape[1]))

    def _pull(self, at: loss.Run, targets: Array) -> Array:
        by_theta, by_start = loss.gradient(self.structure, at, self._heeding, targets)
        return np.concatenate([by_theta, by_start.ravel()]) / self.count

    def same(self, a: Array, b: Array) -> bool:
        """Flipped, permuted and rotated copies of a network are told by their equal outputs."""
        (first, error), (second, _) = self._sketch(a), self._sketch(b)
        return float(np.mean((first - second) ** 2)) <= SAME * max(error, 1e-12)

    def _sketch(self, x: Array) -> tuple[Array, float]:
        """Weighted outputs from all along the records, and the loss per value.

        They are kept, since the driver compares each new minimum with many, on its one thread.
        """
        if (key := x.tobytes()) not in self._sketches:
            y_hat, gain = loss.simulate(*self.split(x), self.samples), self.samples.gain
            error = 0.5 * np.nansum((gain * (y_hat - self.samples.y)) ** 2) / self.count
            self._sketches[key] = gain * y_hat[:: y_hat.size // SKETCH + 1], float(error)
        return self._sketches[key]


def _halt_if(stopped: Callable[[], bool]) -> None:
    if stopped():
        raise Halt


def weight_bounds(structure: Structure, starts: int, inward: float, outward: float) -> Region:
    """The paper's bounds (equation 17): `inward` on M1, `outward` on M2, none on start states."""
    limit = np.full(structure.shape.matrix, float(outward))
    limit[structure.shape.a] = inward
    edges = (
        ((side * limit - structure.base) / structure.scale)[structure.free] for side in (-1, 1)
    )
    lower, upper = edges
    return Region(np.r_[lower, [-np.inf] * starts], np.r_[upper, [np.inf] * starts])
