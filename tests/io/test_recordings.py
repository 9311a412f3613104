"""The formats of data loggers and of Modelica tools, written by their own libraries or by hand."""

import struct
import sys

import asammdf
import nptdms
import numpy as np
import pytest
import scipy.io
from numpy.testing import assert_allclose, assert_array_equal

import saddlewalk as sw

T = np.arange(20) * 0.5
U, Y = np.random.default_rng(0).normal(size=(2, 20))


def save_tdms(path, *channels):
    with nptdms.TdmsWriter(path) as file:
        file.write_segment([nptdms.ChannelObject(*channel) for channel in channels])
    return path


def waveform(step, start=0.0, unit=""):
    return {"wf_increment": step, "wf_start_offset": start, "unit_string": unit}


def test_tdms_waveforms_at_two_rates(tmp_path):
    channels = ("In", "u", U, waveform(0.5, unit="V")), ("Out", "y", Y[:5], waveform(2.0, 1.0))
    table = sw.read(save_tdms(tmp_path / "log.tdms", *channels))
    assert (table.attrs["dt"], table.attrs["units"]["u"]) == (0.5, "V")
    assert_array_equal(table["u"], U)
    assert table["y"].dropna().to_dict() == dict(zip([1, 3, 5, 7, 9], Y[:5], strict=True))


def test_tdms_groups_with_the_same_names_are_separate_runs(tmp_path):
    channels = [(run, n, v) for run, u in (("A", U), ("B", Y)) for n, v in (("Time", T), ("u", u))]
    path = save_tdms(tmp_path / "log.tdms", *channels, ("A", "gains", np.ones(3)))
    first, second = sw.read(path), sw.read(path, sheet="b")
    assert_array_equal(np.c_[first["u"], second["u"]], np.c_[U, Y])
    assert first.attrs["dt"] == 0.5
    assert all(name in " ".join(first.attrs["notes"]) for name in ("'B'", "'gains'"))


def test_mdf(tmp_path):
    gears = {"val_0": 0, "text_0": "low", "val_1": 1, "text_1": "high"}
    with asammdf.MDF(version="4.10") as file:
        file.append(
            [
                asammdf.Signal(U, T, name="u", unit="Nm", invalidation_bits=T == 1),
                asammdf.Signal(np.arange(20), T, name="scaled", conversion={"a": 0.5, "b": 3}),
                asammdf.Signal(np.arange(20) // 10, T, name="gear", conversion=gears),
            ]
        )
        file.append([asammdf.Signal(Y[:10], T[::2], name="y", unit="rpm")])
        file.save(tmp_path / "log.mf4")
    table = sw.read(tmp_path / "log.mf4")
    assert table.attrs["units"] == {"time": "s", "u": "Nm", "y": "rpm"}
    assert_array_equal(table["u"], np.where(T == 1, np.nan, U))
    assert_array_equal(table["scaled"], T + 3)
    assert list(table["gear"]) == ["low"] * 10 + ["high"] * 10
    assert_array_equal(table["y"].iloc[::2], Y[:10])
    assert list(sw.read(tmp_path / "log.mf4", sheet=2)) == ["time", "y"]


def save_ulog(path, **topics):
    def message(kind, payload):
        return struct.pack("<HB", len(payload), ord(kind)) + payload

    content = b"ULog\x01\x12\x35\x01" + bytes(8)
    for name in topics:
        content += message("F", f"{name}:uint64_t timestamp;double x;".encode())
    for number, (name, values) in enumerate(topics.items()):
        content += message("A", struct.pack("<BH", 0, number) + name.encode())
        for time, value in zip(T, values, strict=False):
            content += message("D", struct.pack("<HQd", number, int(1e6 * (time + 9)), value))
    path.write_bytes(content)
    return path


def test_ulog_topics_are_chosen_as_sheets_are(tmp_path):
    path = save_ulog(tmp_path / "log.ulg", armed=[1], motors=U, rates=Y)
    assert_array_equal(sw.read(path)["x"], U)
    assert_array_equal(sw.read(path, sheet="rates")["x"], Y)
    both = sw.read(path, sheet="motors,rates")
    assert (list(both), both.attrs["dt"]) == (["timestamp", "motors.x", "rates.x"], 0.5)
    with pytest.raises(sw.DataError, match="choose from 'armed', 'motors', 'rates'"):
        sw.read(path, sheet="rate")


def test_a_missing_library_names_the_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyulog", None)
    with pytest.raises(sw.DataError, match=r"ULog file.*saddlewalk\[files\]"):
        sw.read(save_ulog(tmp_path / "log.ulg", motors=U))


@pytest.mark.parametrize(
    ("kind", "scale", "offset"),
    [("uint8", 128, 128), ("int16", 2**15, 0), ("int32", 2**31, 0), ("float32", 1, 0)],
)
def test_wav(tmp_path, kind, scale, offset):
    sound = np.arange(-20, 20).reshape(20, 2) / 32
    scipy.io.wavfile.write(tmp_path / "log.wav", 44100, (sound * scale + offset).astype(kind))
    table = sw.read(tmp_path / "log.wav")
    assert_array_equal(table[["channel1", "channel2"]], sound)
    assert table.attrs["dt"] == pytest.approx(1 / 44100, rel=1e-12)


@pytest.mark.parametrize("layout", ["binTrans", "binNormal"])
def test_modelica(tmp_path, layout):
    def characters(*lines):
        return np.array([list(line.ljust(40)) for line in lines])

    matrices = {
        "name": characters("time", "gain.k", "pump.u", "der(tank.h)", "flange[1].f"),
        "description": characters("Time [s]", "Gain", "Drive [V]", "", "Force [N|kN]"),
        "dataInfo": np.array([[0, 1], [1, 2], [2, 2], [2, 3], [2, -3]], dtype=np.int32),
        "data_1": np.array([[0, 7.0], [9.5, 7.0]]),
        "data_2": np.c_[T, U, Y],
    }
    matrices = {n: m.T.copy() if layout == "binTrans" else m for n, m in matrices.items()}
    kind = {"Aclass": characters("Atrajectory", "1.1", "", layout)}
    scipy.io.savemat(tmp_path / "result.mat", kind | matrices, format="4")
    table = sw.read(tmp_path / "result.mat")
    assert_allclose(table[["pump.u", "der(tank.h)", "flange[1].f"]], np.c_[U, Y, -Y])
    assert table.attrs["units"] == {"time": "s", "pump.u": "V", "flange[1].f": "N"}
    assert (table.attrs["dt"], table.attrs["notes"]) == (0.5, ["1 parameter or constant: not read"])
