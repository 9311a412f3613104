"""The subspace start and the evidence update, against what is known in closed form."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize
from scipy.signal import lfilter

from saddlewalk.dynamics.network.network import Network
from saddlewalk.dynamics.samples import Samples
from saddlewalk.estimate.structure import ModelStructure
from saddlewalk.estimate.subspace import subspace
from saddlewalk.estimate.training import Fit, Rules, train
from saddlewalk.optimize.local.descent import DescentOptions
from saddlewalk.statistics import correlation_time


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


def test_the_decays_are_those_that_maximise_the_evidence_of_a_linear_regression():
    rng, count = np.random.default_rng(0), 100
    u = rng.normal(size=(count, 2))
    x = np.c_[u, np.ones(count)]
    y = x @ [1.0, 0.2, -0.5] + 0.3 * rng.normal(size=count)

    def surprisal(logs):  # y ~ N(0, noise I + X diag(variances) X^T)
        covariance = np.exp(logs[0]) * np.eye(count) + x * np.exp(logs[1:]) @ x.T
        return np.linalg.slogdet(covariance)[1] + y @ np.linalg.solve(covariance, y)

    noise, *variances = np.exp(minimize(surprisal, np.zeros(4), method="L-BFGS-B").x)
    structure, none, one = ModelStructure(0, 0, 1, True, (0, 0)), np.zeros(0), np.ones(1)
    network = Network(structure.shape, np.zeros((1, 3)))
    fit = Fit(structure, network, np.zeros((1, 0)), none, np.ones(structure.group_count), one, one)
    fit = train(
        replace(fit, decay=fit.decay / 100),
        Samples.of([u], [y[:, None]]),
        Rules(bool),
        8,
        DescentOptions(),
    )
    decays = fit.decay[structure.decay_groups()[0]]
    independent = count / correlation_time((x @ fit.network.weights[0] - y)[:, None])
    assert decays == pytest.approx(noise / independent / np.array(variances), rel=0.04)
    assert decays / decays[0] == pytest.approx(variances[0] / np.array(variances), rel=0.01)
