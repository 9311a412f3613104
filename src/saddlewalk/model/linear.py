"""The linear system that a model is near an operating point."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag, schur, solve_discrete_lyapunov, solve_sylvester

from saddlewalk.arrays import Array

NEGLIGIBLE = 0.005  # Hankel singular values are dropped while their sum is this share of the first
LASTING = 1 - 1e-4  # poles beyond this radius would dwarf the others, and are reduced apart

System = tuple[Array, Array, Array]  # A, B and C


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


def _split(system: System, first: Callable[[complex], bool]) -> tuple[System, System]:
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


def reduced(system: System, order: int | None, most: int) -> System:
    """The system with `order` states, or with as few as will do, up to `most`."""
    lasting, fading = _split(system, lambda pole: abs(pole) > LASTING)
    lasting = _balanced(*lasting, None, most if order is None else order)
    taken = len(lasting[0])
    fading = _balanced(*fading, None if order is None else order - taken, most - taken)
    a, b, c = zip(lasting, fading, strict=True)
    return block_diag(*a), np.vstack(b), np.hstack(c)


def _balanced(a: Array, b: Array, c: Array, order: int | None, most: int) -> System:
    """Balanced truncation (Moore 1981)."""
    if not len(a):
        return a, b, c
    # Gramians exist only for a stable system, so any other is discounted over time.
    radius = np.abs(np.linalg.eigvals(a)).max()
    stable = a / (1.001 * radius) if radius > 1 - 1e-9 else a
    reach = _root(solve_discrete_lyapunov(stable, b @ b.T, method="bilinear"))
    sight = _root(solve_discrete_lyapunov(stable.T, c.T @ c, method="bilinear"))
    left, values, right = np.linalg.svd(sight.T @ reach)
    if order is None:
        # Discounted, the outermost pole dwarfs any other that is unstable.
        first = values[0] if stable is a else 1e-4 * values[0]
        order = min(int(np.sum(np.cumsum(values[::-1]) > NEGLIGIBLE * first)), most)
    order = min(order, int(np.sum(values > 1e-12 * values[0])))
    to_small = (sight @ left[:, :order] / np.sqrt(values[:order])).T
    to_large = reach @ right[:order].T / np.sqrt(values[:order])
    return to_small @ a @ to_large, to_small @ b, c @ to_large


def _root(gramian: Array) -> Array:
    values, vectors = np.linalg.eigh(gramian)
    return vectors * np.sqrt(np.abs(values))


def behind_delays(
    a: Array, b: Array, c: Array, d: Array, delays: tuple[int, ...]
) -> tuple[Array, Array, Array, Array]:
    """The system with a shift register before each delayed input, oldest value first."""
    shift = block_diag(*[np.eye(delay, k=1) for delay in delays])
    enter = block_diag(*[np.eye(delay, 1, k=1 - delay) for delay in delays])
    leave = block_diag(*[np.eye(1, delay) for delay in delays])
    direct = np.diag(np.array(delays) == 0)
    whole = np.block([[a, b @ leave], [np.zeros((len(shift), len(a))), shift]])
    return whole, np.vstack([b @ direct, enter]), np.hstack([c, d @ leave]), d @ direct
