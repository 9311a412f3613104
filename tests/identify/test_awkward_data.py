"""Logs as they really come: with holes, spikes, delays, idle inputs and plants that do not rest."""

import numpy as np
import plants
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import saddlewalk as sw

GOOD = 0.02


def test_missing_outputs_a_gap_and_spikes_are_counted_and_barely_matter():
    u, y = plants.record(400)
    y[np.random.default_rng(0).choice(400, 20, replace=False)] = np.nan
    y[[31, 102, 277, 340]] = [9.0, -8.0, 1e4, 7.0]
    u[150:200] = np.nan
    model = sw.fit(u, y)
    assert plants.error(model) < GOOD
    notes = "\n".join(model.training.notes)
    for count in ("4 spikes", "50 of 400 values of 'u'", "values of 'y' are not", "2 records"):
        assert count in notes


def test_real_pulses_are_not_spikes():
    u = np.zeros(400)
    u[15::31] = np.linspace(1, 2, 13)
    model = sw.fit(u, np.r_[0, u[:-1]] + 0.01 * np.random.default_rng(0).normal(size=400), hidden=0)
    assert not any("spike" in note for note in model.training.notes)
    assert model.linearize().gain[0, 0] == pytest.approx(1, abs=0.05)


def test_outputs_at_a_tenth_of_the_rate(little_work):
    u, y = plants.record(900)
    y[np.arange(900) % 10 != 0] = np.nan
    assert plants.error(sw.fit(u, y)) < 2 * GOOD


def late(u, delay=25):
    return plants.respond(np.r_[np.zeros(delay), u[:-delay]])


def test_a_delay_is_found_and_reported():
    u = plants.steps()
    model = sw.fit(u, late(u) + 0.01 * np.random.default_rng(0).normal(size=300), dt=0.1)
    assert model.delays == (25,)
    assert "delay of 25 samples (2.5 s)" in model.summary()
    fresh = plants.steps(400, seed=7)
    assert plants.error(model, fresh[100:], late(fresh)[100:]) < GOOD


def test_a_delay_can_be_set():
    u = plants.steps()
    assert sw.fit(u, late(u), delays=24, hidden=0).delays == (24,)


def test_idle_inputs_are_named_and_cost_little(little_work):
    def with_noise(u, seed):
        return np.column_stack([u, np.random.default_rng(seed).normal(size=(len(u), 8))])

    u, y = plants.record()
    model = sw.fit(with_noise(u, 1), y)
    assert model.training.idle_inputs == tuple(f"u{i}" for i in range(2, 10))
    u, y = plants.record(seed=99, noise=0)
    assert plants.error(model, with_noise(u, 2), y) < GOOD


@pytest.mark.parametrize("seed", range(3))
def test_a_random_walk_is_not_explained(seed):
    walk = np.cumsum(np.random.default_rng(seed).normal(size=300))
    model = sw.fit(plants.steps(seed=seed + 10), walk)
    assert "explain nothing of 'y'" in model.summary()


@pytest.mark.parametrize(
    ("u", "fault"),
    [
        (np.ones(200), "is constant"),
        (np.sin(0.2 * np.arange(200)), "single sine"),
        (np.r_[0.0, np.ones(199)], "changes 1 time"),
    ],
)
def test_poor_excitation_is_named(u, fault):
    model = sw.fit(u, plants.respond(u))
    assert any("'u' is poorly excited" in note and fault in note for note in model.training.notes)
    assert np.isfinite(model.simulate(u)).all()


@pytest.mark.parametrize("hold", [1, 8])
def test_an_unstable_plant_logged_in_closed_loop(hold):
    rng = np.random.default_rng(0)
    u, y, x = np.zeros(300), np.zeros(300), 0.0
    for k, reference in enumerate(plants.steps(hold=hold)):
        y[k], u[k] = x + 0.02 * rng.normal(), -0.3 * x + reference
        x = 1.05 * x + u[k]
    model = sw.fit(u, y)
    assert model.training.plant == "unstable"
    assert model.linearize().poles[0] == pytest.approx(1.05, abs=0.002)
    assert "a free run cannot work" in model.summary()
    [score] = model.score(u, y)
    assert score.horizon >= 1
    assert score.fit > 95
    with pytest.warns(sw.ExtrapolationWarning, match="free run diverges"):
        model.simulate(u)


def test_an_integrating_plant_keeps_its_pole_at_one():
    def log(seed):
        u = plants.steps(500, seed)
        return u, np.cumsum(0.1 * plants.respond(u))

    u, y = log(0)
    model = sw.fit(u, y + 0.01 * np.random.default_rng(0).normal(size=500))
    assert model.training.plant == "integrating"
    assert model.best.linearize().poles[0] == pytest.approx(1, abs=1e-12)
    u, y = log(1)
    assert plants.error(model, u, y + 1000) < 0.05  # far from where it was trained


@settings(max_examples=8)
@given(
    lengths=st.lists(st.integers(1, 60), min_size=0, max_size=3),
    inputs=st.integers(1, 3),
    outputs=st.integers(1, 2),
    states=st.sampled_from([None, 0, 1, 5]),
    hidden=st.sampled_from([None, 0, 2]),
    seed=st.integers(0, 100),
)
def test_any_small_log_gives_a_finite_model(lengths, inputs, outputs, states, hidden, seed):
    rng = np.random.default_rng(seed)
    us = [rng.normal(size=(n, inputs)) for n in [30, *lengths]]
    ys = [np.cumsum(u @ rng.normal(size=(inputs, outputs)), axis=0) % 5 for u in us]
    ys[0][3] = np.nan
    model = sw.fit(us, ys, states=states, hidden=hidden, seed=seed)
    assert np.isfinite(model.predict(us[0], ys[0])).all()
    assert states in (None, model.best.network.shape.states)
    assert hidden in (None, model.best.network.shape.hidden)


def test_a_log_that_goes_on_after_its_last_output_still_has_a_held_out_block():
    u, y = plants.record(400)
    y[250:] = np.nan
    held = sw.fit(u, y, states=1, hidden=2).training.held_out
    assert 200 < held.samples <= 250
    assert 0.005 < held.model[0] < 0.02


def test_a_long_log_that_begins_idle(monkeypatch):
    monkeypatch.setattr("saddlewalk.identify.pipeline.usual_work", lambda *_: 6.0)
    u = np.r_[np.zeros(90_000), plants.steps(20_000)]
    y = plants.respond(u) + 0.002 * np.random.default_rng(0).normal(size=len(u))
    model = sw.fit(u, y, states=1, hidden=2)
    assert plants.error(model) < 0.01
    assert not model.training.notes


def test_an_output_measured_only_at_the_end_of_the_log():
    u, y = plants.record(600)
    y[:490] = np.nan
    assert plants.error(sw.fit(u, y, states=1, hidden=2)) < 0.05
