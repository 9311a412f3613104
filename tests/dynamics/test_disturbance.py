"""The whitening filter, against the covariance matrix that it stands for."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter

from saddlewalk.dynamics.disturbance import Disturbance, likeliest
from saddlewalk.dynamics.samples import Samples
from saddlewalk.statistics import TAIL, core_variance


@given(st.floats(0, 0.999), st.floats(0.01, 1), st.integers(0, 99))
def test_residuals_and_drifts_are_those_of_the_gaussian_process(pole, white, seed):
    rng, time = np.random.default_rng(seed), np.arange(40)
    errors = np.where(rng.random((40, 1)) < 0.3, np.nan, rng.normal(size=(40, 1)))
    noise = Disturbance(np.array([pole]), np.array([white]))
    samples, known = (
        replace(Samples.of([errors], [errors]), disturbance=noise),
        ~np.isnan(errors[:, 0]),
    )
    slow = (1 - white) * pole ** np.abs(time - time[:, None])
    covariance = (slow + white * np.eye(40))[np.ix_(known, known)]
    expected = np.linalg.solve(np.linalg.cholesky(covariance), errors[known])
    assert samples.residuals(errors)[known] == pytest.approx(expected, abs=1e-4)
    count = known[:-1].sum()
    last = slow[-1, :-1][known[:-1]] @ np.linalg.solve(
        covariance[:count, :count], errors[known][:count]
    )
    assert samples.drift(errors)[-1] == pytest.approx(last, abs=1e-4)


def test_a_drift_is_found_where_there_is_one():
    white, steps = np.random.default_rng(0).normal(size=(2, 20_000))
    drift = lfilter([(1 - np.exp(-2 / 81)) ** 0.5], [1, -np.exp(-1 / 81)], steps)
    found = likeliest(np.c_[white, 0.25 * white + 0.97 * drift], np.array([0, 20_000]), 0)
    assert found.pole == pytest.approx([0, np.exp(-1 / 81)])
    assert found.white == pytest.approx([1, 0.25**2], rel=0.3)  # the grid's spacing


@given(st.integers(0, 30), st.floats(10, 1e6), st.integers(0, 99))
def test_a_wild_value_counts_in_the_core_variance_as_one_at_the_limit(count, size, seed):
    values = np.random.default_rng(seed).normal(size=(1000, 1))
    values[:count] = size
    variance = core_variance(values)
    assert variance == pytest.approx(np.minimum(values**2, TAIL**2 * variance).mean(), rel=0.02)
    assert variance < 5
