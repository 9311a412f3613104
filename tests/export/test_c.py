import ctypes
import re
import subprocess
from dataclasses import replace

import numpy as np
import pytest
from export_cases import CASES, HOSTILE, each_member
from hypothesis import given
from hypothesis import strategies as st
from models import random_inputs, random_model
from scipy.signal import lfilter

import saddlewalk as sw
from saddlewalk.data.records import Channel
from saddlewalk.export.c_syntax import Real, identifier, quoted

STRICT = "-std=c99 -Wall -Wextra -Werror -pedantic -Wshadow -Wconversion -Wdouble-promotion"
SANITIZED = "-fsanitize=address,undefined", "-fno-sanitize-recover=all"


def cc(*arguments):
    done = subprocess.run(["cc", *STRICT.split(), *arguments, "-lm"], capture_output=True)
    assert done.returncode == 0, done.stderr.decode()


def run_example(paths, *flags):
    program = paths[0].with_name("example")
    cc(*flags, *paths[1:], "-o", program)
    return subprocess.run(
        [program], capture_output=True, text=True, env={"ASAN_OPTIONS": "detect_leaks=0"}
    )


class Compiled:
    """The exported functions, on one filter and on the plain state that it begins with."""

    def __init__(self, model, folder, precision="double"):
        source = sw.export.to_c(model, folder, precision)[1]
        cc("-O2", "-shared", "-fPIC", source, "-o", folder / "model.so")
        self.library, self.dtype = ctypes.CDLL(folder / "model.so"), Real(precision).dtype
        self.memory, self.outputs = np.full(4096, np.nan), len(model.outputs)

    def call(self, function, *arguments):
        arrays = [np.asarray(a, self.dtype) if np.ndim(a) else a for a in arguments]
        passed = [
            ctypes.c_void_p(a.ctypes.data) if np.ndim(a) else a for a in [self.memory, *arrays]
        ]
        return getattr(self.library, f"model_{function}")(*passed)

    def result(self, function, *arguments, size=None):
        out = np.empty(self.outputs if size is None else size, self.dtype)
        self.call(function, *arguments, out)
        return out


def assert_simulates(model, c, tolerance, samples):
    u = random_inputs(model, samples)
    assert c.call("reset", u[0]) == 0
    y = [c.result("step", now) for now in u]
    np.testing.assert_allclose(y, model.simulate(u), rtol=0, atol=tolerance)


def assert_filters(model, c, tolerance, bias):
    """With missing outputs, skipped and repeated updates, and updates with and without u."""
    u, rng = random_inputs(model, 200), np.random.default_rng(0)
    y = model.simulate(u) + 0.3 + 0.02 * rng.normal(size=(len(u), len(model.outputs)))
    y[rng.random(y.shape) < 0.2] = np.nan
    start = u[0] if bias else None
    stepper, ours, theirs = model.stepper(start, bias), [], []
    c.call("filter_reset", start, int(bias))
    for k, now in enumerate(u):
        for known in [[now], [None], [], [now, now]][k % 4]:
            stepper.update(y[k], known)
            assert c.call("filter_update", y[k], known) == 0
        theirs.append([*stepper.state, *stepper.bias, *stepper.step(now)])
        state = c.result("state_vector", size=len(stepper.state))
        ours.append([*state, *c.result("filter_bias"), *c.result("filter_step", now)])
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=tolerance)


@pytest.mark.parametrize("case", CASES)
def test_double_matches_python(case, tmp_path):
    model = CASES[case]
    c = Compiled(model, tmp_path)
    assert_simulates(model, c, 1e-9, 10_000)
    for bias in False, True:
        assert_filters(model, c, 1e-9, bias)


@pytest.mark.parametrize("case", ["mixed ensemble", "saturated", "clipped"])
def test_float_matches_python(case, tmp_path):
    model = CASES[case]
    c = Compiled(model, tmp_path, "float")
    assert_simulates(model, c, 1e-4, 2000)
    assert_filters(model, c, 1e-3, bias=True)


def test_float_filter_survives_a_sensor_far_finer_than_the_prior(tmp_path):
    """The variances span 12 digits, and a float has 7."""

    def sharpen(member):
        noise = replace(member.noise, measurement=np.array([1e-12]), process=1e-12 * np.eye(3))
        return replace(member, noise=noise)

    model = each_member(random_model(states=3, hidden=0), sharpen)
    c, u = Compiled(model, tmp_path, "float"), random_inputs(model, 500)
    y, predicted = model.simulate(u), []
    c.call("filter_reset", None, 0)
    for now, measured in zip(u, y, strict=True):
        c.call("filter_update", measured, now)
        predicted.append(c.result("filter_step", now))
    np.testing.assert_allclose(predicted[5:], y[5:], rtol=0, atol=1e-4)


def test_a_value_that_is_not_finite_changes_nothing(tmp_path):
    c = Compiled(CASES["linear"], tmp_path)
    c.call("filter_reset", None, 1)
    before, fine = c.memory.tobytes(), [0.0]
    for bad in [np.nan], [np.inf]:
        assert c.call("reset", bad) == c.call("filter_reset", bad, 0) == -1
        assert c.call("step", bad, fine) == c.call("filter_step", bad, fine) == -1
        assert c.call("filter_update", fine, bad) == -1
    assert c.call("filter_update", [-np.inf], fine) == -1
    assert c.memory.tobytes() == before


@pytest.mark.parametrize(
    ("case", "precision"), [("mixed ensemble", "double"), ("gain behind a delay", "float")]
)
def test_example_passes_with_no_stray_access(case, precision, tmp_path):
    done = run_example(sw.export.to_c(CASES[case], tmp_path / "tank.c", precision), *SANITIZED)
    assert (done.returncode, done.stdout[:2], done.stderr) == (0, "ok", "")


def test_example_passes_for_a_fit_to_data_without_noise(tmp_path):
    u = np.repeat(np.random.default_rng(0).uniform(-2, 2, 60), 5)
    model = sw.fit(u, lfilter([0, 0.5, 0.2], [1, -1.5, 0.7], u), states=2, hidden=0)
    assert run_example(sw.export.to_c(model, tmp_path / "tank.c")).returncode == 0


def test_example_fails_on_another_model(tmp_path):
    paths = sw.export.to_c(random_model(), tmp_path / "tank.c")
    (tmp_path / "other").mkdir()
    other = sw.export.to_c(random_model(seed=1), tmp_path / "other" / "tank.c")
    done = run_example((paths[0], other[1], paths[2]))
    assert done.returncode == 1 and "FAILED" in done.stdout


def test_needs_only_sqrt_and_keeps_no_state_of_its_own(tmp_path):
    source = sw.export.to_c(CASES["mixed ensemble"], tmp_path / "tank.c")[1]
    cc("-c", "-fno-pic", "-fno-stack-protector", "-O1", source, "-o", tmp_path / "tank.o")
    lines = subprocess.check_output(["nm", tmp_path / "tank.o"], text=True).splitlines()
    symbols = [line.split()[-2:] for line in lines]
    assert {name for kind, name in symbols if kind == "U"} <= {"sqrt", "memset", "memcpy"}
    assert all(name.startswith("tank_") for kind, name in symbols if kind == "T")
    assert {kind for kind, _ in symbols} <= set("UTtr")  # code and constants


def test_a_step_has_one_term_for_each_weight_that_is_not_zero(tmp_path):
    model = CASES["without feedthrough"]
    source = sw.export.to_c(model, tmp_path)[1].read_text()
    networks = [member.network for member in model.members]
    weights = sum(np.count_nonzero(np.delete(n.weights, n.shape.one, axis=1)) for n in networks)
    assert len(re.findall(r"\d\*[xuh]", source)) == weights


def test_names_and_units_stay_text(tmp_path):
    model = random_model(inputs=HOSTILE[:4], outputs=HOSTILE[4:])
    model = replace(model, inputs=tuple(Channel(name, name) for name in HOSTILE[:4]))
    paths = sw.export.to_c(model, tmp_path)
    assert run_example(paths).returncode == 0
    header = paths[0].read_text(encoding="utf-8")
    assert all(text in header for text in ("°C θ", "<script>", "{{ 7 }}", r"a*\/b", r"line\nbreak"))


@pytest.mark.parametrize("stem", ["2 tanks-v1.2", "Kühler θ", "水箱", "filter", "{{x}} %s*"])
def test_awkward_file_names_compile(stem, tmp_path):
    paths = sw.export.to_c(CASES["static"], tmp_path / f"{stem}.c")
    assert [path.name for path in paths] == [f"{stem}.h", f"{stem}.c", f"{stem}_example.c"]
    assert run_example(paths).returncode == 0


@given(st.text() | st.text("*/?\\\n\r'"))
def test_any_text_is_safe_in_a_comment_and_gives_an_identifier(text):
    assert quoted(text).isprintable() and not re.search(r"\*/|/\*|\?\?|\\$", quoted(text))
    assert re.fullmatch("[A-Za-z][A-Za-z0-9_]*", identifier(text))


@given(st.floats(allow_nan=False, allow_infinity=False, width=32))
def test_literals_are_exact(value):
    assert float(Real("double").literal(value)) == value
    assert np.float32(Real("float").literal(value).removesuffix("f")) == value
    assert re.search(r"[.e]", Real("float").literal(value))


@pytest.mark.parametrize(
    ("offset", "scale", "cause"),
    [(1e9, 1.0, "cannot resolve 'y'"), (0, 1e-60, "cannot resolve 'y'"), (0, 1e60, "range of a")],
)
def test_float_is_refused_where_it_would_be_wrong(offset, scale, cause, tmp_path):
    model = random_model()
    scaling = replace(model.y_scaling, mean=np.array([offset]), spread=np.array([scale]))
    model = replace(model, y_scaling=scaling)
    with pytest.raises(sw.SaddlewalkError, match=cause):
        sw.export.to_c(model, tmp_path, "float")
    assert not list(tmp_path.iterdir())
    assert run_example(sw.export.to_c(model, tmp_path)).returncode == 0


def test_an_unknown_precision_is_refused(tmp_path):
    with pytest.raises(sw.SaddlewalkError, match="'double' or 'float', not 'half'"):
        sw.export.to_c(random_model(), tmp_path, "half")
