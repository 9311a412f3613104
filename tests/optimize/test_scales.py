"""Variables far from order one, with no box to say so."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import LinearConstraint

import saddlewalk as sw

QUICK = {"patience": 5}
TIME = np.linspace(0, 5e-6, 30)


def discharge(x):
    """The misfit of a capacitor of x[0] farads through 1 kilohm, from x[1] volts or from 3."""
    volts = x[1] if len(x) > 1 else 3
    return np.sum((volts * np.exp(-TIME / (1e3 * x[0])) - 3 * np.exp(-TIME / 1e-6)) ** 2)


@pytest.mark.parametrize(
    ("x0", "bounds"),
    [
        ([1.2e-9], [(1e-12, None)]),
        ([1e-6], [(1e-12, None)]),
        ([1], [(1e-12, None)]),
        ([1.2e-9], [(1e-12, 1)]),
        (None, [(1e-12, 1e-3)]),
        ([1.2e-9, 1], [(1e-12, None), (None, None)]),
        ([1.2e-9, 1], [(1e-12, 1e-3), (0, 10)]),
    ],
)
def test_a_nanofarad_is_fitted(x0, bounds):
    result = sw.minimize(discharge, x0, bounds=bounds, options=QUICK)
    assert result.x / [1e-9, 3][: len(bounds)] == pytest.approx(1, rel=1e-5)
    assert result.success and result.minima[0].verified and result.minima[0].isolated


@pytest.mark.parametrize("unit", [1e-20, 1e-9, 1, 1e9])
@pytest.mark.parametrize("x0", [(0, 0), (1e-9, 1e-9), (0.7, 1.4)])
def test_the_landscape_is_the_same_in_any_unit(unit, x0):
    result = sw.minimize(
        lambda x: (((x / unit) ** 2 - 1) ** 2).sum(), unit * np.array(x0), options=QUICK
    )
    assert (len(result.minima), len(result.saddles)) == (4, 4)
    np.testing.assert_allclose([abs(m.x / unit) for m in result.minima], 1, atol=1e-5)


@given(
    st.floats(-15, 12), st.sampled_from([0, 1, 1 + 1e-9, 1.2, -30]), st.sampled_from([1, 9, 400])
)
def test_no_result_is_worse_than_a_feasible_start(exponent, start, maxfev):
    def fun(x):
        return float(np.log1p((x[0] / 10**exponent - 1) ** 2))

    x0 = [start * 10**exponent]
    result = sw.minimize(fun, x0, maxfev=maxfev)
    assert result.fun == fun(result.x) <= fun(x0) and result.nfev <= maxfev
    assert all(m.fun < 1e-8 for m in result.minima if m.verified)


def test_scales_are_sought_at_feasible_points_and_past_an_overflow():
    def fun(x):
        assert x[0] + x[1] < 1.001e-9
        return math.exp(1e9 * x[0]) - 2e9 * x[0] + (1e9 * x[1] + 1) ** 2

    result = sw.minimize(fun, [0, 0], constraints=LinearConstraint([1, 1], ub=1e-9), options=QUICK)
    assert 1e9 * result.x == pytest.approx([math.log(2), -1], rel=1e-5)
    result = sw.minimize(lambda x: math.exp(1e9 * x[0]) - 2e9 * x[0], [1e-9], options=QUICK)
    assert 1e9 * result.x == pytest.approx([math.log(2)], rel=1e-5)
