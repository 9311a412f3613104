import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from saddlewalk import DataError
from saddlewalk.data.columns import pick
from saddlewalk.data.dataset import as_dataset, as_signals, by_row
from saddlewalk.data.records import Channel

U, Y = np.random.default_rng(0).normal(size=(2, 300))
AB = (Channel("a", "V"), Channel("b"))


def timed(time):
    index = pd.Index(np.asarray(time, dtype=float), name="time")
    return pd.DataFrame({"u": U[: len(time)], "y": Y[: len(time)]}, index)


def cut(table, **options):
    return as_dataset(table[["u"]], table["y"], **options)


def lengths(data):
    return [len(record) for record in data.records]


def test_forms_of_one_record_agree():
    u = np.arange(12).reshape(6, 2)
    for form in (u, np.asfortranarray(u), u.tolist(), [u], pd.DataFrame(u)):
        data = as_dataset(form, [1, 2, 3, 4, 5, 6])
        (record,) = data.records
        assert record.u.flags.c_contiguous and record.u.dtype == np.float64
        assert_array_equal(record.u, u)
        assert [c.name for c in data.inputs + data.outputs] == ["u1", "u2", "y"]


def test_arrays_are_not_copied_and_need_no_pandas():
    assert np.shares_memory(as_dataset(U, Y).records[0].u, U)
    script = (
        "import sys; from saddlewalk.data.dataset import as_dataset;"
        "as_dataset([1, 2], [3, 4]); sys.exit('pandas' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_several_records():
    data = as_dataset([U[:80], U[:200]], [Y[:80], Y[:200]], 0.1)
    assert (lengths(data), data.dt, data.notes) == ([80, 200], 0.1, ())


@pytest.mark.parametrize(
    ("u", "y", "message"),
    [
        (U, Y[:-1], "u has 300 rows and y has 299"),
        (np.array([U, U]), Y, "u looks transposed"),
        (U, Y[None], "y looks transposed"),
        (U, np.r_[Y[:-1], np.inf], "infinite.*row 300"),
        (["a", "b"], [1, 2], "text"),
        (U * 1j, Y, "complex"),
        (pd.Series(["1", "x"]), [1, 2], "does not hold numbers"),
        ([], [], "empty"),
        (np.ones((2, 3, 4)), Y, "several records go in a list"),
        ([U, U], [Y], "2 records, but y holds 1"),
        ([U, np.c_[U, U]], [Y, Y], r"u\[1\] has 2 columns, but u\[0\] has 1"),
        (U * np.nan, Y, "300 of 300 values of 'u'"),
        ([timed([0, 1, 2])["u"], timed([0, 2, 4])["u"]], None, "record 2: the sample time is 2"),
    ],
)
def test_bad_data_is_named(u, y, message):
    with pytest.raises(DataError, match=message):
        as_dataset(u, y)


@pytest.mark.parametrize("dt", [0, -1, np.nan, "fast"])
def test_bad_sample_time(dt):
    with pytest.raises(DataError, match="positive number"):
        as_dataset(U, Y, dt)


def test_columns_are_matched_to_a_model_by_name():
    table = pd.DataFrame({"B": Y, "a": U})
    assert_array_equal(as_signals(table, AB, "u"), np.c_[U, Y])
    assert np.isnan(as_dataset(table, inputs=AB, outputs=AB).records[0].y).all()
    with pytest.raises(DataError, match="'b'; its columns are 'c', 'a'"):
        as_signals(table.rename(columns={"B": "c"}), AB, "u")
    with pytest.raises(DataError, match="1 column, but the model has 2"):
        as_signals(U, AB, "u")
    with pytest.raises(DataError, match="transposed"):
        as_signals(np.array([U, Y]), AB, "u")


def test_missing_outputs_stay_and_missing_inputs_split():
    u, y = U.copy(), np.ma.masked_array(Y, np.arange(300) % 10 > 0)
    u[100:150] = np.nan
    data = as_dataset(u, y)
    assert lengths(data) == [100, 150]
    assert np.isnan(data.records[0].y).sum() == 90
    assert "50 of 300 values of 'u'" in data.notes[0] and "270 of 300" in data.notes[-1]


def test_jitter_is_accepted():
    time = (np.arange(300) + np.random.default_rng(1).normal(0, 0.02, 300)) * 0.1
    data = cut(timed(time))
    assert (data.dt, data.notes) == (0.1, ())
    assert_array_equal(data.records[0].u[:, 0], U)


@pytest.mark.parametrize(("dt", "digits"), [(1 / 750, 3), (0.1, 0), (0.025, 2)])
def test_stamps_with_too_few_digits(dt, digits):
    data = cut(timed(np.floor(np.arange(300) * dt * 10**digits + 1e-9) / 10**digits))
    assert (lengths(data), data.dt) == ([300], pytest.approx(dt, rel=0.04))
    assert_array_equal(data.records[0].u[:, 0], U)


def test_pandas_clocks():
    for index in (
        pd.date_range("2024", periods=9, freq="2s"),
        pd.timedelta_range(0, None, 9, "2s"),
    ):
        data = cut(timed(range(9)).set_axis(index).drop(index[4]))
        assert (data.dt, lengths(data)) == (2, [4, 4])


def test_rows_that_a_filter_removed_are_a_gap():
    table = pd.DataFrame({"u": U, "y": Y}).drop(range(100, 150))
    assert lengths(cut(table)) == [100, 150]


def test_the_clock_wins_over_the_sample_time_of_the_whole_file():
    table = timed(np.arange(300) * 0.1)
    table.attrs["dt"] = 0.1
    assert cut(table.iloc[::2]).dt == 0.2


def test_a_step_logged_at_the_instant_of_the_rest_state_is_kept():
    assert_array_equal(cut(timed([0, 0, 1, 2, 3, 4])).records[0].u[:, 0], U[:6])
    assert_array_equal(cut(timed([0, 1, 2, 2, 3, 4])).records[0].u[:, 0], U[[0, 1, 3, 4, 5]])


def test_restarts_split_and_other_orders_are_sorted():
    assert lengths(cut(timed([*range(20), *range(10)]))) == [20, 10]
    table = timed(range(50))
    for other in (table.iloc[::-1], table.sample(frac=1, random_state=0)):
        assert_array_equal(cut(other).records[0].u[:, 0], U[:50])


def test_an_uneven_clock_is_resampled():
    time = np.cumsum(np.random.default_rng(2).uniform(0.03, 0.17, 300))
    data = cut(timed(time).assign(u=np.sin(time), y=np.cos(time)))
    (record,) = data.records
    grid = time[0] + data.dt * np.arange(len(record))
    measured = ~np.isnan(record.y[:, 0])
    assert_allclose(record.u[:, 0], np.sin(grid), atol=0.004)
    assert_allclose(record.y[measured, 0], np.cos(grid[measured]), atol=0.004)
    assert "uneven" in data.notes[0] and "resampled" in data.notes[1]
    assert_allclose(by_row(data, [record.u])[0][:-1, 0], np.sin(time[:-1]), atol=0.006)


def test_another_sample_time_is_refused_or_resampled():
    table = timed(np.arange(6) * 0.2).assign(u=[0, 0, 0, 1, 1, 1])
    with pytest.raises(DataError, match=r"0\.2 s, but must be 0\.1 s.*resample"):
        cut(table, dt=0.1)
    (record,) = cut(table, dt=0.1, resample=True).records
    assert_array_equal(record.u[:, 0], [0] * 6 + [1] * 5)  # Steps stay steps.
    assert_array_equal(record.y[::2, 0], Y[:6])
    assert np.isnan(record.y[1::2]).all()  # No measurement is invented.


@given(
    runs=st.lists(st.tuples(st.integers(10, 40), st.integers(6, 500)), min_size=1, max_size=6),
    dt=st.sampled_from([1e-9, 0.004, 0.1, 60.0]),
    missing=st.sets(st.integers(2, 9)),
)
def test_records_tile_the_usable_rows(runs, dt, missing):
    steps = np.concatenate([[gap] + [1] * (rows - 1) for rows, gap in runs])
    table = timed(np.cumsum(steps) * dt)
    table.iloc[sorted(missing), 0] = np.nan
    data = cut(table)
    assert data.dt == dt
    assert_array_equal(by_row(data, [record.u for record in data.records])[0][:, 0], table["u"])
    for record in data.records:
        assert_allclose(np.diff(table.index[record.origin.rows]), dt)


def test_picking_columns():
    table = pd.DataFrame([[1, 2, 3, 4]], columns=["Speed", "1", "t", "T"])
    table.attrs["units"] = {"Speed": "rpm"}
    assert list(pick(table, ["SPEED", "1", "T", "3"])) == ["Speed", "1", "T", "t"]
    assert list(pick(table, [1])) == list(pick(table, ["speed (rpm)"])) == ["Speed"]
    with pytest.raises(DataError, match="no column 'sped'; choose from 'Speed', '1', 't', 'T'"):
        pick(table, ["sped"])
    with pytest.raises(DataError, match="twice"):
        pick(table, ["speed", 1])
