"""The examples of users' own models, at small size."""

import runpy
from dataclasses import replace
from pathlib import Path

import pytest

from saddlewalk.identify import own


@pytest.fixture(autouse=True)
def short_search(monkeypatch):
    monkeypatch.setattr(own, "PATIENCE", 6)


def example(name):
    return runpy.run_path(str(Path(__file__).parents[1] / "examples" / f"{name}.py"))


def test_bouc_wen_parameters():
    names = example("bouc_wen_parameters")
    model = names["main"](samples=384, method="multistart")
    for name, true in names["TRUE"].items():
        estimate = model.estimates[name]
        assert estimate.error < 0.03 * abs(true)
        assert estimate.value == pytest.approx(true, abs=4 * estimate.error)


def test_tanks():
    assert example("tanks")["main"](samples=300, method="multistart").rmse < 0.1


def test_gru(monkeypatch, capsys):
    monkeypatch.setattr(own, "POLICY", replace(own.POLICY, most_work=0))
    monkeypatch.setattr(own, "FEWEST_STEPS", 25)
    assert example("gru")["main"](units=7, count=6, method="multistart") > 40
    assert "no standard errors" in capsys.readouterr().out  # it was fitted without a matrix
