"""`fit`, `simulate` and `score`, as a user runs them."""

import json
import os
import shutil
import subprocess
import sys
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import plants
import pytest
from models import random_model

import saddlewalk as sw
from saddlewalk.cli import main
from saddlewalk.data.records import Channel

FIT = ["fit", "log.csv", "-u", "VALVE", "-y", "level", "--states", "1", "--hidden", "2"]


@pytest.fixture
def run(monkeypatch, capsys, tmp_path):
    """Runs a command in a folder with a log and a model; gives its status, output and errors."""
    monkeypatch.chdir(tmp_path)
    u, y = plants.record(120)
    pd.DataFrame({"time": 0.1 * np.arange(120), "valve": u, "level": y}).to_csv(
        "log.csv", index=False
    )
    shutil.copy("log.csv", "copy.csv")
    Path("keras.json").write_text('{"class_name": "Sequential"}')
    random_model(inputs=("valve",), outputs=("level",), seed=3).save("model.json")

    def run(*words):
        monkeypatch.setattr(sys, "argv", ["saddlewalk", *words])
        monkeypatch.setattr("saddlewalk.model.ensemble.warned", lambda *_: None)
        with pytest.raises(SystemExit) as end:
            main()
        return end.value.code, *capsys.readouterr()

    return run


def test_fit_then_score_and_simulate_agree_with_python(run):
    status, out, errors = run(*FIT, "--test", "copy.csv", "--single")
    assert status == 0
    assert all(line.startswith(("note: ", "Compiling")) for line in errors.splitlines())
    assert "held-out" in out
    assert "include training data" in out
    model, log = sw.load("model.json"), pd.read_csv("log.csv")
    assert (len(model.members), model.dt) == (1, pytest.approx(0.1))

    assert (
        run("simulate", "model.json", "log.csv", "-o", "out.csv", "--warmup", "20", "--band")[0]
        == 0
    )
    result = pd.read_csv("out.csv")
    assert list(result) == ["time", "level", "level low", "level high"]
    np.testing.assert_allclose(result.level, model.simulate(log.valve, log.level[:20])[:, 0])

    [score] = json.loads(run("score", "model.json", "log.csv", "--warmup", "20", "--json")[1])
    assert score["rmse"] == pytest.approx(np.sqrt(np.mean((result.level - log.level)[20:] ** 2)))
    assert score["rmse"] < 0.02 < score["linear_rmse"]


def test_simulate_needs_no_outputs_and_ignores_those_after_the_warm_up(run):
    log = pd.read_csv("log.csv")
    log[["time", "valve"]].to_csv("inputs.csv", index=False)
    log.assign(level=log.level[:20]).to_csv("start.csv", index=False)
    results = []
    for name, options in [("inputs", []), ("start", []), ("log", ["--warmup", "20"])]:
        assert run("simulate", "model.json", f"{name}.csv", "-o", "out.csv", *options)[0] == 0
        results.append(pd.read_csv("out.csv").level.to_numpy())
    np.testing.assert_allclose(results[1], results[2], rtol=1e-6)
    np.testing.assert_allclose(results[0], sw.load("model.json").simulate(log.valve)[:, 0])


def test_another_sample_time_is_refused_or_resampled(run):
    log = pd.read_csv("log.csv")
    log.assign(time=2 * log.time).to_csv("slow.csv", index=False)
    status, _, errors = run("score", "model.json", "slow.csv")
    assert status == 1
    assert "0.2 s, but must be 0.1 s" in errors
    assert "error: slow.csv: the sample time" in run(*FIT, "--test", "slow.csv", "-o", "new")[2]
    assert not Path("new").exists()
    assert run("simulate", "model.json", "slow.csv", "-o", "out.csv", "--resample")[0] == 0
    assert len(pd.read_csv("out.csv").dropna()) == 120


def test_a_log_with_some_of_the_outputs_is_scored_on_those(run):
    random_model(inputs=("valve",), outputs=("flow", "level")).save("model.json")
    scores = json.loads(run("score", "model.json", "log.csv", "--json")[1])
    assert [score["output"] for score in scores] == ["level"]


def test_a_log_with_no_clock_says_what_is_assumed_and_takes_dt(run):
    log = pd.read_csv("log.csv")[::2]
    log.to_csv("timed.csv", index=False)
    log.drop(columns="time").to_csv("bare.csv", index=False)
    assert "taken to be 0.1 s apart" in run("score", "model.json", "bare.csv")[2]
    assert "0.2 s, but must be 0.1 s" in run("score", "model.json", "bare.csv", "--dt", "0.2")[2]
    _, out, errors = run("score", "model.json", "bare.csv", "--dt", "0.2", "--resample")
    assert out == run("score", "model.json", "timed.csv", "--resample")[1]
    assert "no clock" not in errors


@pytest.mark.parametrize("names", [("valve", "level"), ("valve [V]", "level [mm]")])
def test_a_log_in_other_units_and_newest_first_gives_the_same_run(run, names):
    model, log = sw.load("model.json"), pd.read_csv("log.csv")
    if "[" in names[0]:  # fitted to a table that pandas read
        replace(model, inputs=(Channel(names[0]),), outputs=(Channel(names[1]),)).save("model.json")
    other = (log * [1, 1e3, 1e-3])[::-1].set_axis(["time", "valve [mV]", "level [m]"], axis=1)
    other.to_csv("other.csv", index=False)
    errors = run("simulate", "model.json", "other.csv", "-o", "out.csv", "--warmup", "20")[2]
    expected = model.simulate(log.valve, log.level[:20])[::-1, 0]
    np.testing.assert_allclose(pd.read_csv("out.csv")[names[1]], expected)
    assert "converted from 'm' to the model's 'mm'" in errors


def test_a_text_input_keeps_its_coding_and_a_fresh_log_is_unseen(run):
    log = pd.read_csv("log.csv")
    log["mode"] = np.repeat(["MAN", "AUTO", "OFF", "MAN", "OFF", "AUTO"], 20)
    log["level"] = log["mode"].map({"AUTO": 1.0, "MAN": 5.0, "OFF": 2.0}) + log.valve
    log.to_csv("log.csv", index=False)
    later = log[:60].assign(mode="OFF", level=2 + log.valve[::-1].to_numpy()[:60])
    later.assign(valve=later.level - 2).to_csv("off.csv", index=False)
    words = [*FIT[:-3], "0", "--hidden", "0", "-u", "mode", "-o", "keras.json", "--overwrite"]
    _, out, errors = run("fit", "--test", "off.csv", *words[1:])
    assert "never saw" in out, errors
    assert json.loads(run("score", "keras.json", "off.csv", "--json")[1])[0]["rmse"] < 1e-3
    later.assign(mode="CAS").to_csv("new.csv", index=False)
    assert "'mode' holds 'CAS'" in run("score", "keras.json", "new.csv")[2]


def test_a_name_that_the_terminal_cannot_show_is_escaped(tmp_path):
    (tmp_path / "log.csv").write_text("time,\u0394p\n0,1\n1,3\n", "utf-8-sig")
    command = [sys.executable, "-m", "saddlewalk", "inspect", tmp_path / "log.csv"]
    shown = subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert rb"\u0394p" in shown


def test_a_name_like_a_formula_stays_text(run):
    random_model(inputs=("valve",), outputs=("=cmd()",)).save("model.json")
    run("simulate", "model.json", "log.csv", "-o", "out.csv")
    assert list(pd.read_csv("out.csv")) == ["time", "'=cmd()"]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["fit", "log.csv", "-u", "valv", "-y", "level"], "choose from 'time', 'valve', 'level'"),
        (["fit", "log.csv", "-u", "level", "-y", "level"], "both an input and an output"),
        (["fit", "absent.csv", "-u", "valve", "-y", "level"], "absent.csv: No such file"),
        ([*FIT, "-o", "log.csv"], "will not be overwritten"),
        ([*FIT, "-o", "absent/model.json"], "cannot write absent/model.json"),
        ([*FIT, "-o", "copy.csv"], "not a saddlewalk model: choose another name"),
        ([*FIT, "-o", "keras.json"], "not a saddlewalk model: choose another name"),
        ([*FIT, "--report", "copy.csv"], "not a saddlewalk report"),
        (["simulate", "model.json", "log.csv", "-o", "copy.csv"], "not an earlier simulation"),
        (["export", "model.json", "--to", "casadi", "-o", "copy.csv"], "not a CasADi function"),
        ([*FIT, "--test", "copy.csv", "keras.json"], "keras.json follows a test log"),
        ([*FIT, "--test=copy.csv", "keras.json"], "keras.json follows a test log"),
        (["score", "model.json", "log.csv", "--dt", "0.5"], "steps of 0.1 s, but --dt is 0.5"),
        (["score", "model.json", "log.csv", "--dt", "0"], "positive number"),
        ([*FIT, "flow"], "its own -u or -y"),
        (["simulate", "model.json", "log.csv", "-o", "out.xlsx"], "written as CSV"),
        ([*FIT, "--seed", "-1"], "seed must be"),
        ([*FIT, "--checkpoint", "log.csv"], "not a checkpoint"),
        (["simulate", "model.json", "log.csv", "-o", "model.json"], "will not be overwritten"),
        (["simulate", "log.csv", "log.csv", "-o", "out.csv"], "not a saddlewalk model"),
        (["score", "model.json", "log.csv", "--warmup", "500"], "nothing to score"),
    ],
)
def test_bad_input_gets_one_line_and_changes_no_file(run, tmp_path, words, cause):
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    status, out, errors = run(*words)
    assert (status, out, errors.count("\n")) == (1, "", 1)
    assert cause in errors
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_help_loads_no_numerical_library():
    trace = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "saddlewalk", "fit", "--help"],
        capture_output=True,
        text=True,
        check=True,
    )
    assert "--time-limit" in trace.stdout
    assert not any(name in trace.stderr for name in ("numpy", "numba", "pandas"))


@pytest.mark.parametrize(
    ("clock", "ranges", "more"),
    [
        ({"time [ms]": 100 * np.arange(120)}, ["4..4.9", "11.."], []),
        ({}, ["41..50", "111.."], []),
        ({}, ["41..50", "111.."], ["--dt", "0.1"]),
        ({"sample": np.arange(1000, 1120)}, ["1040..1049", "1110..2000"], ["--dt", "0.1"]),
        (
            {"stamp": pd.date_range("2024-03-12 23:59:49", periods=120, freq="100ms")},
            ["2024-03-12 23:59:53..2024-03-12T23:59:53.9", "2024-03-13.."],
            [],
        ),
        (
            {"stamp": pd.date_range("2024-03-12 23:59:49+01:00", periods=120, freq="100ms")},
            ["2024-03-12T22:59:53Z..2024-03-12T23:59:53.9+01:00", "2024-03-13.."],
            [],
        ),
    ],
)
def test_excluded_stretches_end_the_records(run, clock, ranges, more):
    u, y = plants.record(120)
    pd.DataFrame(clock | {"valve": u, "level": y}).to_csv("log.csv", index=False)
    options = [f"--exclude={text}" for text in ranges] + more
    status, out, errors = run("score", "model.json", "log.csv", "--json", *options)
    assert status == 0 and "20 rows excluded" in errors
    with warnings.catch_warnings(action="ignore"):
        scores = sw.load("model.json").score([u[:40], u[50:110]], [y[:40], y[50:110]])
    assert [row["rmse"] for row in json.loads(out)] == pytest.approx([s.rmse for s in scores])


def test_a_fit_leaves_out_what_is_excluded(run):
    status, out, _ = run(*FIT[:-1], "0", "--exclude", "..0.9", "--exclude", "5..5", "-o", "m.json")
    training = sw.load("m.json").training
    assert (status, training.samples, training.records) == (0, 109, 2) and "11 rows excluded" in out


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("20..30", "matches no row: log.csv runs from 0 to 11.9"),
        ("5..4", "matches no row"),
        ("4-5", "such as 0..11.9"),
        ("2024-03-12..", "such as 0..11.9"),
        ("0..", "every usable row is excluded"),
    ],
)
def test_a_bad_range_is_named(run, text, cause):
    for command in (FIT, ["report", "model.json", "log.csv"]):
        status, _, errors = run(*command, "--exclude", text)
        assert status == 1 and cause in errors
