"""Under input noise a minimum moves by -H^-1 g, which is at most |g| / mu long."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from scipy.linalg import null_space
from scipy.optimize import root
from scipy.signal import lfilter

from saddlewalk.dynamics.network.parameterization import fully_recurrent, state_space
from saddlewalk.dynamics.network.shape import Shape
from saddlewalk.dynamics.samples import Samples
from saddlewalk.estimate.training import Rules, network_objective
from saddlewalk.optimize.local.descent import DescentOptions, descend
from saddlewalk.optimize.local.stationary import reduced_hessian

U = np.random.default_rng(0).normal(size=(80, 1))
Y = np.tanh(lfilter([1], [1, -1, 0.5], U, axis=0))
# Each structure, and how many of its states can be rotated into each other.
NETWORKS = {
    "state space": (state_space(Shape(2, 1, 1, 1)), 2),
    "equation 13": (fully_recurrent(1, 1, 2), 0),
}
NOISE = 1e-3

each_case = pytest.mark.parametrize(
    ("name", "seed"), [(name, seed) for name in NETWORKS for seed in range(3)]
)


@cache
def minimum(name):
    structure, rotating = NETWORKS[name]
    decay = np.full(structure.size, 1e-3)
    objective = network_objective(structure, Samples.of([U], [Y]), decay, 1e-2, Rules(bool))
    objective.loss.rotating = rotating
    states = structure.shape.states
    start = 0.3 * np.random.default_rng(0).normal(size=structure.size + states)
    start[: structure.size] -= (structure.base / structure.scale)[structure.free]
    with np.errstate(all="ignore"):
        x = descend(objective, start, DescentOptions(exact_steps=50)).x
    return objective, true_minimum(objective, x)


def true_minimum(objective, x):
    """The zero of the gradient next to x, normal to the rotations. It uses no Hessian."""
    plane = null_space(objective.symmetries(x).T)
    along = x - plane @ (x @ plane)
    zero = root(lambda c: objective.gradient(along + plane @ c) @ plane, x @ plane, tol=1e-13)
    found = along + plane @ zero.x
    assert np.abs(objective.gradient(found)).max() < 1e-10
    return found


def disturbed(name, seed, noise):
    """The loss with noisy inputs, and the minimum's true and predicted moves."""
    objective, x = minimum(name)
    u = U + noise * np.random.default_rng(seed).normal(size=U.shape)
    noisy = replace(objective, loss=replace(objective.loss, samples=Samples.of([u], [Y])))
    predicted = -reduced_hessian(objective, x, 1).curvature.solver(0.0)(noisy.gradient(x))
    return noisy, true_minimum(noisy, x) - x, predicted


@each_case
def test_the_predicted_move_is_wrong_only_to_second_order(name, seed):
    errors = []
    for noise in (NOISE, NOISE / 2):
        _, moved, predicted = disturbed(name, seed, noise)
        errors.append(np.linalg.norm(moved - predicted))
        assert errors[-1] < 0.05 * np.linalg.norm(moved)
    assert errors[0] / errors[1] == pytest.approx(4, rel=0.1)


@each_case
def test_the_minimum_survives_within_its_margin(name, seed):
    (objective, x), (noisy, moved, _) = minimum(name), disturbed(name, seed, NOISE)
    mu = reduced_hessian(objective, x, 1).eigenvalues[0]
    assert np.linalg.norm(moved) <= np.linalg.norm(noisy.gradient(x)) / mu
    assert reduced_hessian(noisy, x + moved, 1).eigenvalues[0] == pytest.approx(mu, rel=0.1)


def test_there_is_no_margin_until_rotations_are_removed():
    objective, x = minimum("state space")
    zero, lowest = np.linalg.eigvalsh(objective.expand(x, exact=True).curvature.matrix)[:2]
    assert abs(zero) < 1e-5 * lowest
    assert reduced_hessian(objective, x, 1).eigenvalues[0] == pytest.approx(lowest)
