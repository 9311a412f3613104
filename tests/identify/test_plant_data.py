"""Drift, feedback and bad samples, on a lag with a gain of 2 and a time constant of 20 samples."""

import numpy as np
import plants
import pytest
from scipy.signal import cont2discrete, lfilter

import saddlewalk as sw
from saddlewalk.dynamics.samples import Samples
from saddlewalk.identify.diagnosis.feedback import has_feedback, loop_gain

POLE = np.exp(-1 / 20)


def lag(seed, samples=600, delay=0, drift=0.0):
    rng = np.random.default_rng(seed)
    u = np.repeat(rng.uniform(-2, 2, samples), rng.integers(5, 51, samples))[:samples]
    noise = 0.05 * rng.normal(size=samples) + drift * np.cumsum(rng.normal(size=samples))
    return u, lfilter([0] * (1 + delay) + [2 * (1 - POLE)], [1, -POLE], u) + noise


def under_pi_control(seed, samples=1500):
    rng = np.random.default_rng(seed)
    target = np.repeat(rng.uniform(-2, 2, samples // 100), 100)
    y = np.cumsum(0.05 * rng.normal(size=samples)) + 0.05 * rng.normal(size=samples)
    u, x, integral = np.zeros(samples), 0.0, 0.0
    for k in range(samples):
        y[k] += x
        integral += (target[k] - y[k]) / 20
        u[k] = target[k] - y[k] + integral
        x = POLE * x + 2 * (1 - POLE) * u[k - 3]
    return u, y


def gain(model):
    return model.linearize().gain[0, 0]


@pytest.mark.parametrize("seed", range(5))
def test_feedback_is_told_from_drift(seed):
    for (u, y), truth in [(under_pi_control(seed), True), (lag(seed, 1500, 3, 0.05), False)]:
        scaled = (((signal - signal.mean()) / signal.std())[:, None] for signal in (u, y))
        assert has_feedback(Samples.of(*([signal] for signal in scaled))) == truth


def test_the_loop_gain_is_the_step_response_over_the_direct_gain():
    u = lfilter([1], [1, -0.9], np.random.default_rng(0).normal(size=(4000, 1)), axis=0)
    acceleration = lfilter([1, -2, 1], [1, -1.6, 0.9], u, axis=0)  # It has no lasting response.
    assert loop_gain(Samples.of([u], [acceleration])) < 0.15
    assert loop_gain(Samples.of(*([signal[:, None]] for signal in under_pi_control(0)))) > 1


def test_the_gain_under_control_and_predictions_as_good_as_the_true_filters(little_work):
    model = sw.fit(*under_pi_control(0))
    assert gain(model) == pytest.approx(2, rel=0.15)
    assert model.delays == (3,) and "feedback" in model.summary() and "drift" in model.summary()
    # A random walk in noise of the same variance r has innovations of variance r (3 + sqrt 5) / 2.
    variance = 0.05**2 * (3 + 5**0.5) / 2
    for horizon in (1, 10):
        (score,) = model.score(*under_pi_control(1), horizon=horizon)
        assert score.rmse == pytest.approx((variance + 0.05**2 * (horizon - 1)) ** 0.5, rel=0.1)


def test_the_gain_under_drift_in_open_loop():
    assert gain(sw.fit(*lag(0, 1500, 3, 0.05))) == pytest.approx(2, rel=0.15)


def test_an_unstable_plant_is_not_taken_for_its_controller():
    plant = np.array([[0, 1], [1600.0, 0]]), np.array([[0], [-2000.0]]), np.eye(2), np.zeros((2, 1))
    (a, b, *_), rng = cont2discrete(plant, 0.005), np.random.default_rng(0)
    x, (u, y) = np.zeros(2), np.zeros((2, 500))
    for k, target in enumerate(np.repeat(rng.uniform(-0.05, 0.05, 10), 50)):
        y[k] = x[0] + 0.001 * rng.normal()
        u[k] = 2.2 * (y[k] - target) + 7 * (y[k] - y[k - 1])
        x = a @ x + b[:, 0] * u[k]
    linear = sw.fit(u, y).linearize()
    assert linear.poles[:2] == pytest.approx(np.exp([0.2, -0.2]), abs=0.03)
    assert not linear.D.any()


def test_a_light_resonance_is_stable(little_work):
    rng, denominator = np.random.default_rng(0), np.poly(0.998 * np.exp([0.3j, -0.3j])).real
    u = rng.normal(size=500)
    model = sw.fit(u, lfilter([0, 0.1], denominator, u) + 0.05 * rng.normal(size=500))
    assert model.training.plant == "stable"
    assert gain(model) == pytest.approx(0.1 / denominator.sum(), rel=0.03)


def test_drops_to_zero_are_named_and_change_nothing(little_work):
    u, y = lag(0)
    y += 60
    y[[100, 101, 102, 250, 251, 252, 440, 441, 442]] = 0
    model = sw.fit(u, y)
    assert gain(model) == pytest.approx(2, rel=0.02)
    assert model.training.held_out.model[0] == pytest.approx(0.05, rel=0.3)
    assert "9 spikes in 'y' (row 101, 102, 103, 251," in model.summary()


def test_pulses_that_inputs_explain_are_kept(little_work):
    (u, y), valves = lag(0), np.zeros((600, 2))
    valves[np.random.default_rng(0).choice(590, (6, 2), replace=False), [0, 1]] = 1
    u, y = np.c_[u, valves], y + 5 * np.r_[0, valves.sum(axis=1)[:-1]]
    model = sw.fit(u, y)
    assert "spike" not in model.summary() and model.score(u, y)[0].rmse < 0.07


def test_a_clipped_sensor_is_no_evidence_against_larger_values(little_work):
    u, y = lag(0)
    model = sw.fit(u, np.minimum(y, np.percentile(y, 75)))
    assert "clipped" in model.summary()
    assert model.simulate(u, y[:20]).max() == pytest.approx(y.max(), abs=0.3)


def test_a_long_delay_is_found_in_a_long_log():
    u = plants.steps(11_000)
    assert sw.fit(u, plants.respond(np.r_[np.zeros(150), u[:-150]]), hidden=0).delays == (150,)


def test_own_parameters_and_their_errors_hold_under_drift():
    dynamics = sw.Dynamics(
        lambda x, u, p: p["pole"] * x + p["gain"] * (1 - p["pole"]) * u,
        lambda x, u, p: x,
        {"gain": 1.0, "pole": 0.9},
        state=1,
    )
    u, y = lag(0, 1500, drift=0.05)
    y[700] = 1e4
    estimate = sw.fit(u, y, dynamics=dynamics, method="multistart").estimates["gain"]
    assert abs(estimate.value - 2) < 3 * estimate.error < 1
