"""Statistics of signals in which NaN marks what was not measured."""

import numpy as np

from saddlewalk.arrays import Array

EXACT = 1e-10  # a mean square below which scaled errors are not worth telling apart
ENOUGH = 2**15  # values, for an autocorrelation
WHITE = 1.5  # an autocorrelation time below which a signal counts as white
TAIL = 5.0  # deviations, beyond which an error is wild; up to 1 in TAIL^2 may be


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


def core_variance(values: Array) -> Array:
    """Per column, the mean square with each value held within `TAIL` of its own roots."""
    with np.errstate(over="ignore", invalid="ignore"):
        squares = values[:: len(values) // (8 * ENOUGH) * 2 + 1] ** 2
        variance, count = mean_square(values), np.sum(~np.isnan(squares), axis=0)
        for _ in range(50):
            if not (beyond := squares > TAIL**2 * variance).any():
                break
            # With the values beyond the limit known, variance = mean(min(square, limit)) is linear.
            inside = np.nansum(np.where(beyond, 0, squares), axis=0)
            before, variance = (
                variance,
                inside / np.maximum(count - TAIL**2 * beyond.sum(axis=0), 1),
            )
            if np.all(~(variance < 0.99 * before)):
                break
    return variance


def trust_in(errors: Array) -> Array | None:
    """Each error's weight in reweighted least squares; None if all are 1.

    The density is Gaussian out to `TAIL` deviations, and falls as a power beyond, like Student's.
    """
    limit = TAIL**2 * (core_variance(errors) + EXACT)
    if not (np.fmax.reduce(np.abs(errors)) ** 2 > limit).any():
        return None
    squares = errors**2
    return np.divide(limit, np.fmax(squares, limit, out=squares), out=squares)


def weighted_median(values: Array, weights: Array) -> Array:
    """Along the first axis."""
    order = np.argsort(values, axis=0)
    totals = np.take_along_axis(np.broadcast_to(weights, values.shape), order, 0).cumsum(axis=0)
    middle = np.sum(totals < totals[-1] / 2, axis=0, keepdims=True)
    return np.take_along_axis(values, np.take_along_axis(order, middle, 0), 0)[0]
