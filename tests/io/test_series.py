"""Long format, separate clocks, runs and labels, each told by its structure."""

import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import saddlewalk as sw
from saddlewalk.data.dataset import as_dataset

K = np.arange(40)
U = np.repeat([1.5, 4.0, 2.5, 0.5, 3.0], 8)
Y = np.round(20 + 3 * np.sin(K / 3), 2)
STAMPS = pd.date_range("2031-03-17 23:40", periods=40, freq="min")
CLOCKS = {"stamps": STAMPS, "seconds": 60.0 * K, "times of day": STAMPS.strftime("%H:%M:%S")}
ORDERS = {
    "by series": lambda rows: rows,
    "by time": lambda rows: rows.iloc[np.argsort(rows.index % 40, kind="stable")],
    "newest first": lambda rows: rows.iloc[::-1],
}


def text(frame):
    return frame.to_csv(index=False)


@pytest.mark.parametrize("order", ORDERS.values(), ids=ORDERS)
@pytest.mark.parametrize("clock", CLOCKS.values(), ids=CLOCKS)
def test_long_format_under_any_names(read, clock, order):
    wide = pd.DataFrame({"Zeit": clock, "u": U, "y": Y})
    table = read(text(order(wide.melt("Zeit", var_name="Stelle", value_name="Zahl"))))
    data = as_dataset(table["u"], table["y"])
    assert (data.dt, len(data.records)) == (60, 1)
    assert_array_equal(np.c_[data.records[0].u, data.records[0].y], np.c_[U, Y])


def test_shuffled_rows_with_two_keys(read):
    frames = [
        pd.DataFrame({"at": STAMPS, "site": site, "kind": kind, "x": Y + 10 * i})
        for i, (site, kind) in enumerate([("a", "p"), ("a", "q"), ("b", "p"), ("c", "p")])
    ]
    table = read(text(pd.concat(frames).sample(frac=1, random_state=0)))
    assert_allclose(table[["a p", "a q", "b p", "c p"]], Y[:, None] + [0, 10, 20, 30])


@pytest.mark.parametrize("key", ["probe", "sensor_id"])
def test_a_key_of_numbers(read, key):
    frames = [pd.DataFrame({"time": K, key: n, "x": Y + 5 * n}) for n in (3, 7)]
    table = read(text(pd.concat(frames).sort_values("time", kind="stable")))
    assert_allclose(table[[f"{key} 3", f"{key} 7"]], Y[:, None] + [15, 35])


def test_devices_that_report_in_turn_with_several_values(read):
    frames = [
        pd.DataFrame({"at": STAMPS + pd.Timedelta(n, "s"), "box": box, "a": U + n, "b": Y + n})
        for n, box in ((0, "east"), (7, "west"))
    ]
    table = read(text(pd.concat(frames).sort_values("at")))
    assert table.attrs["dt"] == 60
    assert_allclose(table[["east a", "east b", "west a", "west b"]], np.c_[U, Y, U + 7, Y + 7])


def test_tags_that_begin_like_comments(read):
    wide = pd.DataFrame({"at": STAMPS, "%MW100": U, "#level": Y})
    table = read(text(wide.melt("at")[["variable", "at", "value"]]))
    assert_array_equal(table[["%MW100", "#level"]], np.c_[U, Y])


def test_series_keep_their_units_and_lose_their_bad_values(read):
    long = pd.DataFrame({"at": STAMPS, "u": U, "y": Y}).melt("at", var_name="what", value_name="x")
    long["in"] = np.where(long["what"] == "u", "bar", "degC")
    long["quality"] = np.where(long.index == 43, 0, 192)
    table = read(text(long))
    assert table.attrs["units"] == {"u": "bar", "y": "degC"}
    assert_array_equal(table[["u", "y"]], np.c_[U, np.where(K == 3, np.nan, Y)])


def test_stamps_that_are_coarser_than_the_samples_lose_no_row(read):
    wide = pd.DataFrame({"at": STAMPS[K // 4], "u": U, "y": Y})
    table = read(text(ORDERS["by time"](wide.melt("at", var_name="what", value_name="x"))))
    assert_array_equal(table[["u", "y"]], np.c_[U, Y])


def test_the_hour_that_repeats_in_autumn_loses_no_value(read):
    stamps = pd.date_range("2031-10-25 23:00", periods=40, freq="10min", tz="UTC")
    wide = pd.DataFrame({"at": stamps.tz_convert("Europe/Oslo").tz_localize(None), "u": U, "y": Y})
    table = read(text(wide.melt("at", var_name="what", value_name="x").drop(index=43)))
    assert_array_equal(table[["u", "y"]], np.c_[U, np.where(K == 3, np.nan, Y)])


RANDOM = np.random.default_rng(0).integers(2, size=40)
MODES = {"stays": K // 7 % 2, "at random": RANDOM, "in turn": K % 2}
WIDE_CLOCKS = {
    "even": K,
    "coarse": K // 4,
    "restarted": K % 20,
    "uneven": np.cumsum(1 + RANDOM[::-1]),
    "twice at each step": K - K // 7,
}


@pytest.mark.parametrize("mode", MODES.values(), ids=MODES)
@pytest.mark.parametrize("time", WIDE_CLOCKS.values(), ids=WIDE_CLOCKS)
@pytest.mark.parametrize("signals", [{"y": Y}, {"step": K // 7, "u": U, "y": Y}], ids=["1", "3"])
def test_a_mode_is_no_key(read, time, mode, signals):
    labels = np.array(["MAN", "AUTO"])[mode]
    table = read(text(pd.DataFrame({"time": time, "mode": labels, **signals})))
    assert list(table["mode"].cat.categories) == ["AUTO", "MAN"]
    assert list(table["mode"]) == list(labels)
    assert_array_equal(table["y"], Y)


def test_spellings_of_one_label_are_joined(read):
    cells = ["AUTO", "AUTO", "Auto", "MAN", "", "MAN\u00a0", "n/a"]
    table = read("t,mode\n" + "".join(f"{k},{cell}\n" for k, cell in enumerate(cells)))
    assert list(table["mode"].cat.codes) == [0, 0, 0, 1, -1, 1, -1]


def test_a_rare_third_state_is_no_switch(read):
    cells = ["trip" if k == 502 else ("on", "off")[k // 9 % 2] for k in range(1000)]
    table = read("t,pump\n" + "".join(f"{k},{cell}\n" for k, cell in enumerate(cells)))
    assert list(table["pump"]) == cells


@pytest.mark.parametrize("key", ["run", "gear"])
@pytest.mark.parametrize("labels", [(1, 2), ("first", "second")])
def test_runs_one_after_another_stay_runs(read, key, labels):
    frames = [
        pd.DataFrame({key: label, "time": K, "u": U, "y": Y + i}) for i, label in enumerate(labels)
    ]
    table = read(text(pd.concat(frames)))
    records = as_dataset(table["u"], table["y"]).records
    assert_allclose([record.y[:, 0] for record in records], [Y, Y + 1])


def test_runs_sorted_by_time_are_parted(read):
    frames = [pd.DataFrame({"run": n, "time": K, "u": U, "y": Y + 9 * n}) for n in (0, 1)]
    table = read(text(pd.concat(frames).sort_values("time", kind="stable")))
    records = as_dataset(table["u"], table["y"]).records
    assert table.attrs["dt"] == 1
    assert_allclose([record.y[:, 0] for record in records], [Y, Y + 9])


@pytest.mark.parametrize("names", ["time,u,time,y", "t1,u,t2,y", "time_u,u,time_y,y"])
@pytest.mark.parametrize(("start", "step"), [(5, 1), (0, 2)])
def test_clocks_side_by_side_with_as_many_rows(read, names, start, step):
    table = read(names + "\n" + "".join(f"{k},{U[k]},{start + step * k},{Y[k]}\n" for k in K))
    assert table["u"].dropna().to_dict() == dict(zip(K, U, strict=True))
    assert table["y"].dropna().to_dict() == dict(zip(start + step * K, Y, strict=True))


@pytest.mark.parametrize(
    "other",
    [
        {"time_ms": 1000 * K + 3},
        {"device time": 1000 * K},
        {"unix time": 1.9e9 + K},
        {"step time": K % 9},
        {"step time": K % 25},
        {"charge time": np.minimum(K, 30)},
        {"when": STAMPS[0] + pd.to_timedelta(K, unit="s")},
    ],
    ids=lambda other: next(iter(other)),
)
def test_two_accounts_of_one_time_are_one_clock(read, other):
    table = read(text(pd.DataFrame({"time [s]": K, "u": U, **other, "y": Y})))
    assert table.attrs["dt"] == 1
    assert_array_equal(table[["u", "y"]], np.c_[U, Y])


def test_side_by_side_with_dates_and_without_is_refused(read):
    frames = [pd.DataFrame({"when": STAMPS[:30], "u": U[:30]}), pd.DataFrame({"time": K, "y": Y})]
    with pytest.raises(sw.DataError, match="'when', 'time'"):
        read(text(pd.concat(frames, axis=1)))


def test_a_row_for_each_message(read):
    frames = [pd.DataFrame({"time": K + 0.01, "u": U}), pd.DataFrame({"time": K, "y": Y})]
    table = read(text(pd.concat(frames).sort_values("time")))
    assert table.attrs["dt"] == 1
    assert_array_equal(table[["u", "y"]], np.c_[U, Y])


@pytest.mark.parametrize(
    ("name", "scale"), [("ms", 1000), ("Millitm", 1000), ("usec", 10**6), ("Teil", 1000)]
)
def test_fractions_by_name_or_by_behaviour(read, name, scale):
    whole = STAMPS[0] + pd.to_timedelta(K // 4, unit="s")
    table = read(text(pd.DataFrame({"time": whole, name: K % 4 * scale // 4, "y": Y})))
    assert table.attrs["dt"] == 0.25
    assert list(table["time"]) == list(whole)


def test_a_small_signal_beside_the_stamps_is_no_fraction(read):
    for name in ("level", "latency [ms]"):
        table = read(text(pd.DataFrame({"time": STAMPS, name: Y / 30})))
        assert list(table.index) == list(STAMPS)


def test_coarse_stamps_show_the_unit_of_a_finer_clock(read):
    k = np.arange(400)
    stamps = STAMPS[0] + pd.to_timedelta(k // 4, unit="s")
    table = read(text(pd.DataFrame({"when": stamps, "time": 250 * k, "y": np.sin(k)})))
    assert table.attrs["dt"] == 0.25


def test_times_of_day_keep_their_cells_over_midnight(read):
    table = read(text(pd.DataFrame({"time": CLOCKS["times of day"], "y": Y})))
    assert_array_equal(table["time"], (85200 + 60 * K) % 86400)
    assert_array_equal(table.index, 85200 + 60 * K)


@pytest.mark.parametrize(
    "form",
    [
        "%y/%m/%d %H:%M",
        "%Y%m%d%H%M",
        "%Y%m%dT%H%M%S",
        "%Y/%m/%d/%H:%M:%S.%f",
        "%a %b %d %H:%M:%S %Y",
        "%Y年%m月%d日 %p %I:%M",
    ],
)
def test_other_forms_of_stamps(read, form):
    stamps = STAMPS.strftime(form).str.replace("AM", "上午").str.replace("PM", "下午")
    table = read(text(pd.DataFrame({"time": stamps, "y": Y})))
    assert list(table.index) == list(STAMPS)


def test_a_time_in_an_unknown_form_is_named(read):
    table = read("time,y\n" + "".join(f"day {k} at noon,{Y[k]}\n" for k in K))
    assert "'time' is no clock" in table.attrs["notes"][0]


@st.composite
def logs(draw):
    """The lines of a log with faults, its numbers, which all differ, and the most in a row."""
    layout = draw(st.sampled_from(["wide", "long", "long by series", "pairs", "messages"]))
    rng = np.random.default_rng(draw(st.integers(0, 2**32 - 1)))
    count = draw(st.integers(2, 3))
    times = [
        np.cumsum(rng.integers(*draw(st.sampled_from([(1, 2), (2, 3), (0, 3), (1, 9)])), size))
        for size in rng.integers(8, 30, count)
    ]
    numbers = iter(1000.125 + rng.permutation(1000))
    stamp = draw(st.sampled_from([str, lambda t: str(STAMPS[0] + pd.Timedelta(t, "s"))]))
    events = [(t, i) for i, time in enumerate(times) for t in time]
    names = ["a", "b", "c"][:count]
    if layout == "wide":
        rows = [["time", *names]] + [[stamp(t), *(next(numbers) for _ in names)] for t in times[0]]
    elif layout == "pairs":
        rows = [[cell for name in names for cell in ("time", name)]]
        for k in range(max(map(len, times))):
            pairs = [(stamp(t[k]), next(numbers)) if k < len(t) else ("", "") for t in times]
            rows.append([cell for pair in pairs for cell in pair])
    elif layout == "messages":
        rows = [["time", *names]]
        for t, i in sorted(events):
            rows.append([stamp(t), *(next(numbers) if i == j else "" for j in range(count))])
    else:
        events = sorted(events) if layout == "long" else events
        rows = [["what", "time", "x"]] + [[names[i], stamp(t), next(numbers)] for t, i in events]
    for fault in draw(
        st.lists(st.sampled_from(["word", "empty", "cut", "long", "note"]), max_size=2)
    ):
        row = rows[draw(st.integers(1, len(rows) - 1))]
        if fault in ("word", "empty"):
            row[rng.integers(len(row))] = "oops" * (fault == "word")
        elif fault == "note":
            row[0] = f"# {row[0]}"
        else:
            row[:] = row[:-1] if fault == "cut" else [*row, next(numbers)]
    separator = draw(st.sampled_from(",;\t"))
    content = "".join(separator.join(map(str, row)) + "\n" for row in rows)
    most = max(line.count(".125") for line in content.splitlines())
    return content, {float(cell) for cell in re.findall(r"\d{4}\.125", content)}, most


@settings(max_examples=100)
@given(logs())
def test_nothing_vanishes_unannounced(tmp_path_factory, log):
    content, numbers, per_row = log
    path = tmp_path_factory.mktemp("logs") / "log.csv"
    path.write_text(content)
    try:
        table = sw.read(path)
    except sw.DataError as error:
        assert "cells, but the table has" in str(error)
        return
    kept = {float(cell) for cell in re.findall(r"\d{4}\.125", table.to_csv())}
    announced = 0
    for note in table.attrs["notes"]:
        if match := re.match(r"(\d+) (value|cell|row)s? .*: (left out|skipped)", note):
            announced += int(match[1]) * (per_row if match[2] == "row" else 1)
    assert kept <= numbers
    assert len(numbers - kept) <= announced, (content, table.attrs["notes"])
