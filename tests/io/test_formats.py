"""Workbooks, and MATLAB, NumPy and Parquet files."""

import datetime
import gzip
import pickle
import struct
import zlib

import numpy as np
import openpyxl
import pandas as pd
import pytest
import scipy.io
from numpy.testing import assert_allclose, assert_array_equal

import saddlewalk as sw
from saddlewalk.data.dataset import as_dataset
from saddlewalk.data.signals import index_clock
from saddlewalk.io import limits

T = np.arange(20) * 0.5
U, Y = np.random.default_rng(0).normal(size=(2, 20))


def check(table, dt=0.5, names=("u", "y")):
    assert_array_equal(table[list(names)], np.c_[U, Y])
    assert table.attrs["dt"] == dt


def save_workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_workbook(tmp_path):
    start = datetime.datetime(2024, 3, 12, 23, 55)
    data = [[None, start + datetime.timedelta(minutes=k), k + 0.125, f"{k},5"] for k in range(20)]
    path = save_workbook(
        tmp_path / "log.xlsx",
        About=[["Operator", "Bob"], ["Gain", 2]],
        Run=[["Rig 4"], [], [None, "Time", "u [V]", 7], *data, [], [None, "Total", 1, 2]],
        Other=[["a"], [1.5], [2.5], [3.5]],
    )
    table = sw.read(path)
    assert (table.attrs["dt"], table.attrs["units"]) == (60, {"u": "V"})
    assert_array_equal(table[["u", "7"]], np.arange(20)[:, None] + [0.125, 0.5])
    assert "'Other'" in table.attrs["notes"][-1]
    assert_array_equal(sw.read(path, sheet="other")["a"], [1.5, 2.5, 3.5])
    with pytest.raises(sw.DataError, match="choose from 'About', 'Run', 'Other'"):
        sw.read(path, sheet="Rnu")


def test_a_sheet_that_would_fill_the_memory_is_refused(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1000000"] = 1
    book.save(tmp_path / "far.xlsx")
    with pytest.raises(sw.DataError, match="over the limit"):
        sw.read(tmp_path / "far.xlsx")


def signals(fields, *rows):
    return np.array(list(rows), dtype=[(field, object) for field in fields])


MATLAB = {
    "loose vectors": {"t": T, "u": U, "y": Y[:, None], "gains": np.ones(3), "note": "text"},
    "sample time": {"u": U, "y": Y, "Ts": 0.5},
    "sample rate": {"run": {"u": U, "y": Y, "fs": 2}},
    "Simulink": {
        "out": {
            "time": T,
            "signals": signals(["values", "dimensions", "label"], (U, 1, "u"), (Y, 1, "y")),
        }
    },
    "dSPACE": {
        "rec1": {
            "X": signals(["Name", "Data", "Unit"], ("", T, "s")),
            "Y": signals(["Name", "Data", "Unit"], ("u", U, "V"), ("y", Y, "m")),
        }
    },
}


@pytest.mark.parametrize("content", MATLAB.values(), ids=MATLAB)
def test_matlab(tmp_path, content):
    scipy.io.savemat(tmp_path / "log.mat", content, do_compression=True)
    check(sw.read(tmp_path / "log.mat"))


@pytest.mark.parametrize("version", ["4", "5"])
def test_matlab_matrix_with_time_in_its_first_row(tmp_path, version):
    scipy.io.savemat(tmp_path / "log.mat", {"ans": np.array([T, U, Y])}, format=version)
    check(sw.read(tmp_path / "log.mat"), names=["ans2", "ans3"])


def test_matlab_runs_of_different_lengths(tmp_path):
    runs = {"long": {"u": np.ones(50), "y": np.ones(50)}, "short": {"u": U, "y": Y, "Ts": 0.5}}
    scipy.io.savemat(tmp_path / "log.mat", runs)
    assert "'short.u'" in sw.read(tmp_path / "log.mat").attrs["notes"][0]
    check(sw.read(tmp_path / "log.mat", sheet="short"))


@pytest.mark.filterwarnings("ignore")  # The writer is noisy.
@pytest.mark.parametrize("version", ["v7", "v7.3"])
def test_matlab_table_and_vectors(tmp_path, version):
    import matio

    frame = pd.DataFrame({"time": T, "u": U, "y": Y})
    for content in ({"log": frame}, {name: frame[[name]].to_numpy() for name in frame}):
        matio.save_to_mat(str(tmp_path / "log.mat"), content, version=version)
        check(sw.read(tmp_path / "log.mat"))


def test_parquet(tmp_path):
    index = pd.date_range("2024-03-12", periods=20, freq="500ms", tz="Europe/Oslo")
    pd.DataFrame({"u [V]": U, "y": Y, "mode": "auto"}, index).to_parquet(tmp_path / "log.parquet")
    table = sw.read(tmp_path / "log.parquet")
    check(table)
    table.to_parquet(tmp_path / "again.parquet")
    again = sw.read(tmp_path / "again.parquet")
    check(again)
    assert (list(again), again.attrs["units"]) == (list(table), {"u": "V"})


def test_numpy(tmp_path):
    np.savez(tmp_path / "log.npz", u=U, y=Y, dt=0.5)
    check(sw.read(tmp_path / "log.npz"))
    np.save(tmp_path / "log.npy", np.c_[T, U, Y])
    check(sw.read(tmp_path / "log.npy"), names=["column2", "column3"])


class Touches:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.touch, ()


def test_pickled_arrays_are_never_loaded(tmp_path):
    np.savez(tmp_path / "log.npz", u=U, y=Y, extra=np.array([Touches(tmp_path / "ran")]))
    assert "pickle" in sw.read(tmp_path / "log.npz").attrs["notes"][0]
    assert not (tmp_path / "ran").exists()


def test_limits_on_unpacked_size(tmp_path, monkeypatch):
    monkeypatch.setitem(limits.MOST_BYTES, "NumPy archive", 1000)
    monkeypatch.setattr(limits, "MOST_VALUES", 100)
    np.savez_compressed(tmp_path / "log.npz", u=np.zeros(1000))
    pd.DataFrame({"u": np.zeros(1000)}).to_parquet(tmp_path / "log.parquet")
    for name in ("log.npz", "log.parquet"):
        with pytest.raises(sw.DataError, match="over the limit"):
            sw.read(tmp_path / name)


def test_files_that_are_cut_short(tmp_path):
    np.savez(tmp_path / "log.npz", u=U)
    scipy.io.savemat(tmp_path / "log.mat", {"u": U})
    pd.DataFrame({"u": U}).to_parquet(tmp_path / "log.parquet")
    save_workbook(tmp_path / "log.xlsx", Run=[[1], [2]])
    for path in list(tmp_path.iterdir()):
        path.write_bytes(path.read_bytes()[:200])
        with pytest.raises(sw.DataError, match="damaged"):
            sw.read(path)


def test_text_with_a_workbook_suffix(tmp_path):
    pd.DataFrame({"t": T, "u": U, "y": Y}).to_csv(tmp_path / "log.xls", sep="\t")
    check(sw.read(tmp_path / "log.xls"))


def cell(*items):
    cells = np.empty(len(items), dtype=object)
    for i, item in enumerate(items):
        cells[i] = item
    return cells


def test_matlab_sample_time_is_that_of_the_chosen_struct(tmp_path):
    content = {"controller": {"Ts": 0.01}, "a": {"u": Y, "Ts": 9}, "b": {"u": U, "y": Y, "Ts": 0.5}}
    scipy.io.savemat(tmp_path / "log.mat", content)
    check(sw.read(tmp_path / "log.mat"))
    assert sw.read(tmp_path / "log.mat", sheet="a").attrs["dt"] == 9


def timeseries(data, unit, **time):
    info = {"Units": "minutes", "Length": len(data), "Time_": [], **time}
    return {
        "Name": "unnamed",
        "Data_": data,
        "Time_": [],
        "TimeInfo": info,
        "DataInfo": {"Units": unit},
    }


def test_matlab_timeseries_each_with_its_clock(tmp_path):
    u = timeseries(U[None, None], "V", Start_=0, Increment_=0.5, Length=20)
    scipy.io.savemat(tmp_path / "log.mat", {"u": u, "y": timeseries(Y[:10], "m", Time_=T[::2])})
    table = sw.read(tmp_path / "log.mat")
    assert (table.attrs["dt"], table.attrs["units"]) == (30, {"time": "s", "u": "V", "y": "m"})
    assert_array_equal(table["u"], U)
    assert_array_equal(table["y"].iloc[::2], Y[:10])


@pytest.mark.parametrize("runs", [1, 2])
def test_matlab_iddata_beside_a_lone_clock(tmp_path, runs):
    data = {
        "InputData": cell(*[U[:, None]] * runs),
        "OutputData": cell(*[Y[:, None]] * runs),
        "InputName": cell("u"),
        "OutputName": cell("y"),
        "OutputUnit": cell("m"),
        "Ts": cell(*[500.0] * runs),
        "TimeUnit": "milliseconds",
    }
    scipy.io.savemat(tmp_path / "log.mat", {"tout": np.arange(999.0), "z": data})
    table = sw.read(tmp_path / "log.mat")
    check(table.iloc[-20:])
    assert table.attrs["units"]["y"] == "m"
    assert [len(record) for record in as_dataset(table["u"], table["y"]).records] == [20] * runs


def test_matlab_structs_are_joined_on_request(tmp_path):
    scipy.io.savemat(tmp_path / "log.mat", {"a": {"u": U, "t": T}, "b": {"t": T[::2], "y": Y[:10]}})
    table = sw.read(tmp_path / "log.mat", sheet="a,b")
    assert_array_equal(table[["u", "y"]].iloc[::2], np.c_[U[::2], Y[:10]])


@pytest.mark.filterwarnings("ignore")  # The writer is noisy.
def test_matlab_timetable_keeps_its_units(tmp_path):
    mattables = pytest.importorskip("matio.utils.converters.mattables")
    import matio

    stored = mattables.timetable_to_mat(pd.DataFrame({"u": U, "y": Y}, pd.to_timedelta(T, "s")))
    stored["any"][0, 0]["varUnits"] = cell(np.array(["V"]), np.array(["m"]))[None]
    timetable = matio.utils.matclass.MatlabOpaque(properties=stored, classname="timetable")
    matio.save_to_mat(str(tmp_path / "log.mat"), {"log": timetable}, version="v7")
    table = sw.read(tmp_path / "log.mat")
    check(table)
    assert table.attrs["units"] == {"Time": "s", "u": "V", "y": "m"}


def test_a_compressed_mat_file_is_refused_by_its_stated_size(tmp_path):
    packed = zlib.compress(struct.pack("<II", 14, 2**31) + bytes(100))
    header = b"MATLAB 5.0".ljust(124) + b"\0\1IM"
    (tmp_path / "log.mat").write_bytes(header + 3 * (struct.pack("<II", 15, len(packed)) + packed))
    with pytest.raises(sw.DataError, match=r"6\.0 GiB, over the limit of 4 GiB"):
        sw.read(tmp_path / "log.mat")


def test_parquet_with_a_range_for_a_clock_and_a_binary_column(tmp_path):
    index = pd.RangeIndex(0, 10_000, 500, name="time_ms")
    frame = pd.DataFrame({"u": U, "y": Y, "raw": b"\xff\x00", "mode": ["on", "auto"] * 10}, index)
    frame.astype({"mode": "category"}).to_parquet(tmp_path / "log.parquet")
    table = sw.read(tmp_path / "log.parquet")
    check(table)
    assert list(table["mode"].cat.categories) == ["auto", "on"]
    assert "'raw'" in table.attrs["notes"][0]


def test_parquet_runs_stay_apart_though_their_clock_runs_on(tmp_path):
    index = pd.MultiIndex.from_arrays([np.repeat(["a", "b"], 10), T], names=["run", "time"])
    table = pd.DataFrame({"u": U, "y": Y}, index)
    for _ in range(2):  # What `read` gives may be saved again.
        table.to_parquet(tmp_path / "log.parquet")
        table = sw.read(tmp_path / "log.parquet")
        check(table)
        assert [len(record) for record in as_dataset(table["u"], table["y"]).records] == [10, 10]


def test_parquet_with_time_and_tag_for_an_index(tmp_path):
    wide = pd.DataFrame({"u": U, "y": Y}, pd.Index(T, name="time"))
    for long in (wide.stack(), wide.unstack()):
        long.to_frame("x").to_parquet(tmp_path / "log.parquet")
        check(sw.read(tmp_path / "log.parquet"))


@pytest.mark.parametrize(
    ("form", "start", "step"),
    [
        ("hh:mm:ss.000", 0.5, 0.0025),
        ("[h]:mm:ss.000", 0, 0.0025),
        ("yyyy-mm-dd hh:mm:ss.000", 47924.5, 0.0025),
        ("hh:mm:ss", 0, 6 * 3600),
        ("hh:mm:ss", 0.75, 86400 * 4),
    ],
)
def test_times_in_a_sheet_are_read_as_they_are_stored(tmp_path, form, start, step):
    book = openpyxl.Workbook()
    book.active.append(["time", "u", "y"])
    for k in range(20):
        book.active.append([start + k * step / 86400, U[k], Y[k]])
        book.active.cell(k + 2, 1).number_format = form
    book.save(tmp_path / "log.xlsx")
    table = sw.read(tmp_path / "log.xlsx")
    seconds, _ = index_clock(table.index)
    assert_allclose(seconds - seconds[0], step * np.arange(20), rtol=0, atol=1e-8)


def test_a_visible_sheet_is_preferred(tmp_path):
    path = save_workbook(tmp_path / "log.xlsx", Old=[["a"], *[[1]] * 99], New=[["b"], [2], [3]])
    book = openpyxl.load_workbook(path)
    book["Old"].sheet_state = "hidden"
    book.save(path)
    assert (list(sw.read(path)), list(sw.read(path, sheet="Old"))) == (["b"], ["a"])


@pytest.mark.parametrize(
    ("content", "name"),
    [
        (b"%PDF-1.7\n1 0 obj\n2 0 obj\n", "a PDF document"),
        (b"\x89PNG\r\n\x1a\n" + bytes(20), "an image"),
        (b"SQLite format 3\0" + bytes(20), "SQLite"),
        (b"#ROSBAG V2.0\n1 2\n", "ROS bag"),
        (pickle.dumps([1.5]), "pickle"),
        (gzip.compress(b"1,2\n"), "compressed"),
        (np.random.default_rng(0).bytes(5000), "binary"),
        (np.sin(np.arange(999.0)).tobytes(), "binary"),
        (b'[\n {"t": 0, "u": 1},\n {"t": 1, "u": 2}\n]', "JSON"),
        (b'<?xml version="1.0"?>\n<row>\n1 2\n</row>', "XML"),
        (b"[pid]\nkp = 2\nki = 0.5\nkd = 0\n", "a list of settings"),
        (b"Made in 2031 by us\n" + b"and so the story goes on\n" * 9, "most lines are text"),
        (b"1 2\n3 4\n" + b"and so the story goes on\n" * 50, "most lines are text"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_no_table_is_refused_by_name(tmp_path, content, name):
    (tmp_path / "log.csv").write_bytes(content)
    with pytest.raises(sw.DataError, match=name):
        sw.read(tmp_path / "log.csv")
