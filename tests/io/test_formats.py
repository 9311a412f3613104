"""Workbooks, and MATLAB, NumPy and Parquet files."""

import datetime

import numpy as np
import openpyxl
import pandas as pd
import pytest
import scipy.io
from numpy.testing import assert_array_equal

import saddlewalk as sw
from saddlewalk.io import reading
from saddlewalk.io.formats import variables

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
    monkeypatch.setitem(reading.MOST_UNPACKED, "archive", 1000)
    monkeypatch.setattr(variables, "MOST_VALUES", 100)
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
