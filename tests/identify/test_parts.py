"""Many outputs: fitted in parts, and joined into one model."""

import numpy as np
import plants
import pytest

import saddlewalk as sw
from saddlewalk.identify import parts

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
    model.save(tmp_path / "model.json")
    u, y = log(300, 1)
    errors = [score.rmse for score in sw.load(tmp_path / "model.json").score(u, y)] / y.std(axis=0)
    assert errors.max() < 0.03
    assert (np.array(model.training.held_out.model) < 0.03 * y.std(axis=0)).all()


def test_a_joined_model_does_what_its_parts_do():
    u, y = log(150, 0)
    dataset = sw.fit(u, y[:, :2], states=1, hidden=0).dataset(u, y[:, :2])
    pieces = [parts.with_outputs(dataset, part).records[0] for part in parts.slices(2)]
    models = [
        sw.fit(piece.u, piece.y, states=states, hidden=2, delays=0).best
        for piece, states in zip(pieces, (1, 2), strict=True)
    ]
    assert max(model.training.held_out.model[0] for model in models) < y[:, 1].std()
    whole = parts.joined(models)
    for use in (
        lambda model, y: model.simulate(u, y[:30]),
        lambda model, y: model.predict(u, y, horizon=3),
        lambda model, y: model.linear.simulate(u, y[:30]),
        lambda model, y: model.band(u, y[:30])[1],
    ):
        apart = np.hstack([use(model, y[:, i]) for i, model in enumerate(models)])
        np.testing.assert_allclose(use(whole, y[:, :2]), apart, atol=2e-3)


@pytest.mark.parametrize("outputs", [2, 16, 17, 256])
def test_the_parts_cover_each_output_once(outputs):
    covered = [i for part in parts.slices(outputs) for i in range(outputs)[part]]
    assert covered == list(range(outputs))
