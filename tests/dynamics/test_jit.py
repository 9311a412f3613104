import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import saddlewalk
from saddlewalk.dynamics.jit import kernel

# A kernel of its own compiles in a moment, and is cached as the real ones are.
CALLER = f"""
from {kernel.__module__} import kernel
from saddlewalk.dynamics.pieces.factor import scaled
@kernel
def answer(x):
    return scaled(x)
"""
PIECE = f"""
from {kernel.__module__} import inner
@inner
def scaled(x):
    return 2 * x
"""
ANSWER = "from saddlewalk.dynamics.caller import answer; print(answer(6))"


@pytest.fixture
def folder(tmp_path):
    """dynamics/ in a copy of the package."""
    package = tmp_path / "site" / "saddlewalk"
    ignore = shutil.ignore_patterns("__py*")
    shutil.copytree(Path(saddlewalk.__file__).parent, package, ignore=ignore)
    (package / "dynamics/pieces").mkdir()
    (package / "dynamics/pieces/factor.py").write_text(PIECE)
    (package / "dynamics/caller.py").write_text(CALLER)
    return package / "dynamics"


def run(folder, **variables):
    """What is printed, and the first word on stderr."""
    home = folder.parents[2]
    places = {"PYTHONPATH": folder.parents[1], "HOME": home, "XDG_CACHE_HOME": home / "cache"}
    environment = os.environ | {name: str(place) for name, place in places.items()} | variables
    environment.pop("NUMBA_CACHE_DIR", None)
    done = subprocess.run(
        [sys.executable, "-B", "-c", ANSWER], env=environment, capture_output=True, text=True
    )
    return done.stdout.strip(), done.stderr.strip().rpartition("\n")[2]


COMPILING = "Compiling saddlewalk's kernel (once per installation)..."


def test_a_package_that_cannot_be_written_to_compiles_once_and_says_so(folder):
    (folder / "__pycache__").touch()  # A file in its way stops even root.
    assert [run(folder), run(folder)] == [("12", COMPILING), ("12", "")]


def test_a_cache_that_is_out_of_date_or_damaged_is_rebuilt(folder):
    assert run(folder)[0] == "12"
    (folder / "pieces/factor.py").write_text(PIECE.replace("2 *", "3 *"))
    assert run(folder) == ("18", COMPILING)
    (code,), (index,) = (list(folder.rglob(f"*.{suffix}")) for suffix in ("nbc", "nbi"))
    content = code.read_bytes()
    code.write_bytes(content[:300] + bytes(100) + content[400:])
    assert run(folder) == ("18", COMPILING)
    index.write_bytes(b"")
    assert [run(folder), run(folder)] == [("18", COMPILING), ("18", "")]


def test_numba_switched_off_is_named(folder):
    assert run(folder, NUMBA_DISABLE_JIT="1")[1].endswith("unset NUMBA_DISABLE_JIT")


WITH_64_BIT_BLAS = """
import ctypes, sys, numpy as np, numba, numba.extending
library = ctypes.CDLL(sys.argv[1])
numba.extending.get_cython_function_address = lambda _, name: ctypes.cast(
    getattr(library, f"scipy_{name}_64_"), ctypes.c_void_p).value
from saddlewalk.dynamics.network.kernel.blas import add_gram, add_product
@numba.njit
def both(gram, product, a, b):
    add_gram(gram, a, 4)
    add_product(product, a, b, 4)
a, b = np.random.default_rng(0).normal(size=(2, 5, 3))
gram, product = np.zeros((2, 3, 3))
both(gram, product, a, b)
assert np.allclose(gram, np.tril(a[:4].T @ a[:4])) and np.allclose(product, a[:4].T @ b[:4])
"""


def test_a_blas_with_64_bit_integers_is_served():
    libraries = list(Path(np.__file__).parents[1].glob("numpy.libs/libscipy_openblas64_*"))
    if not libraries:
        pytest.skip("only NumPy's own wheels bring such a BLAS")
    subprocess.run([sys.executable, "-c", WITH_64_BIT_BLAS, libraries[0]], check=True)
