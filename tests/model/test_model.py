from copy import deepcopy
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from export_cases import integrating
from hypothesis import given
from hypothesis import strategies as st
from models import random_inputs, random_model

import saddlewalk as sw
from saddlewalk.dynamics.network.network import Network
from saddlewalk.dynamics.network.shape import Shape
from saddlewalk.dynamics.stability import settling_time, transitions

models = st.builds(
    random_model,
    states=st.integers(0, 4),
    hidden=st.integers(0, 5),
    inputs=st.just(("a", "b")),
    outputs=st.sampled_from([("y",), ("y", "z")]),
    members=st.integers(1, 3),
    delays=st.sampled_from([(0, 0), (3, 0), (1, 2)]),
    seed=st.integers(0, 99),
)


@given(models)
def test_the_stepper_repeats_the_free_run_and_the_predictions(model):
    u = random_inputs(model, 40)
    y = model.simulate(u)
    stepper = model.stepper(u[0])
    np.testing.assert_allclose([stepper.step(row) for row in u], y, atol=1e-11)

    y += np.random.default_rng(0).normal(size=y.shape)
    y[7] = np.nan
    stepper, predicted = model.stepper(u[0], bias=True), []
    for u_k, y_k in zip(u, y, strict=True):
        predicted.append(deepcopy(stepper).step(u_k))
        stepper.update(y_k, u_k)
        stepper.step(u_k)
    np.testing.assert_allclose(predicted, model.predict(u, y, bias=True), atol=1e-9)


@given(models, st.integers(1, 6))
def test_a_prediction_uses_no_later_output(model, horizon):
    u = random_inputs(model, 30)
    y = model.simulate(u)
    changed = y.copy()
    changed[20:] += 1
    a, b = (model.predict(u, outputs, horizon, bias=True) for outputs in (y, changed))
    np.testing.assert_array_equal(a[: 20 + horizon], b[: 20 + horizon])
    assert np.all(a[20 + horizon] != b[20 + horizon])


def test_on_a_linear_model_the_filter_is_kalmans():
    model = random_model(states=3, hidden=0, outputs=("y", "z"))
    member, rng = model.members[0], np.random.default_rng(1)
    u, y = rng.uniform(-1, 1, (30, 1)), rng.normal(size=(30, 2))
    (a, b), (c, d) = (np.hsplit(rows, [3]) for rows in np.vsplit(member.network.weights, [3]))
    x, p, expected = np.linalg.solve(np.eye(3) - a, b @ [*u[0], 1]), member.prior.covariance, []
    for u_k, y_k in zip(np.c_[u, np.ones(30)], y, strict=True):
        expected.append(c @ x + d @ u_k)
        gain = p @ c.T @ np.linalg.inv(c @ p @ c.T + np.diag(member.noise.measurement))
        x = a @ (x + gain @ (y_k - expected[-1])) + b @ u_k
        p = a @ (p - gain @ c @ p) @ a.T + member.noise.process
    predicted = model.predict(model.u_scaling.to_physical(u), model.y_scaling.to_physical(y))
    np.testing.assert_allclose(model.y_scaling.to_scaled(predicted), expected, atol=1e-7)


@pytest.mark.parametrize("process", [1e-6, 1e-2])
def test_the_bias_state_takes_up_an_offset_however_alert_the_filter(process):
    model = random_model(states=2, hidden=3)
    noise = replace(model.members[0].noise, process=process * np.eye(2))
    model = replace(model, members=(replace(model.members[0], noise=noise),))
    u = model.u_scaling.offset
    stepper = model.stepper(u, bias=True)
    y = stepper.step(u) + 0.5
    for _ in range(100):
        stepper.update(y)
        stepper.step(u)
    assert [stepper.step(u) for _ in range(50)][-1] == pytest.approx(y, abs=0.01)


@pytest.mark.parametrize("delay", [0, 6])
def test_the_start_state_is_found_mid_transient(delay):
    model = random_model(states=3, hidden=5, delays=(delay,))
    u = random_inputs(model, 200)
    y = model.simulate(u)
    estimated = model.simulate(u[100:], y_start=y[100:120])[delay:]
    at_rest = model.simulate(u[100:])[delay:]
    assert (
        np.abs(estimated - y[100 + delay :]).max() < 0.05 * np.abs(at_rest - y[100 + delay :]).max()
    )


def test_outputs_after_the_warm_up_only_enter_the_score():
    model = random_model()
    u = random_inputs(model, 100)
    y = model.simulate(u)
    y[20:] += 3.0
    [score] = model.score(u, y, warmup=20)
    assert (score.samples, score.unit) == (80, "mm")
    assert score.rmse == pytest.approx(3.0, rel=1e-4)
    assert score.fit == pytest.approx(100 * (1 - 3 / y[20:].std()), rel=1e-3)


@given(models)
def test_the_linearisation_follows_small_signals(model):
    u0 = model.u_scaling.offset + 0.3
    order = model.network.shape.states if len(model.members) > 1 else None
    linear = model.linearize(u0, order=order)
    du = 1e-5 * np.random.default_rng(0).normal(size=(30, 2))
    du[0] = 0
    x, expected = np.zeros(len(linear.A)), []
    for row in du:
        expected.append(linear.y + linear.C @ x + linear.D @ row)
        x = linear.A @ x + linear.B @ row
    np.testing.assert_allclose(model.simulate(u0 + du), expected, rtol=0, atol=1e-8)


def test_an_ensemble_of_copies_reduces_to_one_of_them():
    single = random_model(states=2)
    reduced = replace(
        single, members=(replace(single.members[0], weight=np.full(1, 0.2)),) * 5
    ).linearize()
    frequencies = np.linspace(0, 5, 20)
    assert len(reduced.A) == 2
    np.testing.assert_allclose(
        reduced.response(frequencies), single.linearize().response(frequencies)
    )


def test_the_band_of_an_integrating_plant_widens_with_its_drift():
    model = integrating().best
    held_out = replace(model.training.held_out, horizon=50)
    model = replace(model, training=replace(model.training, plant="integrating", held_out=held_out))
    low, high = model.band(random_inputs(model, 101))
    assert (high - low)[100] == pytest.approx(3 * (high - low)[0])


def test_the_state_limit_stops_a_runaway():
    model = random_model(states=1, hidden=1)
    model.members[0].network.weights[0, 0] = 1.5
    assert np.abs(model.y_scaling.to_scaled(model.simulate(random_inputs(model, 5000)))).max() < 20


@pytest.mark.parametrize("pole", [0.5, 0.99, 0.9999, 1.0])
def test_the_settling_time_is_the_time_to_fade_to_five_percent(pole):
    network = Network(Shape(1, 1, 1, 0), np.array([[pole, 1.0, 0.0], [1.0, 0.0, 0.0]]))
    steps = transitions(network, np.zeros((1000, 1)), np.ones((1000, 1)))
    assert settling_time(steps) == pytest.approx(
        np.log(0.05) / np.log(pole) if pole < 1 else np.inf
    )


def test_columns_are_matched_by_name():
    model = random_model(inputs=("a", "b"))
    u = random_inputs(model, 20)
    swapped = pd.DataFrame({"b": u[:, 1], "a": u[:, 0]})
    np.testing.assert_array_equal(model.simulate(swapped), model.simulate(u))


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda m, u: m.simulate(np.c_[u, u]), "2"),
        (lambda m, u: m.simulate(np.r_[u[:5], [[np.nan]], u]), "unbroken"),
        (lambda m, u: m.simulate(u[:3], y_start=np.zeros(9)), "3 rows"),
        (lambda m, u: m.predict(u, u, horizon=0), "horizon"),
        (lambda m, u: m.predict(u, u[:5]), "y has 5"),
        (lambda m, u: m.band(u, level=95), "between 0 and 1"),
        (lambda m, u: m.score(u, u, warmup=20), "nothing to score"),
        (lambda m, u: m.stepper().step([1, 2]), "one value per channel"),
        (lambda m, u: m.stepper().step(np.nan), "not finite"),
        (lambda m, u: m.linearize(x=[0.0]), "x must hold"),
    ],
)
def test_bad_input_is_named(call, cause):
    model = random_model()
    with pytest.raises(sw.SaddlewalkError, match=cause):
        call(model, random_inputs(model, 20))
