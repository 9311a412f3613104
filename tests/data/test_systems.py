import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.integrate import solve_ivp

import saddlewalk as sw

systems = sw.systems


@pytest.mark.parametrize("printed", [False, True])
def test_narma_obeys_its_equation(printed):
    u, y = systems.narma(seed=3, printed=printed)
    for k in range(9, 149):
        memory = y[k - 9 : k if printed else k + 1].sum()
        assert y[k + 1] == pytest.approx(
            0.3 * y[k] + 0.05 * y[k] * memory + 1.5 * u[k - 9] * u[k] + 0.1
        )
    assert (u.min() < 0) == printed


def test_narma_never_returns_a_diverged_run():
    assert max(np.abs(systems.narma(seed=s, printed=True)[1]).max() for s in range(300)) < 10


@pytest.mark.parametrize(("printed", "offset"), [(False, 2.5), (True, 0.25)])
def test_second_order_obeys_its_equation(printed, offset):
    rows, target = systems.second_order_regressors(*systems.second_order(printed=printed))
    u, _, now, before = rows.T
    assert_allclose(target, now * before * (now + offset) / (1 + now**2 + before**2) + u)


def test_regressors_hold_the_papers_lags():
    u, y = np.arange(30.0), 100 + np.arange(30.0)
    rows, target = systems.narma_regressors(u, y)
    assert_array_equal([*rows[0], target[0]], [*range(9, -1, -1), *range(109, 104, -1), 110])
    rows, target = systems.bouc_wen_regressors(u, y)
    assert_array_equal([*rows[0], target[0]], [*range(5, -1, -1), *range(104, 99, -1), 105])


def test_multisine_is_flat_in_its_band():
    u = systems.multisine(750, seed=1)
    size = np.abs(np.fft.rfft(u))
    assert u.std() == pytest.approx(50)
    assert_allclose(size / size.max(), [5 <= hertz <= 150 for hertz in range(376)], atol=1e-12)
    assert not np.allclose(u, systems.multisine(750, seed=2))


@pytest.mark.parametrize("printed", [False, True])
def test_bouc_wen_matches_an_adaptive_integrator(printed):
    def force(t):
        return 150 * np.sin(2 * np.pi * 30 * t) * np.sin(np.pi * t / 0.2) ** 2

    def slope(t, state):
        y, v, z = state
        dz = 5e4 * v - 1e3 * (0.8 * abs(v) * z - 1.1 * v * abs(z))
        if printed:
            dz = 5e4 * abs(v) - 1e3 * (0.8 * abs(v) - 1.1 * v * abs(z))
        return v, (force(t) - 5e4 * y - 10 * v - z) / 2, dz

    time = np.arange(150) / 750
    truth = solve_ivp(slope, (0, 0.2), [0, 0, 0], t_eval=time, rtol=1e-8, atol=1e-11).y[0]
    found = systems.bouc_wen_response(force(time), printed=printed)
    assert_allclose(found, truth, atol=1e-3 * truth.std())


def test_bouc_wen_is_in_its_periodic_steady_state():
    u, y = systems.bouc_wen(1024, seed=1)
    assert_allclose(systems.bouc_wen_response(np.tile(u, 6))[-2048:-1024], y, atol=1e-3 * y.std())
