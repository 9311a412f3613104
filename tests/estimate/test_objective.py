from dataclasses import replace

import numpy as np
import pytest

from saddlewalk.dynamics.network.network import Network
from saddlewalk.dynamics.network.parameterization import state_space
from saddlewalk.dynamics.network.shape import Shape
from saddlewalk.dynamics.samples import Samples
from saddlewalk.estimate.training import Rules, network_objective
from saddlewalk.optimize.problem.curvature import Arrow


def case(records=2):
    rng = np.random.default_rng(0)
    structure = state_space(Shape(3, 1, 2, 4), step=0.5)
    us, ys = rng.normal(size=(records, 25, 1)), rng.normal(size=(records, 25, 2))
    ys[:, 5] = np.nan
    decay = np.full(structure.size, 1e-2)
    objective = network_objective(structure, Samples.of(us, ys), decay, 1e-3, Rules(bool))
    objective.loss.rotating = 3
    weights = 0.2 * rng.normal(size=structure.shape.matrix)
    return objective, objective.loss.join(
        Network(structure.shape, weights), rng.normal(size=(records, 3))
    )


@pytest.mark.parametrize("records", [2, 40])
def test_the_quadratic_model_leaves_a_cubic_remainder(records):
    objective, x = case(records)
    here, d = objective.expand(x, exact=True), np.random.default_rng(1).normal(size=len(x))
    assert isinstance(here.curvature, Arrow) == (records == 40)

    def remainder(t):
        model = here.value + t * here.gradient @ d + t**2 / 2 * d @ here.curvature.times(d)
        return abs(objective.value(x + t * d) - model)

    assert remainder(1e-3) / remainder(5e-4) == pytest.approx(8, rel=0.05)


def test_geodesic_acceleration_uses_the_residuals_second_derivative():
    objective, x = case()
    d, known = 1e-3 * np.random.default_rng(1).normal(size=len(x)), ~objective.loss.samples.missing

    def outputs(v):
        return objective.loss.simulate(v)[known]

    jacobian = np.array([outputs(x + e) - outputs(x - e) for e in 1e-6 * np.eye(len(x))]) / 2e-6
    truth = jacobian @ (outputs(x + d) - 2 * outputs(x) + outputs(x - d)) / known.sum()
    bend = objective.expand(x, exact=False).residual_curvature(d)
    np.testing.assert_allclose(bend, truth, atol=1e-2 * np.abs(truth).max())


def test_rotations_are_zero_modes():
    objective, x = case()
    modes = objective.symmetries(x)
    assert np.linalg.matrix_rank(modes) == 3
    np.testing.assert_allclose(objective.gradient(x) @ modes, 0, atol=1e-13)


def test_flipped_permuted_and_rotated_copies_are_the_same():
    objective, x = case()
    network, x0 = objective.loss.split(x)
    s, turn = network.shape, np.linalg.qr(np.random.default_rng(0).normal(size=(3, 3)))[0]
    weights = network.in_coordinates(turn, np.zeros(3)).weights
    mix = np.eye(4)[[2, 0, 3, 1]] * [1, -1, -1, 1]
    weights[s.a], weights[:, s.h] = mix @ weights[s.a], weights[:, s.h] @ mix.T
    copy = objective.loss.join(replace(network, weights=weights), x0 @ turn)
    assert np.abs(copy - x).max() > 0.1
    assert objective.value(copy) == pytest.approx(objective.value(x), rel=1e-12)
    assert objective.same(x, copy)
    assert not objective.same(x, x + 0.02)
