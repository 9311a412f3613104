import os
import shutil
import subprocess
import sys
from pathlib import Path

import saddlewalk

CODE = """
import numpy as np
from saddlewalk.dynamics.network import loss, network
adder = network.Network(network.Shape(0, 1, 1, 0), np.array([[2.0, 10.0]]))
print(loss.outputs(adder, np.zeros(0), np.ones((1, 1)))[0, 0])
"""


def test_a_package_that_cannot_be_written_to_compiles_once_and_says_so(tmp_path):
    package = tmp_path / "site" / "saddlewalk"
    shutil.copytree(
        Path(saddlewalk.__file__).parent, package, ignore=shutil.ignore_patterns("__py*")
    )
    (package / "dynamics/network/kernel/__pycache__").touch()  # A file in its way stops even root.
    places = {"PYTHONPATH": package.parent, "HOME": tmp_path, "XDG_CACHE_HOME": tmp_path / "cache"}
    environment = os.environ | {name: str(place) for name, place in places.items()}
    environment.pop("NUMBA_CACHE_DIR", None)
    first, second = (
        subprocess.run(
            [sys.executable, "-c", CODE], env=environment, capture_output=True, text=True
        )
        for _ in range(2)
    )
    assert first.stdout == second.stdout == "12.0\n"
    assert first.stderr.startswith("Compiling")
    assert second.stderr == ""
