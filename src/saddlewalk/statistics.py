"""Statistics of signals in which NaN marks what was not measured."""

import numpy as np

from saddlewalk.arrays import Array

EXACT = 1e-10  # a mean square below which scaled errors are not worth telling apart
ENOUGH = 2**15  # values, for an autocorrelation


def mean_square(values: Array) -> Array:
    """Per column; NaN for a column with no values."""
    with np.errstate(invalid="ignore", over="ignore"):
        return np.nansum(values**2, axis=0) / np.sum(~np.isnan(values), axis=0)


def mean(values: Array) -> Array:
    """Per column; zero for a column with no values."""
    return np.nansum(values, axis=0) / np.maximum(np.sum(~np.isnan(values), axis=0), 1)


def log_error(errors: Array) -> float:
    """The mean over outputs of log RMSE, from their mean squares: the likelihood, per value."""
    known = errors[~np.isnan(errors)]
    return 0.5 * float(np.mean(np.log(known + EXACT))) if len(known) else 0.0


def cross_covariance(a: Array, b: Array, size: int) -> Array:
    """sum_t a[t + lag] b[t] along the first axis, with the lags wrapped around at `size`."""
    first = np.fft.rfft(a, size, axis=0)
    power = np.abs(first) ** 2 if b is a else first * np.fft.rfft(b, size, axis=0).conj()
    return np.fft.irfft(power, size, axis=0)


def correlation_time(values: Array) -> float:
    """How many neighbouring values are worth one independent one; the mean over the columns.

    It is the sum of the autocorrelation between its first zeros.
    """
    times = []
    for column in values.T:
        known = column[~np.isnan(column)][:ENOUGH]
        if known.any():
            known = known / np.abs(known).max()
            rho = cross_covariance(known, known, 2 * len(known))
            rho[len(known)] = 0.0
            times.append(2 * rho[: np.argmax(rho <= 0)].sum() / rho[0] - 1)
    return max(float(np.mean(times)), 1.0) if times else 1.0
