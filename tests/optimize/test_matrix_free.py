import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from saddlewalk.optimize.local.descent import DescentOptions, descend
from saddlewalk.optimize.local.saddle import Walker
from saddlewalk.optimize.problem.curvature import Dense
from saddlewalk.optimize.problem.matrix_free import MatrixFree
from saddlewalk.optimize.problem.protocol import Expansion, Problem


@given(st.integers(3, 25), st.integers(0, 1000))
def test_agrees_with_the_dense_matrix(order, seed):
    rng = np.random.default_rng(seed)
    half, b = rng.normal(size=(order, order)), rng.normal(size=order)
    normals = np.linalg.qr(rng.normal(size=(order, 1)))[0]
    dense = Dense(half + half.T)
    free = MatrixFree(dense.times, order)
    values, modes = free.lowest_modes(2)
    assert values == pytest.approx(dense.lowest_modes(2)[0])
    assert dense.matrix @ modes == pytest.approx(modes * values, abs=1e-8)
    assert free.solver(-values[0] - 0.01) is None
    shift = 0.5 - values[0]
    assert free.solver(shift)(b) == pytest.approx(dense.solver(shift)(b), abs=1e-6)
    expected = dense.without(normals).lowest_modes(2)[0]
    assert free.without(normals).lowest_modes(2)[0] == pytest.approx(expected)


def test_finds_each_copy_of_a_repeated_eigenvalue():
    diagonal = np.array([3.0, -1, 3, -1, 0, 3])
    assert MatrixFree(diagonal.__mul__, 6).lowest_modes(3)[0] == pytest.approx([-1, -1, 0])


def test_a_guided_solve_shifts_by_its_metric_and_needs_fewer_products():
    diagonal, g = np.geomspace(1e-2, 1e2, 200), np.ones(200)
    plain = MatrixFree(diagonal.__mul__, 200, 200, semidefinite=True)
    preconditioned = plain.preconditioned(diagonal**2 / np.mean(diagonal**2))
    assert preconditioned.solver(0.3)(g) == pytest.approx(
        g / (diagonal + 0.3 * preconditioned.metric), rel=1e-5
    )
    falls = [g @ replace(each, iterations=5).solver(0.0)(g) for each in (plain, preconditioned)]
    assert falls[1] > 2 * falls[0]


def test_a_solve_cut_short_falls_as_far_as_the_descent_expects():
    diagonal, g = np.geomspace(1e-4, 1, 200), np.ones(200)
    d = -MatrixFree(diagonal.__mul__, 200, 5, semidefinite=True).solver(1e-3)(g)
    assert -(g + 0.5 * diagonal * d) @ d == pytest.approx(0.5 * (1e-3 * d - g) @ d)
    assert g @ d < 0


class Wells(Problem):
    """A double well in x[0], to which a spring ties each other variable."""

    def __init__(self, order):
        self.springs = np.linspace(1, 3, order - 1) / order**0.5
        self.ties = np.full(order - 1, 0.3 / order**0.5)

    def value(self, x):
        return (x[0] ** 2 - 1) ** 2 + 0.5 * self.springs @ (x[1:] - self.ties * x[0]) ** 2

    def pull(self, v):
        forces = self.springs * (v[1:] - self.ties * v[0])
        return np.r_[-self.ties @ forces, forces]

    def gradient(self, x):
        return self.pull(x) + np.eye(1, len(x))[0] * 4 * x[0] * (x[0] ** 2 - 1)

    def expand(self, x, exact):
        def product(v):
            return self.pull(v) + np.eye(1, len(x))[0] * (12 * x[0] ** 2 - 4) * v[0]

        return Expansion(self.value(x), self.gradient(x), MatrixFree(product, len(x), 15))


def test_descends_and_walks_to_a_saddle_in_linear_memory():
    order = 5000
    wells, first = Wells(order), np.eye(1, order)[0]
    tracemalloc.start()
    end = descend(wells, 1.5 * first, DescentOptions(step_tolerance=1e-9))
    top = Walker(wells, DescentOptions(), bool).drag(end.x, -first, 0.2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert end.x == pytest.approx(np.r_[1, wells.ties], abs=1e-6)
    assert top.x == pytest.approx(0, abs=1e-5)
    assert top.curvature == pytest.approx(-4, abs=0.01)
    assert peak < 8 * order * 400
