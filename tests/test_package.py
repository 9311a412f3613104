import subprocess
import sys

WITHOUT_EXTRAS = """
import pydoc, sys
sys.modules.update(dict.fromkeys(["jax", "dask", "distributed", "casadi", "control"]))
import saddlewalk
assert "minimize" in pydoc.render_doc(saddlewalk)
from saddlewalk import *
print("imported")
Dynamics(None, None, {}, 1)
"""


def test_help_and_star_import_need_no_extra():
    done = subprocess.run([sys.executable, "-c", WITHOUT_EXTRAS], capture_output=True, text=True)
    assert done.stdout == "imported\n"
    assert "need JAX: pip install" in done.stderr.splitlines()[-1]
