"""Many outputs: raced together and apart, and weighted each by itself."""

import numpy as np
import plants
import pytest
from scipy.signal import lfilter

import saddlewalk as sw
from saddlewalk.identify.diagnosis.diagnosis import parts_of
from saddlewalk.identify.selection.structures import FixedOptions

POLES = np.array([0.5, 0.6, 0.8, 0.9])


def log(samples, seed):
    """Each output is a lag behind its own saturated input, in a unit of its own."""
    u = np.column_stack([plants.steps(samples, 10 * seed + i, hold=4) for i in range(len(POLES))])
    y = np.zeros_like(u)
    for k in range(1, samples):
        y[k] = POLES * y[k - 1] + (1 - POLES) * np.tanh(u[k - 1])
    y += 0.002 * np.random.default_rng(seed).normal(size=y.shape)
    return u, y * 10.0 ** np.arange(len(POLES))


def test_many_outputs_are_fitted_as_well_as_one(tmp_path):
    shares = []
    model = sw.fit(*log(260, 0), progress=lambda _, done: shares.append(done))
    assert np.diff(shares).min() > -1e-9
    model.save(tmp_path / "model.json")
    u, y = log(300, 1)
    errors = [score.rmse for score in sw.load(tmp_path / "model.json").score(u, y)] / y.std(axis=0)
    assert errors.max() < 0.03
    assert (np.array(model.training.held_out.model) < 0.03 * y.std(axis=0)).all()


def test_each_output_has_delays_of_its_own_and_a_sensor_may_be_added_late(little_work):
    u, y = log(600, 0)
    y = np.column_stack([np.r_[np.zeros(15), y[:-15, 0]], y[:, 1:4]])
    y[:, 1] += 10 * lfilter([0, 0.5], [1, -0.6], u[:, 0])
    y[:400, 3] = np.nan
    model = sw.fit(u[:, :4], y, hidden=0)
    assert model.delays == (15, 0, 0, 0)
    assert "'u1' acts on 'y1' after a delay of 15 samples" in model.summary()
    assert min(score.fit for score in model.score(u[:, :4], y)) > 70


def test_an_integrating_output_leaves_the_others_as_they_are():
    u, y = plants.record(300)
    level = np.cumsum(0.1 * plants.respond(u)) + 0.01 * np.random.default_rng(0).normal(size=300)
    model = sw.fit(u, np.c_[y, level])
    gain = model.linearize(0.0).gain
    assert gain[0, 0] == pytest.approx(2.5, rel=0.1) and np.isinf(gain[1, 0])
    assert "integrates in 'y2'" in model.summary()
    low, high = model.band(u)
    growth = (high - low)[-1] / (high - low)[0]
    assert growth[0] < 1.5 < growth[1]


@pytest.mark.parametrize("outputs", [2, 16, 17, 256])
def test_the_parts_cover_each_output_once(outputs):
    together, *apart = parts_of(outputs, FixedOptions())
    assert together == sum(apart, ()) == tuple(range(outputs))
