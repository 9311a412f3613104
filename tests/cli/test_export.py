import sys
from pathlib import Path

import casadi
import numpy as np
import pytest
from models import random_model

from saddlewalk.cli import main

MODEL = random_model(members=3)


@pytest.fixture
def export(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    MODEL.save("model.json")

    def run(*options):
        monkeypatch.setattr(sys, "argv", ["saddlewalk", "export", "model.json", *options])
        with pytest.raises(SystemExit) as stopped:
            main()
        return stopped.value.code, *capsys.readouterr()

    return run


def test_c_of_the_pool_in_double(export):
    printed = "wrote tank.h\nwrote tank.c\nwrote tank_example.c\n"
    assert export("--to", "c", "-o", "tank.c")[:2] == (0, printed)
    header = Path("tank.h").read_text()
    assert "typedef double tank_real;" in header and "TANK_STATES 6" in header


def test_c_of_the_best_network_in_float(export):
    assert export("--to", "C", "-o", "out", "--single", "--float")[0] == 0
    header = Path("out/model.h").read_text()
    assert "typedef float model_real;" in header and "MODEL_STATES 2" in header


def test_casadi_file_loads(export):
    assert export("--to", "casadi", "-o", "tank.casadi")[:2] == (0, "wrote tank.casadi\n")
    stepper = MODEL.stepper()
    y = casadi.Function.load("tank.casadi")(stepper.state, 1.5)[1]
    np.testing.assert_allclose(y.full()[0], stepper.step(1.5))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--to", "casadi", "-o", "model.json"], "will not be overwritten"),
        (["--to", "casadi", "-o", "f", "--float"], "--float goes with --to c"),
        (["--to", "casadi", "-o", "."], "it is a folder"),
        (["--to", "c", "-o", "\x1b[2J.c"], "cannot #include"),
    ],
)
def test_a_refusal_is_one_line_and_writes_nothing(export, options, cause):
    before = Path("model.json").read_bytes()
    status, printed, error = export(*options)
    assert (status, printed) == (1, "") and cause in error and error[:-1].isprintable()
    assert [path.read_bytes() for path in Path().iterdir()] == [before]
