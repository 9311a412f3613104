import numpy as np
import pandas as pd
import pytest
import typer
from typer.testing import CliRunner

from saddlewalk.cli.inspect import inspect


@pytest.fixture
def shown(tmp_path):
    app = typer.Typer()
    app.command()(inspect)

    def run(columns, *options):
        pd.DataFrame(columns).to_csv(tmp_path / "log.csv", index=False)
        arguments = [str(tmp_path / "log.csv"), *options]
        result = CliRunner().invoke(app, arguments, catch_exceptions=False, color=True)
        return [" ".join(line.split()) for line in result.output.splitlines()]

    return run


def test_shows_channels_clock_and_faults(shown):
    k = np.arange(200)
    lines = shown(
        {
            "time [ms]": 100 * (k + 50 * (k >= 120)),
            "valve [%]": 100 * (k // 25 % 2),
            "level [m]": np.minimum(k % 50, 40),
            "flow": np.where(k % 10, k**2, np.nan),
            "supply": 24,
        }
    )
    assert lines[0] == "200 rows, 5 columns, sample time dt = 0.1 s, 1 gap"
    assert lines[3:8] == [
        "1 time ms 0 24900 0 clock",
        "2 valve % 0 100 0",
        "3 level m 0 40 0 clipped at 40 (20.0%)",
        "4 flow 1 39601 20",
        "5 supply 24 24 0 constant",
    ]


def test_says_that_an_uneven_clock_is_resampled(shown):
    time = np.cumsum(np.random.default_rng(0).uniform(1, 9, 100))
    lines = shown({"tick": time, "u": np.sin(time)}, "--time", "TICK", "--time-unit", "ms")
    assert "uneven" in lines[-2] and "resamples it to 0.005" in lines[-1]


def test_names_stay_text(shown):
    names = ["<script>", "=cmd()", "[red]a[/red]b", "a*/b", r"$\theta$", "x" * 200]
    output = "\n".join(shown({name: [1.5, 2.5] for name in [*names, "\x1b[2Jwiped"]}))
    assert all(name in output for name in names)
    assert r"\x1b[2Jwiped" in output and "\x1b" not in output


def test_shows_the_labels_of_a_mode(shown):
    lines = shown({"time [s]": range(4), "mode": ["MAN", "MAN", "AUTO", ""]})
    assert lines[4] == "2 mode 1 text: 'AUTO', 'MAN'"


def test_names_the_faults_of_sensors(shown):
    rng = np.random.default_rng(0)
    u = np.repeat(rng.uniform(-1, 1, 30), 20)
    y = np.convolve(u, 0.1 * 0.95 ** np.arange(600))[:600] + rng.normal(0, 0.05, (3, 600))
    y[0, 200:320], u[99] = y[0, 200], 9999
    lines = shown({"u": u, "a": y[0], "b": y[1, ::4].repeat(4), "c": 20 * y[2] % 360})
    remarks = (
        "wild in row 100, updates every 20 rows",
        "stuck in rows 201-320",
        "every 4 rows",
        "wraps around every 360",
    )
    assert all(map(str.endswith, lines[3:7], remarks)), lines
