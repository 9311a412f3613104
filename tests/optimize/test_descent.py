import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import null_space
from scipy.optimize import lsq_linear

from saddlewalk.optimize.local.descent import DescentOptions, Termination, descend
from saddlewalk.optimize.local.feasibility import approach
from saddlewalk.optimize.local.stationary import reduced_hessian
from saddlewalk.optimize.problem.curvature import Arrow, Dense
from saddlewalk.optimize.problem.protocol import Expansion, Problem
from saddlewalk.optimize.problem.region import Region

seeds = st.integers(0, 10_000)


class LeastSquares(Problem):
    def __init__(self, rng, size):
        self.a, self.b = rng.normal(size=(2 * size, size)), 3 * rng.normal(size=2 * size)
        self.region = Region(np.full(size, -0.2), np.full(size, 0.3))

    def value(self, x):
        assert (self.region.clip(x) == x).all()
        return 0.5 * np.sum((self.a @ x - self.b) ** 2)

    def expand(self, x, exact):
        return Expansion(self.value(x), (self.a @ x - self.b) @ self.a, Dense(self.a.T @ self.a))


class Cubic:
    """x^3 - 3x + 3 = 0 has one root, and |h| has a false minimum at x = 1."""

    equal = np.array([True])

    def values(self, x):
        return x**3 - 3 * x + 3

    def jacobian(self, x):
        return np.array([3 * x**2 - 3])


class Ring(Problem):
    """Rotations about the origin change nothing."""

    def expand(self, x, exact):
        excess = x @ x - 1
        return Expansion(excess**2 / 4, excess * x, Dense(excess * np.eye(2) + 2 * np.outer(x, x)))

    def symmetries(self, x):
        return np.array([[-x[1]], [x[0]]])


@given(seeds, st.sampled_from([1, 3, 10, 120]))
def test_descent_within_bounds_solves_bounded_least_squares_in_few_steps(seed, size):
    problem = LeastSquares(np.random.default_rng(seed), size)
    end = descend(problem, np.zeros(size), DescentOptions(tolerance=1e-15))
    truth = lsq_linear(problem.a, problem.b, (-0.2, 0.3), method="bvls", tol=1e-14).x
    np.testing.assert_allclose(end.x, truth, atol=1e-6)
    assert end.termination is Termination.CONVERGED and end.steps <= 12


@given(seeds, st.booleans())
def test_curvature_without_some_directions_is_the_reduced_matrix(seed, shared_only):
    rng = np.random.default_rng(seed)
    shared, own = rng.normal(size=(4, 4)), rng.normal(size=(3, 2, 2))
    arrow = Arrow(shared + shared.T, rng.normal(size=(3, 2, 4)), own + own.transpose(0, 2, 1))
    normals = np.zeros((10, 2))
    normals[: 4 if shared_only else 10] = np.linalg.qr(
        rng.normal(size=(4 if shared_only else 10, 2))
    )[0]
    plane = null_space(normals.T)
    truth = np.linalg.eigvalsh(plane.T @ arrow.dense().matrix @ plane)
    np.testing.assert_allclose(arrow.without(normals).lowest_modes(3)[0], truth[:3], atol=1e-10)


def test_the_flow_to_feasibility_owns_up_when_it_rests_short():
    x, feasible = approach(Region(np.array([0.0]), np.array([3.0]), Cubic()), np.array([2.0]), bool)
    assert not feasible and x == pytest.approx(1, abs=0.02)
    x, feasible = approach(
        Region(np.array([-9.0]), np.array([3.0]), Cubic()), np.array([-7.0]), bool
    )
    assert feasible and x == pytest.approx(np.roots([1, 0, -3, 3]).real.min())


def test_symmetries_are_no_soft_modes():
    local = reduced_hessian(Ring(), np.array([0.6, 0.8]), 2)
    assert local.eigenvalues == pytest.approx([2])
    np.testing.assert_allclose(np.abs(local.modes[:, 0]), [0.6, 0.8])
