"""The subspace start and the evidence update, against what is known in closed form."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize
from scipy.signal import lfilter

from saddlewalk.dynamics.network.network import Network
from saddlewalk.dynamics.samples import Samples
from saddlewalk.estimate import likelihood
from saddlewalk.estimate.structure import ModelStructure
from saddlewalk.estimate.subspace import arx_subspace, subspace
from saddlewalk.estimate.training import Fit, Rules, train
from saddlewalk.optimize.local.descent import DescentOptions


@given(st.floats(0.3, 0.95), st.floats(0.2, 2.5), st.floats(-0.9, 0.9), st.integers(0, 99))
def test_the_subspace_model_of_a_clean_record_has_the_true_impulse_response(
    radius, angle, pole, seed
):
    rng = np.random.default_rng(seed)
    plant = [0.5, 1, 0.3, -0.2], np.poly([*radius * np.exp([1j * angle, -1j * angle]), pole]).real
    u = rng.normal(size=(500, 1))
    network = subspace(Samples.of([u], [lfilter(*plant, u, axis=0)]), horizon=8).network(3)
    impulse = np.eye(30, 1)
    found, still = (network.trajectory(np.zeros(3), v)[1] for v in (impulse, 0 * impulse))
    assert found - still == pytest.approx(lfilter(*plant, impulse, axis=0), abs=1e-5)


def test_the_decays_are_those_that_maximise_the_evidence_of_a_linear_regression(monkeypatch):
    rng, count = np.random.default_rng(0), 100
    u = rng.normal(size=(count, 2))
    x = np.c_[u, np.ones(count)]
    y = x @ [1.0, 0.2, -0.5] + 0.3 * rng.normal(size=count)

    def surprisal(logs):  # y ~ N(0, noise I + X diag(variances) X^T)
        covariance = np.exp(logs[0]) * np.eye(count) + x * np.exp(logs[1:]) @ x.T
        return np.linalg.slogdet(covariance)[1] + y @ np.linalg.solve(covariance, y)

    noise, *variances = np.exp(minimize(surprisal, np.zeros(4), method="L-BFGS-B").x)
    monkeypatch.setattr(likelihood, "TEMPERING", 1.0)
    monkeypatch.setattr(likelihood, "FEWEST_INDEPENDENT", count)  # The noise is known to be white.
    structure = ModelStructure(0, 0, (0,), True, (0, 0))
    network = Network(structure.shape, np.zeros((1, 3)))
    fit = Fit(structure, network, np.zeros((1, 0)), np.zeros(0), np.ones(structure.group_count))
    fit = train(fit, Samples.of([u], [y[:, None]]), Rules(bool), 8, DescentOptions())
    decays = fit.likelihood.variance * fit.precision[structure.prior_groups()[0]]
    assert decays == pytest.approx(noise / np.array(variances), rel=0.01)


def test_the_predictor_of_an_unstable_plant_under_feedback_has_its_pole():
    rng, u, y, x = np.random.default_rng(0), np.zeros((2000, 1)), np.zeros((2000, 1)), 0.0
    for k in range(2000):
        y[k] = x + 0.1 * rng.normal()
        u[k] = rng.normal() - 0.6 * y[k]
        x = 1.2 * x + u[k, 0]
    predictor = arx_subspace(Samples.of([u], [y]), 20).predictor(1, feedthrough=False)
    plant = ModelStructure(1, 0, (0,), False, (0,), noise="innovation").simulator(predictor)
    assert plant.weights[0, 0] == pytest.approx(1.2, abs=0.01)
    assert predictor.weights[0, 0] == pytest.approx(1 / 1.2, abs=0.03)  # as Kalman's mirrors it
