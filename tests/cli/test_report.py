from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
from models import random_inputs, random_model
from typer.testing import CliRunner

import saddlewalk as sw
from saddlewalk.cli.app import app
from saddlewalk.data.records import Channel

FIT = ("fit", "train.csv", "-u", "u", "-y", "y")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """Two logs and their model, which also stands in for the result of a fit."""
    monkeypatch.chdir(tmp_path)
    model = random_model()
    model.save("saved.json")
    for seed, name in enumerate(("train.csv", "test.csv")):
        u = random_inputs(model, 200, seed)
        pd.DataFrame({"u": u[:, 0], "y": model.simulate(u)[:, 0]}).to_csv(name, index=False)
    monkeypatch.setattr(sw, "fit", lambda *_, **__: model)


def run(*arguments):
    return CliRunner().invoke(app, arguments, catch_exceptions=False).output


def test_writes_the_page_and_prints_the_verdict():
    output = run("report", "saved.json", "train.csv", "test.csv", "-o", "a.html", "--horizon", "4")
    verdict = "The model follows these data closely, 4 samples ahead."
    assert output.startswith(f"{verdict}\nWrote the report a.html.\nnote: train.csv has no clock")
    page = Path("a.html").read_text("utf-8")
    assert "saved.json on train.csv and 1 more" in page and ">test.csv</td>" in page


@pytest.mark.parametrize("test", [None, "train.csv", "test.csv"])
def test_fit_says_which_data_its_report_shows(test):
    run(*FIT, "--report", "a.html", *(["--test", test] if test else []))
    page = Path("a.html").read_text("utf-8")
    assert ("These are the training data" in page) == (test != "test.csv")
    assert ("These are test data" in page) == (test == "test.csv")


@pytest.mark.parametrize(
    "arguments",
    [
        ("report", "saved.json", "test.csv", "-o", "test.csv"),
        ("report", "saved.json", "test.csv", "-o", "saved.json"),
        (*FIT, "--report", "train.csv"),
        (*FIT, "--report", "model.json"),
        (*FIT, "--report", "absent/a.html"),
    ],
)
def test_refuses_a_bad_page_before_any_work(arguments):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    with pytest.raises(sw.SaddlewalkError):
        run(*arguments)
    assert before == {path: path.read_bytes() for path in Path().iterdir()}


def test_the_demo_replaces_only_its_own_reports(monkeypatch):
    model = random_model(dt=sw.systems.BOUC_WEN_DT)
    model = replace(model, inputs=(Channel("force"),), outputs=(Channel("position"),))
    monkeypatch.setattr(sw, "fit", lambda *_, **__: model)
    Path("saddlewalk-demo.html").write_text("mine")
    for _ in range(2):
        with pytest.warns(sw.ExtrapolationWarning):
            assert run("demo", "--samples", "256").endswith("report saddlewalk-demo-2.html.\n")
    assert Path("saddlewalk-demo.html").read_text() == "mine"
    assert "Bouc-Wen" in Path("saddlewalk-demo-2.html").read_text("utf-8")
