import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from saddlewalk import DataError, DataWarning
from saddlewalk.data.dataset import as_dataset
from saddlewalk.data.matching import one_sample
from saddlewalk.data.records import share_samples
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


def test_series_that_share_no_time():
    u = logged(FLOW, "u")
    with pytest.warns(DataWarning, match="paired in order"):
        assert_array_equal(as_dataset(u, logged(LEVEL, "y", late=1e5)).records[0].y[:, 0], LEVEL)
    with pytest.warns(DataWarning), pytest.raises(DataError, match="different clocks"):
        as_dataset(u, logged(LEVEL, "y", late=1e5 + np.arange(400)))
    long_ago = logged(STEPS, "valve", CHANGES, late=-1e5)
    (record,) = as_dataset([u, long_ago], logged(LEVEL, "y")).records
    assert (record.u[:, 1] == STEPS[-1]).all()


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


def test_the_sample_time_is_the_true_one_or_none():
    table = pd.DataFrame({"u": FLOW, "y": LEVEL}, pd.RangeIndex(0, 800, 2, name="time"))
    table.attrs["dt"] = 2.0
    means = table.groupby(np.arange(400) // 4).mean()
    means.attrs = table.attrs
    cases = [(table, 2), (table[::2], 4), (table[::2].reset_index(drop=True), None), (means, None)]
    for rows, dt in cases:
        data = as_dataset(rows["u"], rows["y"])
        assert data.dt == dt and any("attrs['dt']" in note for note in data.notes) == (dt is None)


def test_numbers_of_blocks_are_no_clock():
    table = pd.DataFrame({"u": FLOW, "y": LEVEL}, pd.Index(0.25 * np.arange(400), name="time in s"))
    table.attrs["dt"] = 0.25
    means = table.groupby(table.index // 2).mean()
    data = as_dataset(means["u"], means["y"])
    assert data.dt is None and "pass dt=" in data.notes[-1]
    assert as_dataset(means["u"], means["y"], dt=2).dt == 2
    with pytest.raises(DataError, match="sample time"):
        as_dataset(means["u"], means["y"], dt=0.25)
    dated = table.set_axis(pd.date_range("2024", periods=400, freq="250ms"))[::4]
    assert as_dataset(dated["u"], dated["y"]).dt == 1


@pytest.mark.parametrize("time_first", [False, True])
@pytest.mark.parametrize("clock", ["time", "dates", None])
def test_a_multiindex_holds_separate_runs(clock, time_first):
    table = pd.DataFrame({"u": FLOW, "y": LEVEL})
    runs = {"a": table[:150], "b": table[150:]}
    for run in runs.values():
        ticks = pd.RangeIndex(0, 2 * len(run), 2, name="time")
        dates = pd.date_range("2024", periods=len(run), freq="2s")
        run.index = {"time": ticks, "dates": dates, None: pd.RangeIndex(len(run))}[clock]
    table = pd.concat(runs, names=["batch"])
    table = table.swaplevel().sort_index() if time_first and clock else table
    for y in (table["y"], table["y"].to_numpy()):
        data = as_dataset(table[["u"]], y)
        assert [(r.name, len(r)) for r in data.records] == [("batch a", 150), ("batch b", 250)]
        assert_array_equal(np.vstack([np.c_[r.u, r.y] for r in data.records]), np.c_[FLOW, LEVEL])
        assert data.dt == (2 if clock else None)


@pytest.mark.parametrize("dtype", [object, "string", "category"])
def test_labels_are_coded_alike_in_every_table(dtype):
    def table(mode, pump):
        return pd.DataFrame({"mode": mode.split(), "pump": pump.split()}, dtype=dtype)

    tables = [table("MAN MAN MAN", "on off on"), table("OFF AUTO man.", "on on on")]
    data = as_dataset(tables, [LEVEL[:3]] * 2)
    assert [channel.name for channel in data.inputs] == ["mode=MAN", "mode=OFF", "pump"]
    assert_array_equal(data.records[0].u, [[1, 0, 1], [1, 0, 0], [1, 0, 1]])
    assert_array_equal(data.records[1].u, [[0, 1, 1], [0, 0, 1], [1, 0, 1]])
    later = table("OFF OFF", "on on")[["pump", "mode"]]
    assert_array_equal(as_dataset(later, inputs=data.inputs).records[0].u, [[0, 1, 1]] * 2)
    for sample in (later.iloc[0], dict(later.iloc[0]), ["OFF", "on"], [0, 1, 1]):
        assert_array_equal(one_sample(sample, data.inputs, "u"), [0, 1, 1])
    with pytest.raises(DataError, match=r"'mode' holds 'CAS'.*knows 'AUTO', 'MAN', 'OFF'"):
        as_dataset(table("MAN CAS", "on on"), inputs=data.inputs)
    with pytest.raises(DataError, match="'pump' holds 'tripped'"):
        one_sample({"mode": "MAN", "pump": "tripped"}, data.inputs, "u")


@pytest.mark.parametrize(
    ("u", "y", "cause"),
    [
        (["1.5", "Bad", "2"], [1, 2, 3], "does not hold numbers"),
        ([1, 2, 3], ["up", "down", "up"], "does not hold numbers"),
        (list("abcdefghijklm"), range(13), "13 different texts"),
    ],
)
def test_text_that_is_no_input_is_refused(u, y, cause):
    with pytest.raises(DataError, match=cause):
        as_dataset(pd.Series(u, name="a"), pd.Series(y, name="b"))


def test_on_and_off_are_the_same_as_words_and_as_numbers():
    words, numbers = pd.Series(["ON", "off", "ON"], name="a"), pd.Series([1, 0, 1], name="a")
    for trained, later in ((words, numbers), (numbers, words), (words, numbers > 0)):
        inputs = as_dataset(trained, LEVEL[:3]).inputs
        assert_array_equal(as_dataset(later, inputs=inputs).records[0].u[:, 0], numbers)
        assert one_sample({"a": later[0]}, inputs, "u") == 1


def test_shared_samples_are_found_in_any_part_and_not_by_chance():
    whole = as_dataset(STEPS[:300], LEVEL[:300])
    assert share_samples(whole, as_dataset(STEPS[:300].round(12), LEVEL[:300].round(12)))
    assert share_samples(whole, as_dataset(STEPS[250:], LEVEL[250:]))
    assert not share_samples(whole, as_dataset(STEPS[300:], LEVEL[300:]))
    assert not share_samples(whole, as_dataset(STEPS[:300], FLOW[:300]))
    at_rest = [
        as_dataset(np.r_[np.zeros(900), STEPS], np.r_[np.ones(900), y]) for y in (FLOW, LEVEL)
    ]
    assert not share_samples(*at_rest)
