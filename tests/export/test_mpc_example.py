import runpy
from pathlib import Path

EXAMPLE = Path(__file__).parents[2] / "examples" / "mpc.py"


def test_nonlinear_mpc_tracks_the_true_plant_free_of_offset(capsys):
    runpy.run_path(str(EXAMPLE), run_name="__main__")
    rows = [line.split("|")[2:4] for line in capsys.readouterr().out.splitlines()[2:]]
    (rms, offset), (linear_rms, _) = ([float(cell) for cell in row] for row in rows)
    assert rms < 0.25 and offset < 0.1  # in cm; left alone, the leak would take 3.5 cm
    assert rms < linear_rms
