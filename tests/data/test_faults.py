"""Each fault of a sensor is found on many plants, and none on sound ones."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from models import random_inputs, random_model
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import lfilter

import saddlewalk as sw
from saddlewalk.data.dataset import as_dataset
from saddlewalk.data.faults.clipping import clip_limits
from saddlewalk.data.faults.screening import screened
from saddlewalk.data.faults.values import PIECE

DRAWS = range(60)


def steps(rng, count=600, holds=(5, 50)):
    return np.repeat(rng.uniform(-1, 1, count), rng.integers(*holds, count))[:count]


def lag(u, pole=0.95):
    return lfilter([0, 2 * (1 - pole)], [1, -pole], u)


def ringing(u, radius=0.85):
    poles = [1, -2 * radius * np.cos(0.4), radius**2]
    return lfilter([0, sum(poles)], poles, u)


def backlash(u):
    y = np.zeros(len(u))
    for k in range(1, len(u)):
        y[k] = np.clip(y[k - 1], u[k] - 0.2, u[k] + 0.2)
    return y


MOVING = [lag, lambda u: lag(np.tanh(2 * u), 0.8), ringing, lambda u: lag(u, 0.9) + 0.5 * u]
RESTING = [
    lambda u: u**3,
    lambda u: lag(u, 0.3),
    lambda u: lfilter(np.ones(12) / 12, 1, u),
    lambda u: 0.1 * np.cumsum(u * (np.abs(u) > 0.5)),
    lambda u: np.sign(lag(u)) * np.maximum(np.abs(lag(u)) - 0.3, 0),
    lambda u: backlash(lag(u, 0.8)),
    lambda u: 1.0 * (u > 0.3),
]


def logged(rng, y, noise, level):
    y = y + noise * rng.normal(size=len(y))
    return level * np.round(y / level) if level else y


def draw(seed, count=600):
    """A plant that keeps moving, and a sensor that resolves its noise."""
    rng = np.random.default_rng(seed)
    u = steps(rng, count) if seed % 3 else lag(rng.normal(size=count), 0.5)
    noise = rng.choice([0.002, 0.02, 0.05])
    return rng, u, logged(rng, MOVING[seed % 4](u), noise, noise * rng.choice([0, 0.02, 0.3]))


def screen(u, y):
    data = as_dataset(u, y)
    mended = screened(data)
    return mended.records[0], mended.notes[len(data.notes) :]


def test_sound_data_stay_as_they_are():
    changed = []
    for seed in range(12 * len(DRAWS)):
        rng = np.random.default_rng(seed)
        count, holds = rng.choice([150, 600, 3000]), [(5, 50), (40, 200), (8, 9), (1, 2)][seed % 4]
        u = steps(rng, count, holds) * (np.arange(count) > rng.choice([0, 0.4 * count]))
        late = np.r_[np.zeros(rng.choice([0, 3, 25])), u][:count]
        noise, level = rng.choice([0, 0, 0.002, 0.05]), rng.choice([0, 1e-6, 1e-3, 0.03, 0.2])
        y = logged(rng, (MOVING + RESTING)[seed % 11](late), noise, level)
        record, notes = screen(u, y)
        if not (np.array_equal(record.u[:, 0], u) and np.array_equal(record.y[:, 0], y)):
            changed.append((seed, seed % 11, holds, count, noise, level, notes))
    assert not changed, "\n".join(map(str, changed))


def test_idle_rows_before_and_within_a_noisy_log_are_not_stuck():
    for seed in DRAWS:
        _, u, y = draw(seed)
        for at in (0, 300):
            idle = (np.insert(v, at, np.full(200, v[at])) for v in (u, y))
            assert not np.isnan(screen(*idle)[0].y).any(), seed


def test_a_stuck_stretch_is_missing():
    missed = []
    for seed in DRAWS:
        rng, u, y = draw(seed)
        first = rng.integers(50, 400)
        rows = np.arange(first, rng.choice([first + 120, 600]))
        y[rows] = y[first]
        if y[first] in (y.min(), y.max()):
            continue
        record, notes = screen(u, y)
        lost = np.flatnonzero(np.isnan(record.y))
        assert not np.isnan(y).any() and len(np.setdiff1d(lost, rows)) <= 2
        if not np.isin(rows, lost).all() or f"rows {lost[0] + 1}-{lost[-1] + 1}" not in notes[0]:
            missed.append(seed)
    assert len(missed) <= len(DRAWS) / 100


@pytest.mark.parametrize(
    ("period", "jitter"), [(2, 0), (4, 0), (15, 0), (1.5, 0), (2.5, 0), (3.7, 0), (5, 1), (10, 2)]
)
def test_the_repeats_of_a_slow_sensor_are_missing(period, jitter):
    for seed in DRAWS:
        rng, u, y = draw(seed)
        due = np.arange(0, 600, period)
        updates = np.unique(np.r_[0, due + rng.integers(0, jitter + 1, len(due))].astype(int))
        held = y[updates[np.searchsorted(updates, np.arange(600), "right") - 1]]
        record, notes = screen(u, held)
        kept = np.flatnonzero(~np.isnan(record.y))
        assert len(np.setxor1d(kept, updates)) <= 0.15 * len(updates), seed
        assert float(notes[0].split()[3]) == pytest.approx(period, rel=0.1)


def test_a_slow_and_coarse_sensor():
    for seed in DRAWS:
        rng = np.random.default_rng(seed)
        u = steps(rng)
        record, _ = screen(u, np.repeat(logged(rng, lag(u), 0.05, 0.1)[::4], 4))
        assert_array_equal(np.flatnonzero(~np.isnan(record.y)), np.arange(0, 600, 4))


def test_wild_inputs_are_replaced():
    for seed in DRAWS:
        rng, u, y = draw(seed)
        u = rng.normal(size=600) if seed % 5 == 0 else u
        y = logged(rng, lag(u), 0.05, 0) if seed % 5 == 0 else y
        rows, bad = rng.choice(600, 1 + seed % 3, replace=False), u + 60
        bad[rows] = rng.choice([9999, -999, 0], len(rows))
        record, notes = screen(bad, y)
        assert_array_equal(np.flatnonzero(record.u[:, 0] != bad), np.sort(rows), str(seed))
        assert np.isin(record.u[rows], u + 60).all() and str(rows.min() + 1) in notes[0]


def test_real_pulses_are_kept():
    for seed in DRAWS:
        rng = np.random.default_rng(seed)
        pulses = np.zeros((600, 2))
        for valve in pulses.T:
            valve[rng.choice(560, rng.choice([1, 3, 6]), replace=False)] = rng.uniform(1, 5)
        floor = rng.choice([0, 0.001, 0.02]) * rng.normal(size=(600, 2))
        for plant in (lambda u: 5 * u, lag, lambda u: ringing(u, 0.995), lambda u: lag(lag(u))):
            for u in (pulses + floor, pulses + lag(floor.T, 0.8).T):
                y = logged(rng, plant(pulses.sum(axis=1)), 0.002, 0)
                assert_array_equal(screen(u, y)[0].u, u, str(seed))


@pytest.mark.parametrize("period", [360, 2 * np.pi, 2**16])
def test_an_angle_is_unwrapped(period):
    for seed in DRAWS:
        rng, u, y = draw(seed)
        low = rng.choice([0, -period / 2])
        moves = np.cumsum(y + 0.5) / 40 if seed % 2 else (y - np.median(y)) / 10
        angle = low + period * moves
        record, notes = screen(u, (angle - low) % period + low)
        turns = (record.y[:, 0] - angle) / period
        assert_allclose(turns, np.round(turns[0]), atol=1e-9, err_msg=str(seed))
        assert "wraps" in notes[0] or np.ptp((angle - low) // period) == 0


def test_steps_between_the_extremes_are_no_wraps():
    rng = np.random.default_rng(0)
    u, k = steps(rng), np.arange(600.0)
    noisy = [logged(rng, 3 * np.sign(u), noise, 0) for noise in (0.001, 0.03, 0.1)]
    timer = 18.0 * np.concatenate([np.arange(n) for n in (6, 17, 4, 9) * 20])[:600]
    for y in [
        timer,
        360.0 * (u > 0),
        180 * np.sign(u),
        180 * u,
        k % 7,
        k % 300,
        k / 10 % 6,
        *noisy,
    ]:
        assert_array_equal(screen(u, y)[0].y[:, 0], y)


def test_a_spike_or_a_long_log_loses_no_turn():
    angle = 170 + 20 * np.sin(np.arange(600) / 20)
    angle[np.flatnonzero(np.diff(angle > 180))[::2] + 1] = 0
    for true in (angle, 100 + 0.3 * np.arange(2.5 * PIECE)):
        assert_allclose(screen(true, (true + 180) % 360 - 180)[0].y[:, 0], true)


def test_resampling_does_not_cut_across_the_seam():
    time = pd.Index(np.cumsum(np.random.default_rng(0).uniform(0.5, 1.5, 600)), name="time")
    angle = pd.Series(170 + 20 * np.sin(time / 20), time)
    assert_allclose(screen(angle, (angle + 180) % 360 - 180)[0].y, screen(angle, angle)[0].y)


def test_a_clip_is_named_and_a_drop_out_is_none():
    for seed in DRAWS:
        _, u, y = draw(seed)
        low, high = np.quantile(y, [0.1, 0.8])
        dropped = np.where(np.arange(600) % 200 // 3 == 9, 0, y + 60)
        data = as_dataset(u, np.c_[y.clip(max=high), y.clip(low, high), y, dropped])
        mended = screened(data)
        limits = [[-np.inf, low, -np.inf, -np.inf], [high, high, np.inf, np.inf]]
        assert_array_equal(clip_limits(mended), limits, str(seed))
        assert_array_equal(mended.records[0].y, data.records[0].y)
        assert f"'y1' is clipped at {high:g}" in mended.notes[0]


def test_a_settled_response_is_not_clipped():
    u = np.arange(600) // 40 % 2 * 1.0
    for digits in (3, 4, 5):
        assert np.isinf(clip_limits(as_dataset(u, lag(u, 0.7).round(digits)))).all()


def test_notes_name_the_rows_of_the_users_table():
    _, u, y = draw(1)
    u[400], y[200:320], u[50:60] = 9999, y[200], np.nan
    table = pd.DataFrame({"valve": u, "level": y}, pd.Index(np.arange(600.0), name="time"))
    for rows, wild, stuck in [(table, 401, "201-320"), (table[::-1], 200, "281-400")]:
        notes = " ".join(screen(rows["valve"], rows["level"])[1])
        assert f"'valve' is wild (9999) in row {wild}:" in notes
        assert f"'level' is stuck in rows {stuck}:" in notes


def test_a_model_unwraps_all_that_it_is_given(tmp_path):
    plain = random_model()
    scaling = replace(plain.y_scaling, mean=np.array([170.0]), spread=np.array([40.0]))
    plain, u = replace(plain, y_scaling=scaling), random_inputs(plain, 80)
    y = plain.simulate(u) + 5
    wrapped = (y + 180) % 360 - 180
    assert wrapped.min() < 0 < wrapped.max()
    replace(plain, outputs=(replace(plain.outputs[0], period=360, centre=170),)).save(
        tmp_path / "m"
    )
    model = sw.load(tmp_path / "m")
    for given in (wrapped, y % 360, y):
        assert_allclose(model.simulate(u, given[:20]), plain.simulate(u, y[:20]))
        assert_allclose(model.predict(u, given), plain.predict(u, y))
        assert model.score(u, given)[0].rmse == pytest.approx(plain.score(u, y)[0].rmse)
    turning, steppers = 200 + 30.0 * np.arange(80), (model.stepper(), plain.stepper())
    turning[30] = np.nan
    for now, angle in zip(u, turning, strict=True):
        steppers[0].update((angle + 180) % 360 - 180)
        steppers[1].update(angle)
        assert_allclose(*(stepper.step(now) for stepper in steppers))


def test_a_fit_of_a_wrapped_heading_finds_its_gain():
    rng = np.random.default_rng(0)
    u = steps(rng)
    heading = (170 + 20 * logged(rng, lag(u), 0.05, 0) + 180) % 360 - 180
    model = sw.fit(u, heading, states=1, hidden=0)
    assert model.linearize().gain.item() == pytest.approx(40, rel=0.05)
    assert model.score(u, heading)[0].rmse < 1.2 and "wraps around" in model.summary()
