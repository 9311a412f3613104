import json
from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from models import random_model
from scipy.signal import lfilter

import saddlewalk as sw
from saddlewalk.dynamics.jax.loss import JaxLoss
from saddlewalk.dynamics.samples import Samples
from saddlewalk.estimate.covariance import precision
from saddlewalk.identify import own

traces = []


def step(x, u, p):
    traces.append(x.dtype)
    return p["a"] * x[0] + p["gain"] * p["twin"] * u[0], p["b"] * x[1] + x[0]


# The poles can swap, and the two gains act only as a product.
LAGS = sw.Dynamics(
    step,
    lambda x, u, p: x[1] + p["offset"],
    {"a": 0.4, "b": 0.6, "gain": 1.0, "twin": 1.0, "offset": 5.0},
    state=2,
    bounds={"a": (0, 0.99), "b": (0, 0.99), "gain": (0.1, 10), "offset": (5, 5)},
)


def experiment(samples, seed, noise=0.05):
    """A record that does not start from rest."""
    rng = np.random.default_rng(seed)
    u = rng.normal(size=samples + 30)
    y = 5 + lfilter([0, 0, 2], np.poly([0.3, 0.9]), u) + noise * rng.normal(size=len(u))
    return u[30:], y[30:]


@pytest.fixture(scope="module")
def data():
    us, ys = map(list, zip(experiment(150, 0), experiment(90, 1), strict=True))
    ys[0][::3] = np.nan
    return us, ys


@pytest.fixture(scope="module")
def model(data):
    return sw.fit(*data, dt=0.5, dynamics=LAGS, workers=2)


def test_finds_the_poles_their_swap_and_the_inseparable_gains(model):
    p, (rival,) = model.parameters, model.rivals
    assert sorted([p["a"], p["b"]]) == pytest.approx([0.3, 0.9], abs=0.005)
    assert [rival["b"], rival["a"]] == pytest.approx([p["a"], p["b"]], abs=1e-4)
    assert p["gain"] * p["twin"] == pytest.approx(2, rel=0.01)
    assert model.inseparable == (("gain", "twin"),)
    statuses = [estimate.status for estimate in model.estimates.values()]
    assert statuses == ["estimated", "estimated", "inseparable", "fixed", "inseparable"]
    assert "cannot separate gain, twin" in repr(model) and "A rival minimum" in repr(model)


def test_simulates_a_new_record_from_an_estimated_start(model):
    u, y = experiment(80, 2, noise=0)
    assert model.simulate(u, y[:20])[:, 0] == pytest.approx(y, abs=0.1)
    assert model.states(u)[0].tolist() == [0, 0]
    (score,) = model.score(u, y)
    assert score.samples == 60 and score.fit > 99


def test_repeats_in_float64_with_no_more_traces_and_no_global_change(model, data):
    before = len(traces)
    again = sw.fit(*data, dynamics=LAGS, workers=1)
    assert len(again.training.minima) > 10
    assert len(traces) == before and set(traces) == {np.dtype(float)}
    assert again.parameters == model.parameters
    assert not jax.config.jax_enable_x64


def test_a_saved_model_loads_only_with_its_own_dynamics(model, tmp_path):
    path, (u, y) = tmp_path / "own.json", experiment(80, 2)
    model.save(path)
    loaded = sw.load(path, dynamics=LAGS)
    assert np.array_equal(loaded.simulate(u, y[:20]), model.simulate(u, y[:20]))
    assert repr(loaded) == repr(model)
    for dynamics, message in [
        (None, r"load\(path, dynamics="),
        (step, "must be a saddlewalk.Dynamics"),
        (replace(LAGS, parameters=LAGS.parameters | {"c": 1}), "these have 'c'"),
        (replace(LAGS, state=3), "2 values, not 3"),
        (replace(LAGS, output=lambda x, u, p: x[1]), "do not repeat the run"),
    ]:
        with pytest.raises(sw.SaddlewalkError, match=message):
            sw.load(path, dynamics=dynamics)
    content = json.loads(path.read_text())
    content["model"]["members"][0]["system"]["values"] = {"shape": [1], "values": [1.0]}
    path.write_text(json.dumps(content))
    with pytest.raises(sw.ModelFileError, match="damaged"):
        sw.load(path, dynamics=LAGS)
    random_model().save(path)
    with pytest.raises(sw.ModelFileError, match="without dynamics"):
        sw.load(path, dynamics=LAGS)


@pytest.mark.parametrize("option", ["states", "hidden", "delays", "weight_bounds"])
def test_refuses_the_options_of_the_network(data, option):
    with pytest.raises(sw.SaddlewalkError, match=f"{option} applies to the built-in network"):
        sw.fit(*data, dynamics=LAGS, **{option: 0})


def static(output, parameters, **options):
    return sw.Dynamics(lambda x, u, p: x, lambda x, u, p: output(u, p), parameters, 0, **options)


def test_standard_errors_allow_for_coloured_noise():
    """Against the exact covariance of a linear regression under AR(1) noise."""
    rng, n = np.random.default_rng(0), 1000
    u = np.column_stack([lfilter([1], [1, -0.8], rng.normal(size=n)), rng.normal(size=n)])
    solve, lags = np.linalg.pinv(u), np.abs(np.arange(n) - np.arange(n)[:, None])
    true = np.diag(solve @ (0.9**lags / 0.19) @ solve.T) ** 0.5
    line, found = static(jnp.dot, np.zeros(2)), []
    for _ in range(20):
        y = lfilter([1], [1, -0.9], rng.normal(size=n))
        objective = own.own_objective(JaxLoss(line, Samples.of([u], [y[:, None]]), np.ones(0)))
        found.append(precision(objective, solve @ y).errors)
    assert np.mean(found, axis=0) == pytest.approx(true, rel=0.1)
    assert true[0] > 2 * (solve[0] @ solve[0] / 0.19) ** 0.5  # what white noise would give


@pytest.mark.parametrize("every", [1, 5])
def test_the_standard_error_of_a_mean_seen_by_two_sensors_with_shared_noise(every):
    """The fit leaves no residual at frequency zero, which is all that this estimate depends on."""
    y = np.full((2000, 2), np.nan)
    y[::every] = np.random.default_rng(0).normal(size=(2000 // every, 1))
    level = static(lambda u, p: [p, p], 0.0)
    objective = own.own_objective(JaxLoss(level, Samples.of([np.ones((2000, 1))], [y]), np.ones(0)))
    error = precision(objective, np.array([np.nanmean(y)])).errors
    assert error == pytest.approx((every / 2000) ** 0.5, rel=0.2)


def test_keeps_to_bounds_and_constraints_and_trusts_the_precise_sensor():
    rng = np.random.default_rng(0)
    u = rng.normal(size=(200, 1))
    y = u * [1, 1, 3, 4, 2] + rng.normal(size=(200, 5)) * [1e-4, 1, 0.1, 0.1, 0.1]
    dynamics = static(
        lambda u, p: u * jnp.array([p["a"], p["a"], p["b"], p["c"], p["d"]]),
        dict.fromkeys("abcd", 0.5),
        bounds={"d": (None, 1.5)},
        equalities=lambda p: 4 * p["b"] - 3 * p["c"],
        inequalities=lambda p: 1 - p["b"] ** 2 - p["c"] ** 2,
    )
    model = sw.fit(u, y, dynamics=dynamics, method="multistart")
    assert list(model.parameters.values()) == pytest.approx([1, 0.6, 0.8, 1.5], abs=3e-5)
    assert model.estimates["d"].status == "at a bound"
    assert model.estimates["a"].error == pytest.approx(1e-4 / 200**0.5, rel=0.3)
    assert model.estimates["b"].error < 1e-12


@pytest.mark.parametrize(
    ("dynamics", "message"),
    [
        (static(lambda u, p: p * jnp.nan, 1.0), "diverges or gives NaN"),
        (static(lambda u, p: jnp.sqrt(0 * p), 1.0), "derivatives .* are not finite"),
        (static(jnp.multiply, 1.0, inequalities=lambda p: -1 - p**2), "meet the bounds"),
    ],
)
def test_a_fit_that_cannot_work_says_why(dynamics, message, monkeypatch):
    monkeypatch.setattr(own, "PATIENCE", 1)
    with pytest.raises(sw.SaddlewalkError, match=message):
        sw.fit(*experiment(30, 0), dynamics=dynamics, method="multistart")
