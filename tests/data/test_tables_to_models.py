"""A table gives a model what the same numbers give it as bare arrays."""

import numpy as np
import pandas as pd
import plants
import pytest
from models import random_inputs, random_model
from numpy.testing import assert_allclose, assert_array_equal

import saddlewalk as sw

MODEL = random_model(inputs=("a", "b"), outputs=("y", "z"), members=2, delays=(0, 2))
U = random_inputs(MODEL, 60)
Y = MODEL.simulate(U[::-1]) + 0.1
INS, OUTS = ["b", "a"], ["z", "y"]
ORDERS = {
    "as logged": np.arange(60),
    "newest first": np.arange(60)[::-1],
    "shuffled": np.random.default_rng(0).permutation(60),
    "two rows swapped": np.r_[:30, 31, 30, 32:60],
    "halves swapped": np.r_[30:60, :30],
}
CLOCKS = [pd.Index(0.1 * np.arange(60), name="time"), pd.date_range("2024", None, 60, "100ms")]
CLOCKS.append(CLOCKS[0].rename(None))


def log(index=CLOCKS[0], **units):
    table = pd.DataFrame(np.c_[U, Y], index, ["a", "b", "y", "z"])
    table.attrs["units"] = units
    return table


@pytest.mark.parametrize("clock", CLOCKS, ids=["seconds", "dates", "unnamed"])
@pytest.mark.parametrize("order", ORDERS.values(), ids=ORDERS)
def test_results_line_up_with_the_rows(order, clock):
    table = log(clock).iloc[order]
    u, y, early = table[INS], table[OUTS], table[OUTS][order < 10]
    assert_array_equal(MODEL.simulate(u), MODEL.simulate(U)[order])
    assert_array_equal(MODEL.simulate(u, early), MODEL.simulate(U, Y[:10])[order])
    assert_array_equal(MODEL.simulate(u, y[order == 0]), MODEL.simulate(U, Y[:1])[order])
    assert_array_equal(MODEL.band(u, early), np.array(MODEL.band(U, Y[:10]))[:, order])
    for measured in (y, y.sort_index(), Y[order], dict(y.items())):
        assert_array_equal(MODEL.predict(u, measured, 3), MODEL.predict(U, Y, 3)[order])
    assert MODEL.score(u, y.sort_index()) == MODEL.score(U, Y)


@pytest.mark.parametrize("name", ["time", "Time [ms]", "stamp"])
def test_a_whole_table_is_ordered_by_its_column_of_times(name):
    clock = CLOCKS[1] if name == "stamp" else 100 * np.arange(60)
    table = log().assign(**{name: clock})[::-1].reset_index(drop=True)
    assert_array_equal(MODEL.simulate(table, table[-10:]), MODEL.simulate(U, Y[:10])[::-1])
    assert_array_equal(MODEL.predict(table, table[OUTS]), MODEL.predict(U, Y)[::-1])
    assert MODEL.score(table, table[OUTS]) == MODEL.score(U, Y)
    with pytest.raises(sw.DataError, match="the sample time is"):
        MODEL.simulate(table[::2].reset_index(drop=True))


def test_a_start_from_the_wrong_end_is_not_taken_for_the_right_one():
    table = log().iloc[::-1]
    with pytest.raises(sw.DataError, match="not in the order of time"):
        MODEL.simulate(table[INS], Y[:10])
    with pytest.warns(sw.DataWarning, match="lacks the earliest rows"):
        late = MODEL.simulate(table[INS], table[OUTS].iloc[:10])
    assert_array_equal(late[::-1], MODEL.simulate(U, np.r_[np.nan * Y[:50], Y[50:]]))


def test_rare_measurements_are_filtered_at_their_times():
    rare = np.where(np.arange(60)[:, None] % 7 == 3, Y, np.nan)
    assert_array_equal(MODEL.predict(log()[INS], log()[OUTS].iloc[3::7]), MODEL.predict(U, rare))


def test_other_units_are_converted_and_results_are_in_the_models():
    stated = log(a="mV", y="m") * [1000, 1, 0.001, 1]
    stated.attrs["units"] = {"a": "mV", "b": "Volts", "y": "m"}
    within_names = pd.DataFrame(stated.to_numpy(), columns=["a [mV]", "b (V)", "y [m]", "z"])
    for table in (stated, within_names):
        with pytest.warns(sw.DataWarning, match="converted from") as caught:
            assert_allclose(MODEL.predict(table, table), MODEL.predict(U, Y))
        assert [warning.filename for warning in caught] == [__file__] * 2
        with pytest.warns(sw.DataWarning, match="converted from"):
            assert_allclose(MODEL.linearize(table.iloc[5]).u, U[5])


def test_units_that_cannot_be_converted():
    with pytest.raises(sw.DataError, match="'a' is in 'bar', but must be in 'V'"):
        MODEL.simulate(log(a="bar"))
    with pytest.warns(sw.DataWarning, match="'LSB', which is taken to be 'V'"):
        assert_array_equal(MODEL.simulate(log(a="LSB")), MODEL.simulate(U))


def test_one_sample_is_matched_by_name():
    table = log()[INS + OUTS].assign(mode="AUTO")
    for pick in (
        lambda k: table.iloc[k],
        lambda k: dict(table.iloc[k]),
        lambda k: list(table.itertuples())[k],
        lambda k: table.iloc[[k]],
    ):
        named, plain = MODEL.stepper(pick(0)), MODEL.stepper(U[0])
        for k in range(5):
            named.update(pick(k))
            plain.update(Y[k])
            assert_array_equal(named.step(pick(k)), plain.step(U[k]))
        assert_array_equal(MODEL.linearize(pick(3)).B, MODEL.linearize(U[3]).B)
    named.update({"z": 1.0})
    plain.update([np.nan, 1.0])
    assert_array_equal(named.state, plain.state)
    with pytest.raises(sw.DataError, match="named each of 'b'"):
        named.step({"a": 1.0, "c": 2.0})
    with pytest.raises(sw.DataError, match="named each of 'y'"):
        named.update({"z": 1.0, "yy": 2.0})


def test_one_sample_outside_the_training_range_warns_once():
    far = {"b": U[0, 1], "a": 1e3}
    with pytest.warns(sw.ExtrapolationWarning, match="'a' is 1000, outside"):
        MODEL.linearize(far)
    stepper = MODEL.stepper()
    with pytest.warns(sw.ExtrapolationWarning, match="'a' is 1000, outside") as caught:
        for _ in range(3):
            stepper.step(far)
    assert len(caught) == 1


def test_an_own_model_takes_the_newest_row_first_too():
    u, y = plants.record(80)
    table = pd.DataFrame({"u": u, "y": y}, pd.RangeIndex(80, name="time")).iloc[::-1]
    dynamics = sw.Dynamics(lambda x, u, p: p["a"] * x + u, lambda x, u, p: x, {"a": 0.5}, 1)
    model = sw.fit(table["u"], table["y"], dynamics=dynamics, method="multistart", workers=1)
    for run in (model.simulate, model.states):
        assert_array_equal(run(table["u"], table["y"].iloc[-10:])[::-1], run(u, y[:10]))


@pytest.mark.parametrize("order", ORDERS.values(), ids=ORDERS)
def test_each_run_of_a_multiindex_starts_afresh(order):
    runs, time = np.repeat(["a", "b"], [25, 35]), 0.1 * np.r_[:25, :35]
    table = log(pd.MultiIndex.from_arrays([runs, time], names=["run", "time"])).iloc[order]
    u, y, both = table[INS], table[OUTS], (slice(25), slice(25, 60))
    early = y[y.index.get_level_values("time") < 0.95]

    def apart(run):
        return np.concatenate([run(U[rows], Y[rows]) for rows in both])[order]

    assert_array_equal(MODEL.simulate(u), apart(lambda u, _: MODEL.simulate(u)))
    assert_array_equal(MODEL.band(u, early)[1], apart(lambda u, y: MODEL.band(u, y[:10])[1]))
    for measured in (y, y.sort_index(), Y[order]):
        assert_array_equal(MODEL.predict(u, measured), apart(MODEL.predict))
    one = MODEL.simulate(u, early.loc[["b"]])
    assert_array_equal(one, np.r_[MODEL.simulate(U[:25]), MODEL.simulate(U[25:], Y[25:35])][order])
    with pytest.raises(sw.DataError, match="2 runs"):
        MODEL.simulate(u, Y[:10])
