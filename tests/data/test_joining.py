import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from saddlewalk.data.dataset import as_dataset
from saddlewalk.data.resampling import on_one_clock

RNG = np.random.default_rng(0)
CHANGES = np.r_[0, np.cumsum(RNG.integers(3, 40, 12))]
STEPS = RNG.normal(size=13)[np.searchsorted(CHANGES, np.arange(400), side="right") - 1]
FLOW, LEVEL = RNG.normal(size=(2, 400))


def logged(values, name, rows=slice(None), late=0.0, dated=True):
    seconds = (2.0 * np.arange(400) + late)[rows]
    index = pd.Timestamp("2024", tz="UTC") + pd.to_timedelta(seconds, unit="s")
    return pd.Series(values[rows], index if dated else pd.Index(seconds, name="time"), name=name)


def only(values, rows):
    sparse = np.full(len(values), np.nan)
    sparse[rows] = values[rows]
    return sparse


def test_a_change_is_held_and_a_rare_sample_is_not():
    mode = pd.Series(["MAN", "AUTO"], logged(FLOW, "", [0, 100]).index)
    lab = logged(LEVEL, "", slice(5, None, 30), late=0.4)
    signals = {"valve": logged(STEPS, "", CHANGES), "flow": logged(FLOW, ""), "lab": lab}
    table, notes = on_one_clock(signals | {"mode": mode})
    assert (table.index == signals["flow"].index).all() and table.attrs["held"] == ["valve", "mode"]
    assert_array_equal(table.iloc[:, :3], np.c_[STEPS, FLOW, only(LEVEL, slice(5, None, 30))])
    assert list(table["mode"]) == ["MAN"] * 100 + ["AUTO"] * 300
    assert not any("left out" in note for note in notes)


@pytest.mark.parametrize("dated", [True, False])
@pytest.mark.parametrize("rows", [slice(0, None, 10), CHANGES + 1], ids=["steady", "irregular"])
def test_series_on_separate_clocks_are_one_record(rows, dated):
    valve, flow = logged(STEPS, "valve", CHANGES, dated=dated), logged(FLOW, "flow", dated=dated)
    valve.attrs["units"] = "%"
    level = logged(LEVEL, "level", rows, dated=dated)
    for u in ([valve, flow], {"valve": valve, "flow": flow[::-1]}):
        data = as_dataset(u, level)
        (record,) = data.records
        assert data.dt == 2 and [(c.name, c.unit) for c in data.inputs] == [
            ("valve", "%"),
            ("flow", ""),
        ]
        assert_array_equal(record.u, np.c_[STEPS, FLOW])
        assert_array_equal(record.y[:, 0], only(LEVEL, rows))


def test_series_of_one_length_are_paired_by_time_and_not_by_place():
    (record,) = as_dataset(
        logged(FLOW, "u", slice(0, 390)), logged(LEVEL, "y", slice(10, 400))
    ).records
    assert_array_equal(np.c_[record.u, record.y], np.c_[FLOW, only(LEVEL, slice(10, None))][:390])


def test_a_slow_input_is_held_but_not_through_an_outage():
    u = only(FLOW, np.r_[0:200:4, 300:400:4])
    first, second = as_dataset(u, LEVEL).records
    assert_array_equal(first.u[:, 0], np.repeat(FLOW[:200:4], 4))
    assert_array_equal(second.y[:, 0], LEVEL[300:])


def test_signals_that_are_all_stored_on_change_come_onto_the_scan():
    rows = np.flatnonzero(np.random.default_rng(1).random(400) < 0.3)
    table, _ = on_one_clock({"u": logged(STEPS, "", CHANGES), "y": logged(LEVEL, "", rows)})
    assert_array_equal(table["u"], STEPS[: rows[-1] + 1])
    assert_array_equal(table["y"].iloc[rows], LEVEL[rows])


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.lists(st.lists(st.integers(0, 300), min_size=1, max_size=40), min_size=1, max_size=4))
def test_each_value_is_in_the_table_or_is_counted(stamps):
    signals = {
        f"s{i}": pd.Series(np.arange(len(time), dtype=float), 0.1 * np.array(time))
        for i, time in enumerate(stamps)
    }
    table, notes = on_one_clock(signals)
    assert table.index.is_monotonic_increasing and table.index.is_unique
    for name, signal in signals.items():
        lost = sum(int(note.split()[0]) for note in notes if f"of {name!r}" in note)
        assert table[name].nunique() + lost == len(signal)
