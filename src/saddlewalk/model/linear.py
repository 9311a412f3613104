"""The linear system that a model is near an operating point."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag, schur, solve_discrete_lyapunov, solve_sylvester

from saddlewalk.arrays import Array, Indices
from saddlewalk.model.delays import shifted, taps
from saddlewalk.model.ensemble import Ensemble

NEGLIGIBLE = 0.005  # Hankel singular values are dropped while their sum is this share of the first
LASTING = 1 - 1e-4  # poles beyond this radius would dwarf the others, and are reduced apart

Matrices = tuple[Array, Array, Array]  # A, B and C


@dataclass(frozen=True)
class Linearization:
    """x_next = A x + B du, dy = C x + D du, with du and dy physical deviations from u and y."""

    A: Array
    B: Array
    C: Array
    D: Array
    u: Array
    y: Array
    dt: float | None

    @property
    def poles(self) -> np.ndarray:
        """The eigenvalues of A, the slowest first."""
        poles = np.linalg.eigvals(self.A)
        return poles[np.argsort(-np.abs(poles), kind="stable")]

    @property
    def gain(self) -> Array:
        """The static gain, (outputs, inputs). It is +-inf where an integrator lies on the way."""
        sums, (a, b, c) = _split((self.A, self.B, self.C), lambda pole: abs(pole - 1) < 1e-9)
        rate = sums[2] @ sums[1]
        rounding = 1e-9 * np.outer(np.linalg.norm(self.C, axis=1), np.linalg.norm(self.B, axis=0))
        finite = c @ np.linalg.solve(np.eye(len(a)) - a, b) + self.D
        return np.where(np.abs(rate) > rounding, np.copysign(np.inf, rate), finite)

    def response(self, frequency: Array) -> np.ndarray:
        """The frequency response, (frequencies, outputs, inputs), in Hz or else cycles a sample."""
        z = np.exp(2j * np.pi * np.asarray(frequency) * (self.dt or 1.0))[:, None, None]
        return self.C @ np.linalg.solve(z * np.eye(len(self.A)) - self.A, self.B[None]) + self.D


def linearization(model: Ensemble, u: Array, x: Array | None, order: int | None) -> Linearization:
    """About the physical input u, and the state x or else the equilibrium."""
    scaled, parts, first = model.u_scaling.to_scaled(u), [], 0
    # The members together read these places of the delay line, each of which counts as an input.
    each = [taps(model.delays, member.delays) for member in model.members]
    read = np.unique(each)
    for member, own in zip(model.members, each, strict=True):
        n = member.system.states
        state = member.equilibrium(scaled) if x is None else x[first : first + n]
        (values,), (j,) = member.system.linearize(state[None], scaled[None])
        by_tap, weight = j[:, n:] @ (own[:, None] == read), member.weight[:, None]
        parts.append(
            (
                j[:n, :n],
                by_tap[:n],
                weight * j[n:, :n],
                weight * by_tap[n:],
                member.weight * values[n:],
            )
        )
        first += n
    a_parts, b_parts, c_parts, d_parts, y_parts = zip(*parts, strict=True)
    a, b, c = block_diag(*a_parts), np.vstack(b_parts), np.hstack(c_parts)
    if order is not None or len(parts) > 1:
        a, b, c = _reduced((a, b, c), order, most=2 * max(map(len, a_parts)) * len(c))
    scale_u, scale_y = model.u_scaling.scale, model.y_scaling.scale[:, None]
    scale_u = np.r_[np.repeat(scale_u, model.delays), scale_u][read]
    matrices = a, b / scale_u, scale_y * c, scale_y * sum(d_parts) / scale_u
    y = model.y_scaling.to_physical(np.sum(y_parts, axis=0))
    return Linearization(*_behind_delays(*matrices, model.delays, read), u, y, model.dt)


def _split(system: Matrices, first: Callable[[complex], bool]) -> tuple[Matrices, Matrices]:
    """Two systems whose sum is this one: that of the poles which are `first`, and the rest."""
    a, b, c = system
    if not any(map(first, np.linalg.eigvals(a))):
        return (a[:0, :0], b[:0], c[:, :0]), system
    t, z, k = schur(a, sort=lambda real, imaginary: first(complex(real, imaginary)))
    b, c = z.T @ b, c @ z
    coupling = np.zeros((k, 0))
    if k < len(a):
        coupling = solve_sylvester(t[:k, :k], -t[k:, k:], -t[:k, k:])
    leading = t[:k, :k], b[:k] - coupling @ b[k:], c[:, :k]
    return leading, (t[k:, k:], b[k:], c[:, k:] + c[:, :k] @ coupling)


def _reduced(system: Matrices, order: int | None, most: int) -> Matrices:
    """The system with `order` states, or with as few as will do, up to `most`."""
    lasting, fading = _split(system, lambda pole: abs(pole) > LASTING)
    lasting = _balanced(*lasting, None, most if order is None else order)
    taken = len(lasting[0])
    fading = _balanced(*fading, None if order is None else order - taken, most - taken)
    a, b, c = zip(lasting, fading, strict=True)
    return block_diag(*a), np.vstack(b), np.hstack(c)


def _balanced(a: Array, b: Array, c: Array, order: int | None, most: int) -> Matrices:
    """Balanced truncation (Moore 1981)."""
    if not len(a):
        return a, b, c
    # Gramians exist only for a stable system, so any other is discounted over time.
    radius = np.abs(np.linalg.eigvals(a)).max()
    stable = a / (1.001 * radius) if radius > 1 - 1e-9 else a
    controllability = _root(solve_discrete_lyapunov(stable, b @ b.T, method="bilinear"))
    observability = _root(solve_discrete_lyapunov(stable.T, c.T @ c, method="bilinear"))
    left, values, right = np.linalg.svd(observability.T @ controllability)
    if order is None:
        # Discounted, the outermost pole dwarfs any other that is unstable.
        first = values[0] if stable is a else 1e-4 * values[0]
        order = min(int(np.sum(np.cumsum(values[::-1]) > NEGLIGIBLE * first)), most)
    order = min(order, int(np.sum(values > 1e-12 * values[0])))
    to_small = (observability @ left[:, :order] / np.sqrt(values[:order])).T
    to_large = controllability @ right[:order].T / np.sqrt(values[:order])
    return to_small @ a @ to_large, to_small @ b, c @ to_large


def _root(gramian: Array) -> Array:
    values, vectors = np.linalg.eigh(gramian)
    return vectors * np.sqrt(np.abs(values))


def _behind_delays(
    a: Array, b: Array, c: Array, d: Array, delays: tuple[int, ...], late: Indices
) -> tuple[Array, Array, Array, Array]:
    """The system whose state is followed by the delay line's, which it reads at `late`."""
    following, n, pasts = shifted(delays), len(a), sum(delays)
    whole = np.zeros((n + pasts + len(c), n + pasts + len(delays)))  # by [x; pasts; u]
    rows = np.r_[:n, n + pasts : len(whole)]
    whole[np.ix_(rows, np.r_[:n, n + late])] = np.block([[a, b], [c, d]])
    whole[n + np.arange(pasts), n + following] = 1.0
    x, rest = slice(0, n + pasts), slice(n + pasts, None)
    return whole[x, x], whole[x, rest], whole[rest, x], whole[rest, rest]
