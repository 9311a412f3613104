"""What is left in the errors: their correlations and their spectrum.

Signals are (time, channels) with the records end to end, and NaN where nothing is known.
"""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from scipy import fft

from saddlewalk.arrays import Array, Indices
from saddlewalk.statistics import cross_covariance

MOST_LAGS = 50
FALSE_ALARMS = 0.05  # the chance that unrelated signals cross their bound at any lag or input
LONGEST_SEGMENT = 4096


@dataclass(frozen=True)
class Correlation:
    """One output's error against itself, and against the input that it is most related to."""

    lags: Indices  # -L..L; at a positive lag the input comes first
    own: Array  # at lags 0..L
    own_bound: Array
    input: int
    cross: Array
    cross_bound: float

    @property
    def peak(self) -> float:
        """The strongest correlation with past inputs. Feedback alone relates it to later ones."""
        return float(np.abs(self.cross[self.lags >= 0]).max())


def correlations(errors: Array, u: Array, spans: list[slice]) -> list[Correlation]:
    """Per output. No product spans two records.

    The bounds are Bartlett's, which allow for coloured signals: between unrelated e and u,
    var r_eu = sum_k r_ee(k) r_uu(k) / n, and past a memory of k - 1 samples,
    var r_ee(k) = (1 + 2 sum_{0<j<k} r_ee(j)^2) / n.
    """
    lengths = [span.stop - span.start for span in spans]
    most = int(np.clip(max(lengths) // 4, 1, MOST_LAGS))
    lags = np.arange(-most, most + 1)
    places = np.arange(len(u)) + most * np.repeat(np.arange(len(spans)), lengths)
    size = fft.next_fast_len(int(places[-1]) + most + 2, real=True)

    def spaced(signal: Array) -> Array:
        apart = np.zeros(size, dtype=np.float32)
        apart[places] = _standardised(signal)
        return apart

    inputs, found = np.array([spaced(signal) for signal in u.T]), []
    sigmas = NormalDist().inv_cdf(1 - FALSE_ALARMS / 2 / (len(lags) * len(inputs)))
    own_sigmas = NormalDist().inv_cdf(1 - FALSE_ALARMS / 2 / most)
    for error in errors.T:
        n, error = max(np.isfinite(error).sum(), 1), spaced(error)
        own = cross_covariance(error, error, size)[: most + 1] / n
        own_bound = own_sigmas * np.sqrt(np.maximum(2 * np.cumsum(own**2) - 2 * own**2 - 1, 1) / n)
        candidates = []
        for i, cross in enumerate(cross_covariance(error[:, None], inputs.T, size).T / n):
            # By Parseval, Bartlett's sum is that of the squared correlations at all lags.
            bound = sigmas * float(np.sqrt(np.sum(cross**2, dtype=float) / len(u)))
            near = np.clip(cross[lags], -1, 1)  # The input may be wilder where y is measured.
            candidates.append(Correlation(lags, own, own_bound, i, near, bound))
        found.append(max(candidates, key=lambda c: c.peak / (c.cross_bound or 1.0)))
    return found


def _standardised(signal: Array) -> Array:
    """With zero mean and unit variance, and zero where it is not known."""
    known, result = np.isfinite(signal), np.zeros(len(signal))
    values = signal[known]
    if len(values) and np.ptp(values) > 0:
        values = (values - values.mean()) / np.ptp(values)
        result[known] = values / values.std()
    return result


def spectrum(signal: Array, measured: Array, spans: list[slice]) -> tuple[Array, Array]:
    """Welch's one-sided power density of one signal, and its frequencies in cycles a sample.

    Only the rows where `measured` is known are used, with straight lines between them. A segment
    lies within one record. Both results are empty if no record is long enough.
    """
    known = ~np.isnan(measured)
    stretches = [s.start + rows[[0, -1]] for s in spans if len(rows := np.flatnonzero(known[s]))]
    lengths = np.sort([last + 1 - first for first, last in stretches])
    # Half of the samples lie in stretches that are at least this long.
    typical = lengths[np.searchsorted(np.cumsum(lengths), lengths.sum() / 2)]
    size = int(min(typical, max(lengths.sum() // 8, 16), LONGEST_SEGMENT))
    if size < 4:
        return np.empty(0), np.empty(0)
    filled = np.interp(np.arange(len(signal)), np.flatnonzero(known), signal[known])
    starts = np.concatenate([np.arange(a, b + 2 - size, size // 2) for a, b in stretches])
    segments = np.lib.stride_tricks.sliding_window_view(filled, size)[starts]
    window = np.hanning(size + 1)[:-1]
    lines = fft.rfft((segments - segments.mean(axis=1, keepdims=True)) * window)
    power = 2 * np.mean(np.abs(lines) ** 2, axis=0) / np.sum(window**2)
    frequency, nyquist = fft.rfftfreq(size), 0.5 / np.median(np.diff(np.flatnonzero(known)))
    inner = (frequency > 0) & (frequency < nyquist)  # of the measurements, which may be sparse
    return frequency[inner], power[inner]
