"""The three example systems of Khodabandehlou and Fadali, as seeded generators of (u, y).

Each comes in its standard form and, with `printed=True`, exactly as that paper prints it. Signals
have shape (time,). The `*_regressors` functions give the paper's network inputs and targets.
"""

import numba
import numpy as np
from numpy.typing import ArrayLike

from saddlewalk.arrays import Array
from saddlewalk.errors import SaddlewalkError

__all__ = [
    "BOUC_WEN_DT",
    "bouc_wen",
    "bouc_wen_regressors",
    "bouc_wen_response",
    "multisine",
    "narma",
    "narma_regressors",
    "second_order",
    "second_order_regressors",
]

BOUC_WEN_DT = 1 / 750  # seconds
_OVERSAMPLING = 20
_MOST_DRAWS = 1000


def narma(samples: int = 150, *, seed: int = 0, printed: bool = False) -> tuple[Array, Array]:
    """Tenth-order NARMA from rest (equation 42).

        y(k+1) = 0.3 y(k) + 0.05 y(k) sum_i y(k-i) + 1.5 u(k-9) u(k) + 0.1

    The standard form sums i = 0..9 and draws u from U[0, 0.5]; the printed one sums 1..9 and draws
    from N(0, 0.5^2). Some inputs make either diverge, and those are drawn again.
    """
    rng = np.random.default_rng(seed)
    for _ in range(_MOST_DRAWS):
        u = rng.normal(0, 0.5, samples) if printed else rng.uniform(0, 0.5, samples)
        past_u, y = [0.0] * 9 + u.tolist(), [0.0] * 10
        # Ten more steps with no input show a run that has only just begun to diverge.
        for k, now in enumerate([*past_u[9:], *[0.0] * 10]):
            memory = sum(y[-10:-1] if printed else y[-10:])
            delayed = past_u[k] if now else 0.0
            y.append(0.3 * y[-1] + 0.05 * y[-1] * memory + 1.5 * delayed * now + 0.1)
            if abs(y[-1]) > 10:
                break
        else:
            return u, np.array(y[9 : 9 + samples])
    raise SaddlewalkError(f"NARMA diverged in every run of {samples:,} samples; ask for fewer")


def second_order(
    samples: int = 150, *, seed: int = 0, printed: bool = False, std: float = 0.5
) -> tuple[Array, Array]:
    """The second-order plant from rest (equation 44), with u drawn from N(0, std^2).

        y(k+1) = y(k) y(k-1) (y(k) + c) / (1 + y(k)^2 + y(k-1)^2) + u(k)

    The standard form has c = 2.5 and the printed one c = 0.25.
    """
    u = np.random.default_rng(seed).normal(0, std, samples)
    offset = 0.25 if printed else 2.5
    y = [0.0, 0.0]
    for now in u.tolist():
        y.append(y[-1] * y[-2] * (y[-1] + offset) / (1 + y[-1] ** 2 + y[-2] ** 2) + now)
    return u, np.array(y[1:-1])


def multisine(
    samples: int = 8192,
    *,
    seed: int = 0,
    rms: float = 50.0,
    band: tuple[float, float] = (5.0, 150.0),
    dt: float = BOUC_WEN_DT,
) -> Array:
    """One period of equal sines with random phases, at every frequency line in `band` (Hz)."""
    frequencies = np.fft.rfftfreq(samples, dt)
    excited = (frequencies >= band[0]) & (frequencies <= band[1]) & (frequencies > 0)
    if not excited.any():
        raise SaddlewalkError(f"{samples} samples hold no frequency from {band[0]} to {band[1]} Hz")
    phases = np.random.default_rng(seed).uniform(0, 2 * np.pi, len(frequencies))
    signal = np.fft.irfft(excited * np.exp(1j * phases), samples)
    return signal * rms / np.sqrt(np.mean(signal**2))


def bouc_wen(
    samples: int = 8192, *, seed: int = 0, printed: bool = False, rms: float = 50.0
) -> tuple[Array, Array]:
    """The Bouc-Wen oscillator under a multisine: force in N and displacement in m, at 750 Hz.

    The standard form is in its periodic steady state. The printed form has none, as its hysteretic
    force keeps drifting, and starts from rest.
    """
    force = multisine(samples, seed=seed, rms=rms)
    return force, bouc_wen_response(force, periodic=not printed, printed=printed)


def bouc_wen_response(force: ArrayLike, *, periodic: bool = False, printed: bool = False) -> Array:
    """The displacement under a band-limited force sampled at 750 Hz (equations 45-47, table 3).

    It starts from rest; with `periodic`, the force is one period and the transient has died away.
    """
    force = np.asarray(force, dtype=np.float64).ravel()
    samples = len(force)
    # Fourier interpolation repeats the signal, so a single run is followed by a second of rest.
    period = samples if periodic else samples + 750
    fine = np.fft.irfft(np.fft.rfft(force, period), period * _OVERSAMPLING) * _OVERSAMPLING
    settling = 3000 if periodic else 0
    return _integrate(fine, -settling, samples, printed)


@numba.njit(cache=True)
def _integrate(force: Array, start: int, stop: int, printed: bool) -> Array:
    """Runge-Kutta steps of two fine samples, from rest at sample `start`; `force` is periodic."""
    mass, damping, stiffness = 2.0, 10.0, 5e4
    alpha, beta, gamma, delta = 5e4, 1e3, 0.8, -1.1  # and nu = 1
    h = 2 * BOUC_WEN_DT / _OVERSAMPLING

    def slope(y: float, v: float, z: float, fine: int) -> tuple[float, float, float]:
        if printed:
            dz = alpha * abs(v) - beta * (gamma * abs(v) + delta * v * abs(z))
        else:
            dz = alpha * v - beta * (gamma * abs(v) * z + delta * v * abs(z))
        return v, (force[fine % len(force)] - stiffness * y - damping * v - z) / mass, dz

    displacement = np.empty(stop)
    y = v = z = 0.0
    for k in range(start, stop):
        if k >= 0:
            displacement[k] = y
        for fine in range(k * _OVERSAMPLING, (k + 1) * _OVERSAMPLING, 2):
            a = slope(y, v, z, fine)
            b = slope(y + h / 2 * a[0], v + h / 2 * a[1], z + h / 2 * a[2], fine + 1)
            c = slope(y + h / 2 * b[0], v + h / 2 * b[1], z + h / 2 * b[2], fine + 1)
            d = slope(y + h * c[0], v + h * c[1], z + h * c[2], fine + 2)
            y += h / 6 * (a[0] + 2 * b[0] + 2 * c[0] + d[0])
            v += h / 6 * (a[1] + 2 * b[1] + 2 * c[1] + d[1])
            z += h / 6 * (a[2] + 2 * b[2] + 2 * c[2] + d[2])
    return displacement


def narma_regressors(u: Array, y: Array) -> tuple[Array, Array]:
    """Rows [u(k)..u(k-9), y(k)..y(k-4)] and their targets y(k+1), for k from 9 on."""
    return _regressors(u, y, range(1, 11), range(1, 6))


def second_order_regressors(u: Array, y: Array) -> tuple[Array, Array]:
    """Rows [u(k), u(k-1), y(k), y(k-1)] and their targets y(k+1), for k from 1 on."""
    return _regressors(u, y, range(1, 3), range(1, 3))


def bouc_wen_regressors(u: Array, y: Array) -> tuple[Array, Array]:
    """Rows [u(k)..u(k-5), y(k-1)..y(k-5)] and their targets y(k), for k from 5 on."""
    return _regressors(u, y, range(6), range(1, 6))


def _regressors(u: Array, y: Array, u_lags: range, y_lags: range) -> tuple[Array, Array]:
    """(rows, lags) and (rows,); lags count back from the target."""
    targets = np.arange(max(*u_lags, *y_lags), len(y))
    columns = [u[targets - lag] for lag in u_lags] + [y[targets - lag] for lag in y_lags]
    return np.column_stack(columns), y[targets]
