import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import saddlewalk as sw
from saddlewalk.dynamics.jax.passes import lanes_of
from saddlewalk.dynamics.samples import Samples


def lag(**changes):
    arguments = {
        "step": lambda x, u, p: p["a"] * x + u,
        "output": lambda x, u, p: x,
        "parameters": {"a": 0.5},
        "state": 1,
    }
    return sw.Dynamics(**arguments | changes)


def test_rk4_is_of_fourth_order_with_a_moving_input():
    def error(substeps):  # x' = -x + t from 1 gives 2 / e at t = 1
        step = sw.rk4(lambda x, u, p: u - x, 1.0, substeps, between=lambda u, share: share)
        with jax.enable_x64(True):
            return float(step(np.ones(1), None, None)[0]) - 2 / np.e

    assert error(8) / error(16) == pytest.approx(16, rel=0.1)


def test_wide_bounds_of_one_sign_are_searched_on_a_log_scale():
    parameters = {"a": 3, "b": -3.0, "c": 3.0, "fixed": 7.0, "net": {"w": np.ones(2), "f": abs}}
    bounds = {"a": (1, 100), "b": (-100, -1), "c": (0, 100), "fixed": (7, 7), "net": (0, [2, 4])}
    dynamics = lag(parameters=parameters, bounds=bounds)
    variables = dynamics.variables
    with jax.enable_x64(True):
        middle = np.array(variables.values((variables.lower + variables.upper) / 2))
    assert middle == pytest.approx([10, -10, 50, 7, 1, 2])
    assert dynamics.layout.names() == ["a", "b", "c", "fixed", "net.w[0]", "net.w[1]"]
    assert dynamics.layout.tree(middle)["net"]["f"] is abs


@given(st.lists(st.integers(1, 30), min_size=1, max_size=12))
def test_lanes_hold_each_record_once_and_waste_under_half(lengths):
    us = [np.full((length, 1), i + 1.0) for i, length in enumerate(lengths)]
    lanes, places = lanes_of(Samples.of(us, us), np.ones(1))
    u, weight, begins = map(np.asarray, (lanes.u, lanes.weight, lanes.begins))
    assert np.count_nonzero(weight) == sum(lengths) > weight.size / 2
    for given_u, place in zip(us, places, strict=True):
        assert np.array_equal(u[place], given_u)
        assert np.flatnonzero(begins[place]).tolist() == [0]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"bounds": {"b": (0, 1)}}, "bounds names 'b', but the parameters are a"),
        ({"bounds": {"a": (1, 0)}}, "low <= high"),
        ({"bounds": {"a": 1}}, r"must be \(low, high\)"),
        ({"bounds": [(0, 1)]}, "must map the names"),
        ({"bounds": {"a": (1, 2)}}, "starts outside its bounds"),
        ({"bounds": {"a": (0.5, 0.5)}}, "no number that is free"),
        ({"parameters": {"a": np.nan}}, "not finite"),
        ({"state": "two"}, "state must be"),
        ({"step": None}, "step must be a function"),
        ({"decay": -1}, "decay must be"),
        ({"step": lambda x, u, p: [x, x]}, "step gives 2 values, but the state has 1"),
        ({"step": lambda x, u, p: p["b"]}, "KeyError: 'b'"),
        ({"step": lambda x, u, p: np.sin(x)}, "step.* fails in JAX"),
        ({"step": lambda x, u, p: u[1]}, "out-of-bounds|out of bounds"),
        ({"output": lambda x, u, p: [x, u]}, "output gives 2 values, but y has 1"),
    ],
)
def test_a_faulty_model_is_named_in_one_line(changes, message):
    with pytest.raises(sw.SaddlewalkError, match=message) as raised:
        lag(**changes).check(1, 1)
    assert "\n" not in str(raised.value)
