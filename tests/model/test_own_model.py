"""A user's own equations get all that the built-in network has."""

import multiprocessing
import signal
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from heater import HEATER, heater_log

import saddlewalk as sw

QUICK = {"dt": 1.0, "dynamics": HEATER, "method": "multistart"}


@pytest.fixture(scope="module")
def model():
    return sw.fit(*heater_log(), **QUICK)


def exact(model):
    """The pole and the input gain of the equation, sampled with a held input."""
    loss, capacity = model.parameters["loss"], model.parameters["capacity"]
    pole = np.exp(-loss / capacity)
    return pole, (1 - pole) / loss


def test_the_linearisation_is_the_analytic_one(model):
    linear = model.linearize(u=40.0)
    assert isinstance(model, sw.Model) and isinstance(linear, sw.Linearization)
    found = [matrix.item() for matrix in (linear.A, linear.B, linear.C, linear.D, linear.y)]
    assert found == pytest.approx([*exact(model), 1, 0, 40 / model.parameters["loss"]], rel=1e-7)
    assert model.training.memory == pytest.approx(np.log(0.05) / np.log(exact(model)[0]))


@pytest.mark.parametrize("bias", [False, True])
def test_the_filter_is_kalmans(model, bias):
    (u, y), (pole, b), (member,) = heater_log(1, 100), exact(model), model.members
    u, y[7] = u.clip(5, 90), np.nan
    stepper = model.stepper(u[0], bias)
    first = member.estimate(stepper.state, np.ones(1) if bias else None)
    size, r = len(first.mean), member.noise.measurement.item()
    x, p, q = first.mean, first.root @ first.root.T, first.process_root @ first.process_root.T
    assert x[0] == pytest.approx(u[0] / model.parameters["loss"], rel=1e-4)
    a, c, expected = np.diag([pole, 1.0][:size]), np.ones(size), []
    for u_k, y_k in zip(u, y, strict=True):
        expected.append(c @ x)
        if not np.isnan(y_k):
            gain = p @ c / (c @ p @ c + r)
            x, p = x + gain * (y_k - c @ x), p - np.outer(gain, c @ p)
        stepper.update(y_k)
        assert stepper.step(u_k) == pytest.approx(c @ x, rel=1e-7)
        x, p = a @ x + b * u_k * np.eye(size)[0], a @ p @ a.T + q
    assert model.predict(u, y, bias=bias)[:, 0] == pytest.approx(expected, rel=1e-7)


def test_its_band_and_its_predictions_are_as_good_as_the_noise(model):
    u = heater_log()[0][::-1].copy()
    y = model.simulate(u)[:, 0] + 0.1 * np.random.default_rng(5).normal(size=400)
    low, high = model.band(u, y[:20])
    assert 0.9 < np.mean((low[:, 0] < y) & (y < high[:, 0])) < 0.99
    (score,) = model.score(u, y, horizon=5)
    assert isinstance(score, sw.Score) and score.rmse == pytest.approx(0.1, rel=0.15)


def test_its_report_has_the_parameters_and_its_tangent_exports(model, tmp_path):
    u, y = heater_log()
    sw.report.write(sw.report.compare(model, u, y), tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert f"<b>{model.parameters['capacity']:.6g}</b>" in page and "training data" in page
    assert model.linear.simulate(u, y[:20]) == pytest.approx(model.simulate(u, y[:20]))
    step = sw.export.to_casadi(model.linear)
    assert float(step(3.0, 10.0)[0]) == pytest.approx(np.dot(exact(model), [3, 10]))
    assert sw.export.to_control(model).dynamics(0, [3.0], [10.0]) == pytest.approx(
        float(step(3, 10)[0])
    )
    for export in (sw.export.to_casadi, lambda model: sw.export.to_c(model, tmp_path / "own.c")):
        with pytest.raises(sw.SaddlewalkError, match="model of your own"):
            export(model)


def test_an_interrupted_fit_resumes_to_the_same_model(model, tmp_path):
    calls, journal = [], tmp_path / "journal"

    def interrupt(stage, done):
        calls.append(stage)
        if len(calls) == 2:
            signal.raise_signal(signal.SIGINT)

    early = sw.fit(*heater_log(), **QUICK, checkpoint=journal, progress=interrupt)
    assert early.training.moves != model.training.moves
    assert sw.fit(*heater_log(), **QUICK, checkpoint=journal).summary() == model.summary()
    for other in ({"output": lambda x, u, p: 2 * x}, {"bounds": {"loss": (0.1, 9)}}):
        with pytest.raises(sw.SaddlewalkError, match="other settings"):
            sw.fit(
                *heater_log(),
                dt=1.0,
                method="multistart",
                dynamics=replace(HEATER, **other),
                checkpoint=journal,
            )


def test_another_process_gives_the_same_model(model):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as executor:
        assert sw.fit(*heater_log(), **QUICK, executor=executor).parameters == model.parameters


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_pool_is_refused_before_it_hangs(model):
    with (
        ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as executor,
        pytest.raises(sw.SaddlewalkError, match="spawn"),
    ):
        sw.fit(*heater_log(), **QUICK, executor=executor)
