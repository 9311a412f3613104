"""Many outputs: fitted in parts, and joined into one model."""

from dataclasses import replace

import numpy as np
import plants
import pytest
from models import random_inputs, random_model

import saddlewalk as sw
from saddlewalk.data.dataset import as_dataset
from saddlewalk.identify import parts
from saddlewalk.identify.joining import joined

POLES = np.array([0.5, 0.6, 0.7, 0.8, 0.85, 0.9])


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
    assert "fitted in 6 parts" in model.summary()
    assert shares[-1] > 5 / 6
    assert np.diff(shares).min() > -1e-9
    model.save(tmp_path / "model.json")
    u, y = log(300, 1)
    errors = [score.rmse for score in sw.load(tmp_path / "model.json").score(u, y)] / y.std(axis=0)
    assert errors.max() < 0.03
    assert (np.array(model.training.held_out.model) < 0.03 * y.std(axis=0)).all()


def test_parts_keep_a_delay_that_one_output_shows_and_a_sensor_added_late(monkeypatch):
    monkeypatch.setattr("saddlewalk.identify.parts.REACH", 0)
    u, y = log(600, 0)
    y = np.column_stack([np.r_[np.zeros(15), y[:-15, 0]], y[:, 1:4]])
    y[:500, 3] = np.nan
    model = sw.fit(u[:, :4], y, hidden=0)
    assert model.delays == (15, 0, 0, 0)
    assert min(score.fit for score in model.score(u[:, :4], y)) > 70


def test_a_joined_model_does_what_its_parts_do():
    u, y = log(150, 0)
    pieces = [part.records[0] for part in parts.divided(as_dataset(u, y[:, :2]))]
    models = [
        sw.fit(piece.u, piece.y, states=states, hidden=2, delays=0).best
        for piece, states in zip(pieces, (1, 2), strict=True)
    ]
    assert max(model.training.held_out.model[0] for model in models) < y[:, 1].std()
    whole = joined(models)
    for use in (
        lambda model, y: model.simulate(u, y[:30]),
        lambda model, y: model.predict(u, y, horizon=3),
        lambda model, y: model.linear.simulate(u, y[:30]),
        lambda model, y: model.band(u, y[:30])[1],
    ):
        apart = np.hstack([use(model, y[:, i]) for i, model in enumerate(models)])
        np.testing.assert_allclose(use(whole, y[:, :2]), apart, atol=2e-3)


def test_an_integrating_part_leaves_the_others_as_they_are():
    stable, summing = random_model(members=3), random_model(members=3, outputs=("level",), seed=1)
    for member in summing.members:  # The last state becomes an integrator, and the output.
        s, weights = member.network.shape, member.network.weights
        weights[:, 1] = weights[s.y] = 0
        weights[1, 1] = weights[s.y.start, 1] = 1
    held_out = replace(summing.training.held_out, horizon=50)
    summing = replace(
        summing,
        members=tuple(replace(member, settling=0) for member in summing.members),
        training=replace(summing.training, plant="integrating", held_out=held_out),
        u_scaling=stable.u_scaling,
    )
    whole, u = joined([stable, summing]), random_inputs(stable, 100)
    np.testing.assert_allclose(whole.band(u)[1][:, :1], stable.band(u)[1])
    assert whole.simulate(u)[0, 1] == pytest.approx(summing.simulate(u)[0, 0])
    for ours, alone in [(whole, stable), (whole.best, stable.best)]:
        gain = ours.linearize(u[0]).gain
        assert gain[0, 0] == pytest.approx(alone.linearize(u[0]).gain[0, 0], rel=0.05)
        assert np.isinf(gain[1, 0])
    assert "integrates in 'level'" in whole.summary()
    assert "fades to 5% in 10 samples" in whole.summary()


@pytest.mark.parametrize("outputs", [2, 16, 17, 256])
def test_the_parts_cover_each_output_once(outputs):
    y = np.random.default_rng(0).normal(size=(300, outputs))
    pieces = parts.divided(as_dataset(np.zeros(300), y))
    np.testing.assert_array_equal(np.hstack([piece.records[0].y for piece in pieces]), y)
