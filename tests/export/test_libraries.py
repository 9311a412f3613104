import sys

import casadi
import control
import numpy as np
import pytest
from export_cases import CASES, HOSTILE
from models import random_inputs, random_model

import saddlewalk as sw


@pytest.mark.parametrize("case", CASES)
def test_saved_casadi_function_follows_the_stepper(case, tmp_path):
    model, path = CASES[case], tmp_path / "Kühler 1.casadi"
    sw.export.to_casadi(model, path)
    step, u = casadi.Function.load(str(path)), random_inputs(model, 100)
    stepper = model.stepper(u[0])
    x = stepper.state
    for now in u:
        x, y = (result.full().ravel() for result in step(x, now))
        np.testing.assert_allclose(y, stepper.step(now), rtol=0, atol=1e-10)
        np.testing.assert_allclose(x, stepper.state, rtol=0, atol=1e-10)
    assert (step.name_in(), step.name_out()) == (["x", "u"], ["x_next", "y"])


def test_casadi_derivatives_are_the_linearisation():
    model = random_model(3, 5, ("a", "b", "c"), ("p", "q"), delays=(3, 0, 1))
    u = random_inputs(model, 1)[0]
    x = model.stepper(u).state + 0.1
    x[3:] = u[[0, 0, 0, 2]]  # The delays hold the input that the linearisation is about.
    wanted = ["jac:x_next:x", "jac:x_next:u", "jac:y:x", "jac:y:u"]
    a, b, c, d = (
        m.full() for m in sw.export.to_casadi(model).factory("J", ["x", "u"], wanted)(x, u)
    )
    linear = model.linearize(u, x)
    for ours, theirs in (a, linear.A), (b, linear.B), (c, linear.C), (d, linear.D):
        np.testing.assert_allclose(ours, theirs, atol=1e-12)


def test_casadi_sees_which_entries_are_zero():
    step = sw.export.to_casadi(CASES["without feedthrough"])
    assert step.jac_sparsity(0, 0).nnz() == 2 * 3**2 and step.jac_sparsity(1, 1).nnz() == 0


@pytest.mark.parametrize("case", CASES)
def test_control_system_simulates_as_the_model(case):
    model = CASES[case]
    system, u = sw.export.to_control(model), random_inputs(model, 100)
    time = np.arange(len(u)) * (model.dt or 1)
    run = control.input_output_response(system, time, u.T, model.stepper(u[0]).state, squeeze=False)
    np.testing.assert_allclose(run.outputs.T, model.simulate(u), rtol=0, atol=1e-9)
    assert system.dt == (model.dt or True)


@pytest.mark.parametrize(
    "case", ["single", "linear", "static", "gain behind a delay", "mixed ensemble"]
)
def test_state_space_gives_the_response_to_small_inputs(case):
    model = CASES[case]
    if case == "mixed ensemble":  # with the members that start at rest
        model = sw.Model(**vars(model) | {"members": model.members[::2]})
    held = random_inputs(model, 1)[0]
    change = 1e-5 * np.random.default_rng(0).normal(size=(50, len(held)))
    change[0] = 0
    system = sw.export.to_state_space(model, held, order=3)
    y = model.simulate(held + change)
    run = control.forced_response(system, inputs=change.T, squeeze=False)
    np.testing.assert_allclose(run.outputs.T, y - y[0], rtol=0, atol=1e-9)
    assert isinstance(system, control.StateSpace) and system.isdtime(strict=True)


@pytest.mark.parametrize("export", [sw.export.to_control, sw.export.to_state_space])
def test_control_keeps_every_channel_under_its_name(export):
    system = export(random_model(inputs=("a.b", "a_b"), outputs=HOSTILE[:-1]))
    assert system.input_labels == ["a_b", "a_b_"] and system.output_labels == list(HOSTILE[:-1])


@pytest.mark.parametrize("extra", ["casadi", "control"])
def test_a_missing_extra_is_named(extra, monkeypatch):
    monkeypatch.setitem(sys.modules, extra, None)
    with pytest.raises(sw.SaddlewalkError, match=rf"install ..\[{extra}\]"):
        getattr(sw.export, f"to_{extra}")(random_model())


@pytest.mark.parametrize("name", sw.export.__all__)
def test_only_a_model_is_exported(name, tmp_path):
    with pytest.raises(sw.SaddlewalkError, match="not a str"):
        getattr(sw.export, name)("model.json", *([tmp_path] if name == "to_c" else []))
