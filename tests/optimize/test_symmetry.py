"""Landscapes with continuous symmetries, and with copies that a fingerprint tells."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from scipy.optimize import minimize_scalar

import saddlewalk as sw

EXAMPLE = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "lennard_jones.py"))
energy, gradient, distances = (EXAMPLE[name] for name in ("energy", "gradient", "distances"))
QUICK = {"patience": 5}


@pytest.mark.parametrize("fingerprint", [distances, None])
def test_six_atoms_have_two_structures_and_true_saddles_between_them(fingerprint):
    x0 = np.random.default_rng(0).uniform(-1, 1, 18)
    result = sw.minimize(energy, x0, jac=gradient, options=QUICK | {"fingerprint": fingerprint})
    octahedron = np.vstack([np.eye(3), -np.eye(3)]).ravel()
    lowest = minimize_scalar(lambda size: energy(size * octahedron), (0.7, 0.9)).fun
    assert result.fun == pytest.approx(lowest) and "dried up" in result.message
    assert [(m.verified, m.isolated) for m in result.minima] == [(True, False)] * 2
    assert len(result.saddles) == 3 and (0, 1) in [saddle.ends for saddle in result.saddles]
    assert np.diff([saddle.fun for saddle in result.saddles]).min() > 1e-3
    for points, index in ((result.minima, 0), (result.saddles, 1)):
        for point in points:
            hessian = [gradient(point.x + h) - gradient(point.x - h) for h in 1e-5 * np.eye(18)]
            curvatures = np.linalg.eigvalsh(np.array(hessian) / 2e-5)
            assert np.abs(gradient(point.x)).max() < 1e-5
            assert ((curvatures < -1e-3).sum(), (np.abs(curvatures) < 1e-3).sum()) == (index, 6)


def test_rings_of_minima_are_joined_by_a_ring_of_saddles():
    result = sw.minimize(
        lambda x: (x @ x - 1) ** 2 * (x @ x - 4) ** 2 / 10 + x @ x / 10,
        bounds=[(-3, 3)] * 2,
        options=QUICK,
    )
    square = np.polynomial.Polynomial([0, 1])
    turns = ((square - 1) ** 2 * (square - 4) ** 2 + square).deriv().roots()
    points = [result.minima[0], *result.saddles, *result.minima[1:]]
    assert [point.x @ point.x for point in points] == pytest.approx(turns, abs=1e-4)
    assert result.saddles[0].ends == (0, 1)


def test_a_symmetry_is_set_aside_on_a_constraint_too():
    result = sw.minimize(
        lambda x: (x[2] ** 2 - 0.25) ** 2 + x[2] / 50,
        bounds=[(-1.2, 1.2)] * 3,
        constraints={"type": "eq", "fun": lambda x: x @ x - 1},
        options=QUICK,
    )
    heights = [point.x[2] for point in (result.minima[0], *result.saddles, *result.minima[1:])]
    assert heights == pytest.approx(np.sort(np.roots([4, 0, -1, 0.02])), abs=1e-4)


@pytest.mark.parametrize("unit", [1e-12, 1, 1e9])
def test_copies_count_once_whatever_the_fingerprints_unit(unit):
    result = sw.minimize(
        lambda x: ((x**2 - 1) ** 2).sum(),
        bounds=[(-2, 2.3)] * 3,
        options=QUICK | {"fingerprint": lambda x: unit * np.sort(x)},
    )
    assert sorted(round(minimum.x.sum()) for minimum in result.minima) == [-3, -1, 1, 3]
    assert sorted(round(saddle.x.sum()) for saddle in result.saddles) == [-2, 0, 2]


@pytest.mark.parametrize("wrong", [3, lambda x: np.nan, lambda x: "a", lambda x: x[x > 0]])
def test_a_bad_fingerprint_is_named(wrong):
    with pytest.raises(sw.SaddlewalkError, match="fingerprint must"):
        sw.minimize(lambda x: -x @ x, bounds=[(-1, 1)] * 2, options={"fingerprint": wrong})
