"""Invented logs in the layouts of real programs."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import saddlewalk as sw
from saddlewalk.data.dataset import as_dataset

FOLDER = Path(__file__).parent / "lookalikes"
NAN = np.nan
# The two signals that the files in the folder share.
STEPS = np.tile(np.repeat([2.0, 5.5, 3.25, 7.0], 5), 2)
WAVE = np.array([20.0, 20.842, 21.638, 22.345, 22.924, 23.347, 23.592, 23.652, 23.528])
U = np.array([1.5, 1.5, 1.5, 4.0, 4.0, 4.0, 2.5, 2.5, 2.5, 2.5, 0.5, 0.5])
Y = np.round(20 + 3 * np.sin(np.arange(12) / 3), 2)


def rows(form):
    return "".join(form.format(k=k, n=k + 1, u=U[k], y=Y[k]) + "\n" for k in range(12))


@pytest.mark.parametrize(
    ("file", "count", "dt", "u", "y", "units"),
    [
        ("influx_two_devices.csv", 9, 10, "power east", "temp east", ("", "")),
        ("influx_start_stop.csv", 15, 60, "power", "temp", ("", "")),
        ("meter_fraction_fast.csv", 36, 0.04, "Value", None, ("Volt DC", "")),
        ("plc_scope_pairs.csv", 30, 0.002, "Drive_Torque", "Axis_Speed", ("", "")),
        (
            "labview_bracket_in_name.lvm",
            25,
            0.002,
            "Drive (Filtered)",
            "Travel (Filtered)",
            ("Volts", "mm"),
        ),
        ("logger_serial_in_names.csv", 30, 3600, None, "Temp", ("", "°C")),
        ("wincc_long.csv", 15, 60, "Valve_Cmd", None, ("", "")),
    ],
)
def test_lookalikes(file, count, dt, u, y, units):
    table = sw.read(FOLDER / file)
    assert (len(table), table.attrs["dt"]) == (count, dt)
    assert tuple(table.attrs["units"].get(name, "") for name in (u, y)) == units
    if u:
        assert_array_equal(table[u], STEPS[:count])
    if y:
        assert_array_equal(table[y].iloc[:9], WAVE)


def test_influx_keeps_every_device():
    table = sw.read(FOLDER / "influx_two_devices.csv")
    assert list(table) == ["_time", "power east", "power west", "temp east", "temp west"]
    assert_allclose(table["temp west"], WAVE + 100)


def test_wincc_validity_and_markers():
    table = sw.read(FOLDER / "wincc_long.csv")
    assert list(table) == ["TimeString", "Valve_Cmd", "Bath_Temp"]
    assert_array_equal(table["Bath_Temp"].iloc[5:8], [23.347, NAN, 23.652])


def test_a_valve_that_is_stored_on_change_holds_its_value():
    table = sw.read(FOLDER / "home_history_two_entities.csv")
    assert (len(table), table.attrs["dt"]) == (30, 60)
    assert_array_equal(table["sensor.room"].iloc[:9], WAVE)
    # Each change comes 7.3 s after a row, so it shows in the next.
    assert_array_equal(table["sensor.valve"], [NAN, *STEPS[:29]])


def test_a_step_timer_is_no_clock_and_keeps_its_cells():
    table = sw.read(FOLDER / "cycler_step_time.csv")
    hours = [*range(6), *range(16), *range(4), *range(10)]
    assert_array_equal(table["Time"], 3600 * np.array(hours))
    assert table.index.is_monotonic_increasing
    assert len(as_dataset(table["Current"], table["Voltage"]).records) == 1


def test_a_fraction_of_a_second_joins_the_date_and_time():
    table = sw.read(FOLDER / "meter_fraction_slow.csv")
    milliseconds = 410 + np.cumsum([0] + [40] * 12 + [480] * 23)
    expected = pd.Timestamp("2031-03-17 08:00") + pd.to_timedelta(milliseconds, unit="ms")
    assert list(table.index) == list(expected)


def test_tables_side_by_side_keep_their_own_clocks():
    table = sw.read(FOLDER / "two_clocks.xlsx")
    angle, brake = table["angle"].dropna(), table["brake"].dropna()
    assert_allclose(angle.index, 0.4 * np.arange(10))
    assert_array_equal(angle.iloc[:9], WAVE)
    assert_allclose(brake.index, 0.1 * np.arange(36))
    assert_array_equal(brake, STEPS[:36])


def test_yaml_is_refused():
    with pytest.raises(sw.DataError, match="it is YAML"):
        sw.read(FOLDER / "topic_echo_yaml.csv")


def influx(result, columns, kind="double"):
    count = columns.count(",")
    return (
        f"#group,false,false{',true' * count}\n#datatype,string,long,dateTime:RFC3339,{kind}"
        f"{',string' * (count - 2)}\n#default,{result},{',' * count}\n,result,table{columns}\n"
    )


ISO = "2031-03-17T08:00:{k:02}Z"
SCOPE = (
    "Name\ttrial\nFile\tC:\\trial.csv\nStarttime of export\t135000000000000000\tMontag, 2. Mai\t"
    "15:56:24.376\n\n\n"
)
SEGMENT = (
    "Channels\t2\t\t\nSamples\t6\t6\t\nDate\t2031/03/17\t2031/03/17\t\n"
    "Time\t10:15:02.5\t10:15:02.5\t\nX0\t0.0E+0\t0.0E+0\t\nDelta_X\t1.000000\t1.000000\t\n"
    "***End_of_Header***\t\t\t\nX_Value\tu\ty\tComment\n"
)
LINES = rows("\t{u}\t{y}").splitlines(keepends=True)
# Each holds u and y, one second apart.
EXPORTS = {
    "InfluxDB, tables with other tags": (
        influx("_result", ",_time,_value,_field,_measurement")
        + rows(",,0," + ISO + ",{u},u,rig")
        + "\n"
        + influx("_result", ",_time,_value,_field,_measurement,host,room")
        + rows(",,1," + ISO + ",{y},y,rig,pi,cellar")
    ),
    "InfluxDB, pivoted": influx("mean", ",_time,u,_start,y")
    + rows(",,0," + ISO + ",{u},2031-03-17T08:00:00Z,{y}"),
    "InfluxDB, two results": (
        influx("u", ",_time,_value,_field")
        + rows(",,0," + ISO + ",{u},f")
        + "\n"
        + influx("y", ",_time,_value,_field")
        + rows(",,0," + ISO + ",{y},f")
    ),
    "InfluxDB 1": "name,tags,time,mean\n"
    + rows("rig,u,19315008{k:02}000000000,{u}")
    + rows("rig,y,19315008{k:02}000000000,{y}"),
    "WinCC, with a checksum": '"VarName";"TimeString";"VarValue";"Validity";"Time_ms";"Checksum"\n'
    + rows(
        '"u";"17.03.2031 9:00:{k:02}";{u};1;479243750{k:02}.5;"a{k}X"\n'
        '"y";"17.03.2031 9:00:{k:02}";{y};1;479243750{k:02}.6;"b{k}Y"'
    )
    .replace(".", ",")
    .replace("17,03,", "17.03.")
    + '"$RT_COUNT$";25;;;;\n',
    "FactoryTalk": ";Date,Time,Millitm,Tagname,Value,Status,Marker\n"
    + rows("03/17/2031,08:00:{k:02},250,u,{u},,\n03/17/2031,08:00:{k:02},250,y,{y},,").replace(
        ",,\n", ",,B\n", 2
    ),
    "historian with units and quality": "Tag,Description,Timestamp,Value,Units,Quality\n"
    + rows("u,Feed valve,17-Mar-31 08:00:{k:02},{u},%,Good")
    + rows("y,Bath,17-Mar-31 08:00:{k:02},{y},degC,Good"),
    "TwinCAT, one clock": SCOPE
    + "Name\tu\ty\nData-Type\tREAL64\tREAL64\nSampleTime[ms]\t1000\t1000\nOffset\t0\t0\n\n"
    + rows("{k}000\t{u}\t{y}")
    + "EOF\n",
    "TwinCAT, full stamps": SCOPE
    + "Name\tu\tName\ty\nData-Type\tREAL64\tData-Type\tREAL64\nPort\t851\tPort\t851\n\n"
    + rows("135000000{k:02}0000000\t{u}\t135000000{k:02}0000000\t{y}"),
    "LabVIEW, segments": "LabVIEW Measurement\t\nMulti_Headings\tYes\n***End_of_Header***\t\n\t\n"
    + "\t\n".join(SEGMENT + "".join(LINES[first : first + 6]) for first in (0, 6)),
    "LabVIEW, a clock for each": "Delta_X\t1.0\t\t1.0\t\n\nX_Value\tu\tX_Value\ty\tComment\n"
    + rows("{k}.000\t{u}\t{k}.000\t{y}"),
    "HOBO, year first": '"Plot Title: shed"\n"#","Date Time, GMT-04:00","u, % (LGR S/N: 1)",'
    '"y, °F (LGR S/N: 1, SEN S/N: 2, LBL: wall)","Stopped (LGR S/N: 1)"\n'
    + rows("{n},31/03/17 11:00:{k:02} AM,{u},{y},"),
    "Arbin": "Data_Point,Test_Time(s),Date_Time,Step_Time(s),Step_Index,u(A),y(V)\n"
    + "".join(
        f"{k + 1},{k}.004,03/17/2031 08:00:{k:02},{k % 5}.004,{k // 5 + 1},{U[k]},{Y[k]}\n"
        for k in range(12)
    ),
    "Maccor": "Today's Date 03/17/2031\nRec#\tCyc#\tStep\tTestTime\tStepTime\tu\ty\tState\n"
    + "".join(
        f"{k + 1}\t0\t{k // 5}\t  1d 00:00:{k}.00\t  0d 00:00:{k % 5}.00\t{U[k]}\t{Y[k]}\t"
        f"{'RCD'[k // 5]}\n"
        for k in range(12)
    ),
    "a step timer first": "Step Time,Total Time,u,y\n"
    + "".join(f"0:00:{k % 5:02},99:59:{k:02},{U[k]},{Y[k]}\n" for k in range(12)),
    "BioLogic": "EC-Lab ASCII FILE\nNb header lines : 4\n\nmode\ttime/s\tstep time/s\tu\ty\t\n"
    + "".join(f"1\t{k}.0E+000\t{k % 7}.0E+000\t{U[k]}\t{Y[k]}\n" for k in range(12)),
    "Gamry": "".join(f"GAIN{k}\tQUANT\t{k}\tGain (V)\n" for k in range(50))
    + "CURVE\tTABLE\t12\n\tPt\tT\tu\ty\tOver\n\t#\ts\tV vs. Ref.\tA\tbits\n"
    + rows("\t{k}\t{k}\t{u}\t{y}\t..a"),
    "CODESYS": "[key]; [value]\nName; Trace\nFlags; 16\n0.Variable; u\n0.Class; 14\n0.Data; \n"
    + rows("; {k}000; {u}")
    + "1.Variable; y\n1.Data; \n"
    + rows("; {k}000; {y}"),
    "ROS 2 with no names": "".join(
        f"{1931500800 + k},{500 + k % 2},base,{U[k]},{Y[k]}\n" for k in range(12)
    ),
    "rostopic": "%time,field.header.seq,field.header.stamp,field.header.frame_id,u,y\n"
    + rows("19315008{k:02}000001000,{n},19315008{k:02}000000000,base,{u},{y}"),
    "ROS 2": "header.stamp.sec,header.stamp.nanosec,header.frame_id,u,y\n"
    + rows("19315008{k:02},500000000,base,{u},{y}"),
    "PX4": "timestamp,timestamp_sample,u,ref_timestamp,y\n"
    + rows("1{k:02}000400,1{k:02}000000,{u},90000,{y}"),
    "calendar columns": "Year,Month,Day,Hour,Minute,Second,u,y\n"
    + rows("2031,3,17,8,0,{k},{u},{y}"),
    "pandas durations": "elapsed,u,y\n" + rows("2 days 00:00:{k:02},{u},{y}"),
    "two Tektronix channels": "".join(
        f"{setting},,{k},{U[k]},,{setting},,{k},{Y[k]},\n"
        for k, setting in enumerate(["Record Length,12", "Sample Interval,1", *[","] * 10])
    ),
}


@pytest.mark.parametrize("content", EXPORTS.values(), ids=EXPORTS)
def test_exports(read, content):
    table = read(content)
    names = ["u", "y"] if "u" in table else list(table)[-2:]
    assert [name[0] for name in names] in (["u", "y"], ["c", "c"])
    data = as_dataset(table[names[0]], table[names[1]])
    assert data.dt == table.attrs["dt"] == pytest.approx(1)
    (record,) = data.records
    assert_array_equal(np.c_[record.u, record.y], np.c_[U, Y])


def test_home_assistant_with_switches_modes_and_outages(read):
    stamp = "2031-03-17T08:{:02}:{:06.3f}Z".format
    events = [("binary_sensor.door", "off", 0, 0), ("binary_sensor.door", "on", 4, 31.5)]
    events += [("climate.room", "heat", 0, 0), ("climate.room", "auto", 7, 12.25)]
    events += [("number.target", 21, 0, 0), ("number.target", "unavailable", 2, 5)]
    events += [("number.target", 22.5, 3, 44)]
    events += [("sensor.room", y, k, 0) for k, y in enumerate(Y)]
    lines = [f"{entity},{state},{stamp(*time)}\n" for entity, state, *time in events]
    table = read("entity_id,state,last_changed\n" + "".join(lines))
    assert_array_equal(table["sensor.room"], Y)
    assert_array_equal(table["binary_sensor.door"], [0] * 5 + [1] * 7)
    assert list(table["climate.room"]) == ["heat"] * 8 + ["auto"] * 4
    assert_array_equal(table["number.target"], [21, 21, 21, NAN] + [22.5] * 8)


def test_wincc_within_a_second(read):
    lines = [
        f'"{tag}";"17.03.2031 08:00:0{k // 4}";{value[k]};1;{47924e6 + 1e6 / 3 + k / 0.3456:.4f}\n'
        for k in range(12)
        for tag, value in (("u", U), ("y", Y))
    ]
    table = read('"VarName";"TimeString";"VarValue";"Validity";"Time_ms"\n' + "".join(lines))
    assert (table.attrs["dt"], table.index[0]) == (0.25, pd.Timestamp("2031-03-17 08:00"))
    assert_array_equal(table[["u", "y"]], np.c_[U, Y])


def test_twincat_channels_at_two_rates(read):
    top = "Name\tfast\tName\tslow\nSampleTime[ms]\t0,5\tSampleTime[ms]\t2\n\n"
    cells = [f"{k / 2}\t{k}\t" + (f"{2 * k}\t{Y[k]}" if k < 12 else " \t ") for k in range(48)]
    table = read(SCOPE + top + "\n".join(cells).replace(".", ",") + "\nEOF\n")
    assert (list(table), table.attrs["dt"]) == (["time", "fast", "slow"], 0.0005)
    assert_array_equal(table["time"], np.arange(48) / 2)
    assert_array_equal(table["slow"].iloc[::4], Y)


def test_ignition_names_its_tags_by_number(read):
    table = read(
        "tagid,intvalue,floatvalue,t_stamp\n"
        + rows("11,,{y},19315008{k:02}000\n12,{k},,19315008{k:02}000")
    )
    assert table.attrs["dt"] == 1
    assert_array_equal(table[["tagid 11 floatvalue", "tagid 12 intvalue"]], np.c_[Y, range(12)])


def test_brackets_that_tell_names_apart_are_no_units(read):
    table = read("time,der(x),V(a),V(b),Heat [W](Hourly)\n" + rows("{k},{u},{y},{y},{u}"))
    assert list(table) == ["time", "der(x)", "V(a)", "V(b)", "Heat"]
    assert table.attrs["units"] == {"Heat": "W"}


def test_hobo_sensors_of_one_kind_go_by_their_labels(read):
    titles = [f'"Temp, °C (LGR S/N: 1, SEN S/N: {n}, LBL: {n}m)"' for n in (2, 5)]
    table = read(
        f'"#","Date Time, GMT+01:00",{",".join(titles)}\n'
        + rows("{n},03/17/31 08:{k:02}:00 AM,{u},{y}")
    )
    assert table.attrs["units"] == {"Temp 2m": "°C", "Temp 5m": "°C"}
