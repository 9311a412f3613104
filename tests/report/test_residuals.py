import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter, welch

from saddlewalk.report.residuals import correlations, spectrum


def coloured(rng, pole, samples=2000):
    return lfilter([1], [1, -pole], rng.normal(size=(samples, 1)), axis=0)


@given(st.lists(st.integers(1, 60), min_size=1, max_size=4), st.integers(0, 100))
def test_correlations_are_sums_within_records(lengths, seed):
    rng, edges = np.random.default_rng(seed), np.cumsum([0, 30, *lengths])
    e, u = rng.normal(size=(2, edges[-1]))
    e[rng.random(len(e)) < 0.2] = np.nan
    spans = list(map(slice, edges[:-1], edges[1:]))
    (found,) = correlations(e[:, None], u[:, None], spans)
    a, b = np.nan_to_num((e - np.nanmean(e)) / np.nanstd(e)), (u - u.mean()) / u.std()

    def direct(other, lag):
        pairs = [(t, s) for s in spans for t in range(s.start, s.stop)]
        total = sum(a[t] * other[t - lag] for t, s in pairs if s.start <= t - lag < s.stop)
        return total / np.isfinite(e).sum()

    assert found.cross == pytest.approx([direct(b, lag) for lag in found.lags], abs=1e-5)
    assert found.own == pytest.approx([direct(a, k) for k in range(len(found.own))], abs=1e-5)


@pytest.mark.parametrize("pole", [0, 0.9, 0.98])
def test_the_bound_is_as_wide_as_the_scatter_of_unrelated_coloured_signals(pole):
    rng = np.random.default_rng(0)
    found = [
        correlations(coloured(rng, pole), coloured(rng, pole), [slice(0, 2000)])[0]
        for _ in range(200)
    ]
    assert np.mean([np.abs(c.cross).max() > c.cross_bound for c in found]) < 0.09
    scatter = np.std([c.cross[50] for c in found])
    assert np.mean([c.cross_bound for c in found]) == pytest.approx(3.48 * scatter, rel=0.15)


def test_white_errors_stay_inside_their_bound_and_lasting_ones_do_not():
    rng = np.random.default_rng(0)

    def crosses(pole):
        (found,) = correlations(coloured(rng, pole), coloured(rng, 0), [slice(0, 2000)])
        return (np.abs(found.own) > found.own_bound)[1:].any()

    assert np.mean([crosses(0) for _ in range(200)]) < 0.09
    assert crosses(0.3)


def test_finds_the_input_and_the_lag():
    rng = np.random.default_rng(0)
    u = rng.normal(size=(3000, 4))
    e = 0.3 * np.roll(u[:, [2]], 7) + rng.normal(size=(3000, 1))
    (found,) = correlations(e, u, [slice(0, 3000)])
    assert (found.input, found.lags[np.argmax(found.cross)]) == (2, 7)
    assert found.peak > found.cross_bound


def test_the_spectrum_is_welchs():
    signal = coloured(np.random.default_rng(0), 0.8, 4096)[:, 0]
    frequency, power = welch(signal, nperseg=512)
    found = spectrum(signal, signal, [slice(0, 4096)])
    np.testing.assert_allclose(found, (frequency[1:-1], power[1:-1]))


def test_the_spectrum_ends_where_sparse_measurements_can_tell_no_more():
    signal = np.where(np.arange(4000) % 10, np.nan, np.sin(2 * np.pi * 0.02 * np.arange(4000)))
    frequency, power = spectrum(signal, signal, [slice(0, 4000)])
    assert frequency[np.argmax(power)] == pytest.approx(0.02, abs=0.002)
    assert 0.047 < frequency[-1] < 0.05


def test_jumps_between_records_stay_out_of_the_spectrum():
    signal = np.random.default_rng(0).normal(size=4000)
    spans = [slice(start, start + 100) for start in range(0, 4000, 100)]
    shifted = signal + 1000 * (np.arange(4000) // 100 % 2)
    np.testing.assert_allclose(spectrum(shifted, signal, spans), spectrum(signal, signal, spans))
