"""`fit` with no options, on plants whose truth is known."""

import subprocess
import sys
import time
from threading import get_ident

import numpy as np
import pandas as pd
import plants
import pytest
from scipy import signal

import saddlewalk as sw
from saddlewalk.dynamics.network.kernel import passes

GOOD = 0.015  # a linear model scores about 0.13


@pytest.fixture(scope="module")
def model():
    return sw.fit(*plants.record(), dt=0.1, workers=1)


def test_the_plant_is_found_with_no_options(model):
    assert plants.error(model) < GOOD < 0.1 < plants.error(model.linear)
    assert plants.error(model.best) < 2 * GOOD
    assert (model.delays, model.training.plant, model.training.notes) == ((0,), "stable", ())
    assert model.training.memory == pytest.approx(np.log(0.05) / np.log(0.8), rel=0.3)


def test_feedthrough_that_does_not_validate_is_dropped(model):
    assert not model.linearize(0.7).D.any()


def test_its_linearisation_has_the_true_pole_and_gain(model):
    linear = model.linearize(0.0)
    assert linear.poles[0] == pytest.approx(0.8, abs=0.01)
    assert linear.gain[0, 0] == pytest.approx(2.5, rel=0.05)


def test_the_summary_is_honest_about_the_held_out_block(model):
    held = model.training.held_out
    assert 250 < held.samples <= 300
    assert 0.007 < held.model[0] < 0.02 < held.linear[0] < held.mean[0]  # the noise is 0.01
    assert "steered the choice of model" in model.summary()


def test_the_search_is_recorded(model):
    minima = model.training.minima
    assert [m.value for m in minima] == sorted(m.value for m in minima)
    assert {m.move for m in minima} <= {name for name, _ in model.training.moves}
    assert all(m.curvature is not None and m.validation_error > 0 for m in minima)


def test_the_band_holds_most_of_a_fresh_record(model):
    u, y = plants.record(2000, seed=5)
    low, high = model.band(u, y[:40])
    assert 0.9 < np.mean((low[:, 0] < y) & (y < high[:, 0])) < 0.999


def test_a_long_strong_input_stays_finite_and_is_remarked(model):
    with pytest.warns(sw.ExtrapolationWarning, match="outside its training range"):
        y = model.simulate(5 * plants.steps(30_000))
    assert np.abs(y).max() < 25


def test_one_seed_gives_one_model_with_any_workers(tmp_path, monkeypatch):
    threads, measure = set(), passes.measure
    monkeypatch.setattr(passes, "measure", lambda *a: threads.add(get_ident()) or measure(*a))
    for workers in (1, 2):
        sw.fit(*plants.record(520), states=1, hidden=2, workers=workers).save(
            tmp_path / f"{workers}"
        )
    assert len(threads) == 3  # this one, and both workers
    assert (tmp_path / "1").read_bytes() == (tmp_path / "2").read_bytes()


def test_a_time_limit_cuts_the_work_and_still_gives_a_good_model(monkeypatch):
    """On a clock that counts passes of the kernel, so that the machine's speed plays no part."""
    now, measure = [1e9], passes.measure
    monkeypatch.setattr(passes, "measure", lambda *a: now.append(now[-1] + 1e-3) or measure(*a))
    monkeypatch.setattr(time, "time", lambda: now[-1])
    model = sw.fit(*plants.record(2000), time_limit=3, workers=1)
    assert 1 < now[-1] - now[0] < 3.3
    assert "the time limit" in model.summary() and plants.error(model) < GOOD


def test_a_saved_model_runs_alike_in_a_new_process(model, tmp_path):
    model.save(tmp_path / "model.json")
    code = "import saddlewalk as sw; print(sw.load('model.json').simulate([0, 1, 1, -1]).tolist())"
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)
    assert printed.strip() == str(model.simulate([0, 1, 1, -1]).tolist())


def test_units_change_nothing(model):
    u, y = plants.record()
    scaled = sw.fit(2000 * u, 1e-4 * (y + 300))
    u, y = plants.record(seed=99, x=1.5, noise=0)
    assert plants.error(scaled, 2000 * u, 1e-4 * (y + 300)) < GOOD


def test_several_records_each_have_a_start_state():
    runs = [plants.record(n, seed, x) for seed, (n, x) in enumerate([(80, 0), (200, 2), (133, -2)])]
    us, ys = map(list, zip(*runs, strict=True))
    model = sw.fit(us, ys, states=1, hidden=3)
    scores = model.score(us, ys)
    assert [score.record for score in scores] == ["record 1", "record 2", "record 3"]
    assert max(score.rmse for score in scores) < 0.015


def test_a_linear_system_is_recovered_exactly(little_work):
    rng = np.random.default_rng(0)
    a = np.array([[0.8, 0.3, 0], [-0.3, 0.8, 0], [0, 0, 0.5]])
    truth = signal.StateSpace(a, *(rng.normal(size=s) for s in [(3, 2), (2, 3), (2, 2)]), dt=1)
    u = rng.integers(-5, 6, (400, 2))
    y = pd.DataFrame(signal.dlsim(truth, u)[1], columns=["speed", "torque"])
    model = sw.fit(np.asfortranarray(u), y)
    found = model.best.linearize()
    assert model.best.network.shape == (3, 2, 2, 0)
    np.testing.assert_allclose(np.sort(found.poles), [0.5, 0.8 - 0.3j, 0.8 + 0.3j], atol=1e-6)
    gain = truth.C @ np.linalg.solve(np.eye(3) - a, truth.B) + truth.D
    np.testing.assert_allclose(found.gain, gain, rtol=1e-5)
    assert [score.output for score in model.score(u, y)] == ["speed", "torque"]


def test_a_static_map_needs_no_states():
    u = np.random.default_rng(0).uniform(-2, 2, (400, 2))
    y = np.sin(u[:, 0]) + 0.5 * u[:, 1] ** 2
    model = sw.fit(u[:300], y[:300])
    assert model.network.shape.states == 0
    assert plants.error(model, u[300:], y[300:]) < 0.02


def test_feedthrough_can_be_forbidden():
    u, y = plants.record()
    model = sw.fit(u, y + 0.3 * u, feedthrough=False, hidden=3)
    assert model.simulate([0.0, 0.0, 1.0])[2] == model.simulate([0.0, 0.0, -1.0])[2]


@pytest.mark.parametrize("method", ["multistart", "trajectory"])
def test_bounds_on_weights_hold_under_each_method(method):
    model = sw.fit(*plants.record(), states=1, hidden=2, weight_bounds=(0.5, 1.5), method=method)
    for member in model.members:
        assert np.abs(member.network.m1).max() <= 0.5 + 1e-12
        assert np.abs(member.network.m2).max() <= 1.5 + 1e-12
    assert plants.error(model) < plants.error(model.linear)
    assert ("saddle walk" in dict(model.training.moves)) == (method == "trajectory")


U, Y = plants.record()


@pytest.mark.parametrize(
    ("u", "y", "options", "cause"),
    [
        (U, Y[:-1], {}, "differ in length"),
        (np.vstack([U, U]), Y, {}, "transposed"),
        (np.r_[np.inf, U[1:]], Y, {}, "inf"),
        (U, np.ones(300), {}, "'y' is constant"),
        (U[:8], Y[:8], {}, "too few rows"),
        (U, Y, {"states": -1}, "states must be a whole number"),
        (U, Y, {"hidden": 2.5}, "hidden must be a whole number"),
        (U, Y, {"states": 10**6}, "the limit is 64"),
        (U, Y, {"states": 60, "hidden": 200}, "weights; the limit"),
        (U, Y, {"method": "trajektory"}, "default, trajectory, multistart"),
        (U, Y, {"delays": [1, 2]}, "one per input"),
        (U, Y, {"states": 0, "feedthrough": False}, "cannot depend on u"),
        (U, Y, {"weight_bounds": 3}, "two limits"),
        (U, Y, {"time_limit": 0}, "must be positive"),
        (U, Y, {"hiden": 3}, "'hiden'.*hidden, delays"),
    ],
)
def test_bad_input_is_named(u, y, options, cause):
    with pytest.raises(sw.SaddlewalkError, match=cause):
        sw.fit(u, y, **options)
