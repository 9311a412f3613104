"""Text files as instruments, people and spreadsheets write them."""

import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import saddlewalk as sw
from saddlewalk.data.dataset import as_dataset
from saddlewalk.io import limits
from saddlewalk.io.formats import delimited
from saddlewalk.io.vendors.columns import PLACEHOLDERS

NAN = np.nan
U = [-1.5, 0.25, 3.0, -0.75, 2.5, 1.0, 0.5, -2.25]
Y = [1200.5, 1187.25, 1250.0, 1301.75, 1290.5, 1222.0, 1199.5, 1234.5]


def rows(form):
    return "".join(form.format(k=k, t=k / 10, u=U[k], y=Y[k]) + "\n" for k in range(8))


def german(content):
    return content.translate(str.maketrans(".,", ",."))


CSV = rows("{t},{u},{y}")
LVM = (
    "LabVIEW Measurement\t\nWriter_Version\t2\nSeparator\tTab\nDate\t2024/03/12\n"
    "Time\t10:15:02.5\n***End_of_Header***\t\n\t\nChannels\t2\t\t\nSamples\t8\t8\t\n"
    "Date\t2024/03/12\t2024/03/12\t\nTime\t10:15:02.5\t10:15:02.5\t\n"
    "Y_Unit_Label\tVolts\trpm\t\nX_Dimension\tTime\tTime\t\nX0\t0.0E+0\t0.0E+0\t\n"
    "Delta_X\t0.100000\t0.100000\t\n***End_of_Header***\t\t\t\nX_Value\tu\ty\tComment\n"
)
SPELLINGS = {
    "plain": "t,u,y\n" + CSV,
    "old Mac": ("t,u,y\n" + CSV).replace("\n", "\r"),
    "CR CR LF": ("t,u,y\n" + CSV).replace("\n", "\r\r\n"),
    "quoted": '"t","u","y"\n' + rows('"{t}","{u}","{y}"'),
    "padded": "t , u , y\n" + rows("{t} , {u} , {y} "),
    "pipes": "t|u|y\n" + rows("{t}|{u}|{y}"),
    "trailing separator": "t,u,y\n" + rows("{t},{u},{y},"),
    "leading separator": ",t,u,y\n" + rows(",{t},{u},{y}"),
    "decimal comma": "sep=;\nt;u;y\n" + german(rows("{t};{u};{y}")),
    "quoted decimal comma": "t,u,y\n" + german(rows('"{t}"."{u}"."{y}"')),
    "blanks and decimal comma": "t u y\n" + german(rows("{t} {u} {y}")),
    "thousands commas": "t,u,y\n" + rows('{t},{u},"{y:,}"'),
    "thousands points": "t\tu\ty\n" + german(rows("{t}\t{u}\t{y:,}")),
    "typographic minus": "t,u,y\n" + CSV.replace("-", "\u2212"),
    "Fortran": "t u y\n" + rows("{t:.6E} {u:14.6E} {y:14.6E}").replace("E", "D"),
    "units in cells": "t,u,y\n" + rows("{t},{u} V,{y}rpm"),
    "commented names": "# made by savetxt\n# t u y\n" + rows("{t:.18e} {u:.18e} {y:.18e}"),
    "names with other separator": "# t u y\n" + CSV,
    "commas over blanks": "% t,u,y\n" + rows("{t} {u} {y}"),
    "aligned units": "t (s)   u (V)   y (rpm)\n-----   -----   ----\n" + rows("{t:5}{u:8}{y:9}"),
    "title of three words": "Time series log\n\nt u y\n" + rows("{t} {u} {y}"),
    "settings": 'Rig 5" pipe,,\nGain,1.5,2.5\n100,2,3\nOperator,Bob,x\nt,u,y\n' + CSV,
    "settings under names": "t,u,y\nGain,1.5,2.5\n" + CSV,
    "groups": "clock,input,output\nt,u,y\ns,V,rpm\n" + CSV,
    "comment inside": "t,u,y\n" + CSV.replace("0.3,", "# valve opened, 3, 4, 5\n\n0.3,"),
    "repeated names": "t,u,y\n" + CSV.replace("0.3,", "t,u,y\n0.3,"),
    "footer": "t,u,y\n" + CSV + ",,\nTotal,2.75,9886\nEnd of log\n\x1a",
    "stray quote": "t,u,y,note\n" + rows("{t},{u},{y},ok").replace("ok", '"6 inch', 1),
    "line break in a cell": "t,u,y,note\n" + rows('{t},{u},{y},"a\nb"'),
    "milliseconds": "time_ms,u,y\n" + rows("{k}00,{u},{y}"),
    "Unix milliseconds": "timestamp,u,y\n" + rows("1700000000{k}00,{u},{y}"),
    "rate among settings": "# Sample rate: 10 Hz\nu,y\n" + rows("{u},{y}"),
    "row names of R": '"time","u","y"\n' + rows('"{k}",{t},{u},{y}'),
    "date and time apart": "Date;Time;u;y\n" + rows("12.03.2024;10:00:00,{k};{u};{y}"),
    "aligned stamps": "Date Time u y\n" + rows("2024-03-12 10:00:00.{k} {u} {y}"),
    "minutes and seconds": "Time,u,y\n" + rows("15:02.{k},{u},{y}"),
    "zoned stamps": "when,u,y\n" + rows("2024-03-12T10:00:00.{k}+01:00,{u},{y}"),
    "month names": "when,u,y\n" + rows('"Mar 12, 2024 1:00:00.{k} PM",{u},{y}'),
    "LabVIEW": LVM + rows("{t}\t{u}\t{y}"),
    "LabVIEW without X": LVM + rows("\t{u}\t{y}"),
    "Campbell TOA5": '"TOA5","Site","CR1000","1234","Std.32","CPU:a.CR1","5678","Fast"\n'
    '"TIMESTAMP","RECORD","u","y"\n"TS","RN","Volts","Deg C"\n"","","Smp","Avg"\n'
    + rows('"2024-03-12 10:00:00.{k}",{k},{u},{y}'),
    "Rigol": "X,u,y,Start,Increment,\nSequence,Volt,Volt,-3.0e-01,1.0e-01\n" + rows("{k},{u},{y},"),
    "Tektronix MSO": "Model,MSO54\nHorizontal Units,s,s\nSample Interval,0.1,0.1\n"
    "Record Length,8,8\nVertical Units,V,V\n,,\nLabel,,\nTIME,u,y\n" + CSV,
    "LeCroy": "LECROY,1234,Waveform\nSegments,1,Size\nTime,u,y\n" + CSV,
    "sign apart": "t,u,y\n" + rows("{t},{u},+ {y}"),
    "a clock for each signal": "t1,u,t2,y\n" + rows("{t},{u},{t},{y}"),
    "a mode named like a total": "mode,t,u,y\n" + rows("max,{t},{u},{y}"),
    "time, tag, value": "Time,Tag,Value\n" + rows("{t},u,{u}\n{t},y,{y}"),
}


@pytest.mark.parametrize("content", SPELLINGS.values(), ids=SPELLINGS)
def test_every_spelling_gives_the_same_record(read, content):
    table = read(content)
    data = as_dataset(table[["u"]], table["y"])
    assert data.dt == table.attrs["dt"] == pytest.approx(0.1, rel=1e-5)
    (record,) = data.records
    assert_array_equal(record.u[:, 0], U)
    assert_array_equal(record.y[:, 0], Y)


@pytest.mark.parametrize(
    ("spelling", "units"),
    [
        ("units in cells", ("V", "rpm")),
        ("aligned units", ("V", "rpm")),
        ("groups", ("V", "rpm")),
        ("LabVIEW", ("Volts", "rpm")),
        ("Campbell TOA5", ("Volts", "Deg C")),
        ("Rigol", ("Volt", "Volt")),
        ("Tektronix MSO", ("V", "V")),
    ],
)
def test_units(read, spelling, units):
    found = read(SPELLINGS[spelling]).attrs["units"]
    assert (found["u"], found["y"]) == units


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
def test_encodings(read, encoding):
    table = read("Zeit [s];Länge [µm];T [°C]\r\n" + rows("{t};{u};{y}\r"), encoding)
    assert table.attrs["units"] == {"Zeit": "s", "Länge": "µm", "T": "°C"}
    assert_array_equal(table["T"], Y)


def test_scope_with_numbers_for_names(read):
    table = read("x-axis,1,2\nsecond,Volt,Volt\n" + rows("-99{k}.0E-09,{u:+E},{y:+E}"))
    assert list(table) == ["x-axis", "1", "2"]
    assert (table.attrs["dt"], table.attrs["units"]["2"]) == (1e-9, "Volt")
    assert_array_equal(table["1"], U)


def test_scope_with_settings_beside_the_data(read):
    settings = ["Record Length,3.0e+01", "Sample Interval,1.0e-03", "Source,CH1", *[","] * 27]
    table = read("".join(f"{s},, {k * 1e-3:.6f}, {k % 4}.5,\n" for k, s in enumerate(settings)))
    assert (table.shape, table.attrs["dt"]) == ((30, 2), 1e-3)
    assert_array_equal(table.iloc[:, 1], np.arange(30) % 4 + 0.5)


def test_preamble_that_looks_numeric(read):
    top = "MIN=0\t-1\t-5\nMAX=9,5\t1\t5\nDEC=1\t3\t4\n"
    names = 'DEF="Zeit" t / s\t"Weg" s_A1 / m\t"Kraft oben" F / N\n'
    table = read(top + names + german(rows("{t}\t{u}\t{y}")))
    assert table.attrs["units"] == {"Zeit": "s", "Weg": "m", "Kraft oben": "N"}
    assert_array_equal(table["Weg"], U)


def test_no_header(read):
    table = read(rows("  {t:.6e}\t  {u:.6e}\t  {y:.6e}\t"))
    assert (list(table), table.attrs["dt"]) == (["column1", "column2", "column3"], 0.1)
    assert_array_equal(table["column3"], Y)


def test_sample_time_in_the_first_row_only(read):
    table = read('"u","y","Ts",\n' + rows("{u},{y},,").replace(",,", ",4,", 1))
    assert (list(table), table.attrs["dt"]) == (["u", "y"], 4)


def test_historian(read):
    top = "Time,A-1,Quality,B-2,Quality\n,A-1,,B-2,\n,TOP FLOW,,FEED HEAT,\n,MBBL/D,,DEG F,\n"
    table = read(
        top + "10-01-2015 23:58:00,2.,G,5.,G\n10-01-2015 23:59:00,0.,B,6.,G\n"
        "10-02-2015 00:00:00,3.,G,-9999.,G\n10-02-2015 00:01:00,4.,G,7.,G\n"
    )
    assert (table.attrs["dt"], table["Time"].iloc[0].month) == (60, 10)
    assert table.attrs["units"] == {"A-1": "MBBL/D", "B-2": "DEG F"}
    assert_array_equal(table[["A-1", "B-2"]], [[2, 5], [NAN, 6], [3, NAN], [4, 7]])


def test_quality_before_each_value(read):
    table = read("t,Quality,a,Quality,b\n0,G,1,G,5\n1,G,2,B,6\n2,B,3,G,7\n")
    assert_array_equal(table[["a", "b"]], [[1, 5], [2, NAN], [NAN, 7]])
    assert list(table["b Quality"]) == ["G", "B", "G"]


def test_microseconds_since_boot(read):
    table = read("timestamp,output[0]\n" + rows("1{k}2718{k},{u}"))
    assert list(table) == ["timestamp", "output[0]"]
    assert table.attrs["dt"] == pytest.approx(0.1, rel=1e-4)


def test_a_temperature_or_a_ramp_is_no_clock(read):
    assert read("T,t,ramp\n" + rows("{y},{u},{t}")).attrs["dt"] is None


def test_names_that_look_like_units(read):
    assert list(read("Date,2024-03-12\nV,T\n" + rows("{u},{y}"))) == ["V", "T"]
    assert list(read("V(out),I(R1)\n" + rows("{u},{y}"))) == ["V(out)", "I(R1)"]


def test_time_options(read):
    content = "a,b,y\n" + rows("{k}0,{t},{y}")
    assert read(content, time="A", time_unit="ms").attrs["dt"] == 0.01
    assert read(content, time=2, time_unit="min").attrs["dt"] == 6
    assert read(SPELLINGS["plain"], time="none").attrs["dt"] is None


def test_a_counter_shows_gaps_but_no_sample_time(read):
    table = read("sample,u\n" + "".join(f"{k},{k % 3}\n" for k in [*range(9), *range(20, 25)]))
    data = as_dataset(table["u"])
    assert (data.dt, [len(record) for record in data.records]) == (None, [9, 5])


@pytest.mark.parametrize(
    "stamps",
    [
        ["23:59:00", "00:00:00", "00:01:00"],
        ["1/2/24 11:59 PM", "1/3/24 12:00 AM", "1/3/24 12:01 AM"],
        ["01/02/2024 23:59", "02/02/2024", "02/02/2024 00:01"],
        ["31-Jan-2024 23:59:00", "01-Feb-2024 00:00:00", "01-Feb-2024 00:01:00"],
        ["2024-03-31 01:59+01:00", "2024-03-31 03:00+02:00", "2024-03-31 03:01+02:00"],
        ["45363.9993055556", "45364", "45364.0006944444"],
    ],
)
def test_clocks_run_on_through_midnight(read, stamps):
    table = read("time,u\n" + "".join(f"{stamp},1.5\n" for stamp in stamps))
    data = as_dataset(table["u"])
    assert (data.dt, data.notes) == (60, ())


def test_ambiguous_dates_need_the_option(read):
    content = "time,u\n" + rows("01/02/2024 10:0{k},{u}") + rows("03/02/2024 10:0{k},{u}")
    with pytest.raises(sw.DataError, match=r"01/02/2024.*--day-first"):
        read(content)
    assert read(content, day_first=True)["time"].iloc[-1].month == 2
    assert read(content, day_first=False)["time"].iloc[-1].month == 3


def test_ambiguous_decimal_mark_needs_the_option(read):
    content = "u;y\n1,234;5\n2,500;6\n3,125;7\n"
    with pytest.raises(sw.DataError, match=r"1,234.*--decimal"):
        read(content)
    assert read(content, decimal=",")["u"].iloc[0] == 1.234
    assert read(content, decimal=".")["u"].iloc[0] == 1234


def test_one_column(read):
    assert_array_equal(read("y\n" + german(rows("{u}")))["y"], U)
    assert_array_equal(read("Motor speed\n" + rows("{u}"))["Motor speed"], U)
    assert_array_equal(read('y\n1.5\n""\n2.5\nNaN\n3\n')["y"], [1.5, NAN, 2.5, NAN, 3])


def test_missing_and_spoilt_cells_keep_their_rows(read):
    table = read(
        "u,y,on\nNaN,NaN,\n1,OVER,true\n2,#DIV/0!,FALSE\n#N/A,4,true\n5,6,true\n7,8\n9,1\n"
    )
    assert_array_equal(table["u"], [NAN, 1, 2, NAN, 5, 7, 9])
    assert_array_equal(table["y"], [NAN, NAN, NAN, 4, 6, 8, 1])
    assert_array_equal(table["on"], [NAN, 1, 0, 1, 1, NAN, NAN])
    assert "1 cell of column 'y' held no number (such as 'OVER')" in table.attrs["notes"][0]


def test_outputs_in_the_first_rows_only(read):
    table = read("u,y\n" + "".join(f"{k % 5},{k if k < 20 else ''}\n" for k in range(1000)))
    assert (len(table), table["y"].count()) == (1000, 20)


def test_rows_of_separators_mark_a_gap_where_no_clock_does(read):
    assert_array_equal(read("u,y\n1,2\n,\n,\n3,4\n,\n,\n")["u"], [1, NAN, NAN, 3])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("u,y\n", "no rows of numbers"),
        ("\1\2\3\4\n1\n", "not text"),
        ("t,u,y\n" + CSV + "0.8,1,234.5,2\n", "has 4 cells"),
        ("t,u,y\n" + CSV + "t,y,u\n" + CSV, "second table"),
        ("t u y\n" + rows("{t} {u} {y}").replace(" 3.0", ""), "2 of 3 values"),
    ],
)
def test_refusals_name_the_cause(read, content, message):
    with pytest.raises(sw.DataError, match=message):
        read(content)


def test_batches_join_up(read, monkeypatch):
    monkeypatch.setattr(delimited, "BATCH_CHARACTERS", 500)
    # The decimal mark and the sparse column show only far down the file.
    cells = [f"{k};{k if k < 900 else f'{k},5'};{'' if k < 800 else k}\n" for k in range(1000)]
    table = read("t;u;y\n" + "".join(cells) + "End\n")
    assert_allclose(table["u"], np.arange(1000) + 0.5 * (np.arange(1000) >= 900))
    assert table["y"].count() == 200


READINGS = st.floats(allow_nan=False, allow_infinity=False).filter(lambda v: v not in PLACEHOLDERS)


@given(
    values=st.lists(st.tuples(*[READINGS] * 3), min_size=1, max_size=30),
    dialect=st.sampled_from([",.", ";.", ";,", "\t.", "\t,", " .", "|."]),
    above=st.sampled_from(["", "Bench 4\n\n", "# gain 2.5\n"]),
    below=st.sampled_from(["", "\n\n", "\nEnd of log\n"]),
)
def test_floats_read_back_exactly(tmp_path_factory, values, dialect, above, below):
    separator, mark = dialect
    lines = [separator.join(repr(value).replace(".", mark) for value in row) for row in values]
    path = tmp_path_factory.mktemp("floats") / "log.csv"
    path.write_text(above + "\n".join([separator.join(["a", "b", "c"]), *lines]) + below)
    table = sw.read(path)
    assert list(table) == ["a", "b", "c"]
    assert_array_equal(table, values)


@given(st.text('0123456789.,;:-/e "\t\n\n#ab[', max_size=80))
def test_any_text_gives_a_table_or_a_message(tmp_path_factory, content):
    path = tmp_path_factory.mktemp("text") / "log.csv"
    path.write_text(content)
    try:
        table = sw.read(path)
    except sw.DataError as error:
        assert "\n" not in str(error)
    else:
        assert len(table) and table.columns.is_unique


def test_a_plain_file_loads_no_other_reader(tmp_path):
    (tmp_path / "log.csv").write_text(SPELLINGS["plain"])
    script = "import sys, saddlewalk; saddlewalk.read(sys.argv[1]); print(*sys.modules)"
    modules = subprocess.check_output(
        [sys.executable, "-c", script, tmp_path / "log.csv"], text=True
    )
    assert not {"clevercsv", "matio", "python_calamine", "scipy", "numba"} & set(modules.split())


@pytest.mark.parametrize(
    ("names", "encoding"),
    [
        (["Время [мс]", "Расход", "Давление"], "cp1251"),
        (["时间(毫秒)", "阀门开度", "出口温度"], "gbk"),
        (["t [ms]", "Δp θ ω τ", "T °C"], "utf-8"),
        (["t [ms]", "Rücklauf", "T °C"], "cp1252"),
    ],
)
@pytest.mark.parametrize("above", ["", "Setting;on\n" * 200])
def test_code_pages_keep_their_names_and_their_clock(read, names, encoding, above):
    table = read(above + ";".join(names) + "\n" + rows("{k}00;{u};{y}"), encoding)
    assert (list(table)[1:], table.attrs["dt"]) == (names[1:], 0.1)


def test_the_encoding_option(read):
    assert list(read("t,圧力,ポンプ\n" + CSV, "cp932", encoding="cp932")) == ["t", "圧力", "ポンプ"]
    with pytest.raises(sw.DataError, match="no encoding 'klingon'"):
        read(CSV, encoding="klingon")


@pytest.mark.parametrize(
    "content",
    ["1" * 2**21, CSV * 99 + "1" * 2**23, "1," * 30_000, "a," * 10_000 + "b\n" + "1,2\n" * 10**5],
    ids=["line", "later line", "columns", "ragged"],
)
def test_limits_on_text(read, content):
    with pytest.raises(sw.DataError, match="the limit"):
        read(content)


def test_a_huge_text_file_is_refused_unread(read, monkeypatch):
    monkeypatch.setitem(limits.MOST_BYTES, "text file", 10)
    with pytest.raises(sw.DataError, match="over the limit"):
        read(CSV)
