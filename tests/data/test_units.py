import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import saddlewalk as sw
from saddlewalk.data.dataset import as_dataset
from saddlewalk.data.units import SAME, conversion


@pytest.mark.parametrize(
    ("value", "old", "expected", "new"),
    [
        (100, "psi", 6.894757, "bar"),
        (250, "kPa", 2.5, "bar"),
        (250, "KPA", 2.5, "BAR"),
        (100, "psig", 6.894757, "bar(g)"),
        (1, "kg/cm2", 0.980665, "bara"),
        (100, "mmH2O", 980.665, "Pa"),
        (20, "degC", 293.15, "K"),
        (212, "°F", 100, "C"),
        (300, "Kelvin", 26.85, "deg C"),
        (60, "°C/min", 1, "K/s"),
        (2, "MW", 2e9, "mW"),
        (2, "F", 2e6, "µF"),
        (5, "mV", 0.005, "Volts"),
        (3.6, "m3/h", 1, "l/s"),
        (6, "m³/hr", 100, "LPM"),
        (3.6, "t/h", 1, "kg s-1"),
        (60, "RPM", 1, "Hz"),
        (60, "rpm", 2 * np.pi, "rad/s"),
        (180, "°", np.pi, "rad"),
        (2, "kNm", 2000, "N.m"),
        (1, "lbf-ft", 1.355818, "Nm"),
        (1, "g", 9.80665, "m/s^2"),
        (1, "kJ/(kg K)", 1000, "J/kg/K"),
        (1, "%", 1e4, "ppm"),
        (1, "kOhm", 1000, "Ω"),
    ],
)
def test_conversions(value, old, expected, new):
    scale, offset = conversion(old, new)
    assert scale * value + offset == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize(
    "pair",
    ["V Volts", "°C degC", "℃ C", "m3/h m³/h", "rpm 1/min", "bara bar", "Nm3/h NM3/H", "% pct"],
)
def test_spellings_of_one_unit(pair):
    assert conversion(*pair.split()) == SAME


@pytest.mark.parametrize(
    "pair", ["barg bar", "psia psig", "V A", "deg %", "rad/s 1/s", "dBm mW", "kNm3/h Nm3/h"]
)
def test_units_that_disagree_are_refused(pair):
    with pytest.raises(sw.DataError):
        conversion(*pair.split())


@pytest.mark.parametrize("pair", ["LSB V", "Nm3/h m3/h", "deg °C", "- %", "m**9**9**9 m", "m/ m"])
def test_units_that_are_not_understood(pair):
    assert conversion(*pair.split()) is None


def test_training_logs_are_put_in_the_units_of_the_first():
    kelvin = pd.Series(np.linspace(280, 300, 20), name="T")
    celsius = kelvin - 273.15
    kelvin.attrs["units"], celsius.attrs["units"] = "K", "°C"
    with pytest.warns(sw.DataWarning, match="converted from '°C'"):
        data = as_dataset([np.arange(20)] * 2, [kelvin, celsius])
    assert_allclose(data.records[1].y[:, 0], kelvin)
    assert data.outputs[0].unit == "K" and "converted" in data.notes[0]
    assert celsius.iloc[0] == pytest.approx(6.85)


def test_a_first_log_with_no_unit_does_not_hide_two_that_differ():
    logs = [pd.Series([1.0, 2.0], name="p") for _ in range(3)]
    logs[1].attrs["units"], logs[2].attrs["units"] = "bar", "MPa"
    with pytest.warns(sw.DataWarning, match="converted from 'MPa'"):
        assert_allclose(as_dataset(logs, [np.arange(2)] * 3).records[2].u[:, 0], [10, 20])


def test_equal_units_need_no_pint():
    script = (
        "import sys; from saddlewalk.data.units import conversion;"
        "conversion('V', 'V'); conversion('', 'V'); sys.exit('pint' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
