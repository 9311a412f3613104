import runpy
import signal
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pytest
from scipy.optimize import (
    BFGS,
    Bounds,
    LinearConstraint,
    NonlinearConstraint,
    rosen,
    rosen_der,
    rosen_hess_prod,
)
from scipy.sparse import csr_array

import saddlewalk as sw
from saddlewalk.parallel import runner, stop

QUICK = {"patience": 10}
SQUARE = [(-2, 2.3)] * 2


def wells(x):
    return ((x**2 - 1) ** 2).sum()


def wells_gradient(x):
    return 4 * x * (x**2 - 1)


def places(points, digits=5):
    return sorted(tuple(np.round(point.x, digits) + 0.0) for point in points)


class Counted:
    def __init__(self, fun, on_call=lambda count: None):
        self.fun, self.on_call, self.values = fun, on_call, []

    def __call__(self, x):
        self.values.append(self.fun(x))
        self.on_call(len(self.values))
        return self.values[-1]


def test_the_whole_landscape_of_three_double_wells():
    fun = Counted(wells)
    result = sw.minimize(fun, bounds=[(-2, 2.3)] * 3)
    assert places(result.minima) == sorted(product([-1, 1], repeat=3))
    assert places(result.saddles) == sorted(
        p for p in product([-1, 0, 1], repeat=3) if p.count(0) == 1
    )
    for saddle in result.saddles:
        a, b = (result.minima[end].x for end in saddle.ends)
        np.testing.assert_allclose((a + b) / 2, saddle.x, atol=1e-5)
    values = [minimum.fun for minimum in result.minima]
    assert values == sorted(values) and all(minimum.verified for minimum in result.minima)
    assert result.success and "There may be others" in result.message
    assert (result.nfev, result.n_components) == (len(fun.values), 1)


@pytest.mark.parametrize("method", ["trajectory", "multistart"])
def test_named_methods_use_their_own_moves(method):
    result = sw.minimize(wells, [1, 1], bounds=SQUARE, method=method, options=QUICK | {"q": 8})
    assert places(result.minima) == sorted(product([-1, 1], repeat=2))
    move = "saddle walk" if method == "trajectory" else "fresh start"
    assert {minimum.move for minimum in result.minima} == {"given start", move}
    assert bool(result.saddles) == (method == "trajectory")


def test_units_do_not_matter():
    scale, shift = np.array([1e-3, 1e3]), np.array([70.0, -500.0])
    bounds = Bounds(shift - 2 * scale, shift + 2.3 * scale)
    result = sw.minimize(lambda y: 1e-9 * wells((y - shift) / scale), bounds=bounds, options=QUICK)
    assert (len(result.minima), len(result.saddles)) == (4, 4)
    np.testing.assert_allclose([abs(m.x - shift) / scale for m in result.minima], 1, atol=1e-5)


def winding(x):
    return np.cos(3 * x[0]) + 0.1 * x[0] ** 2 + 50 * (x[1] - np.sin(2 * x[0])) ** 2


@pytest.mark.parametrize(("scale", "shift"), [([1, 1], [0, 0]), ([1e-3, 1e3], [90, -40])])
def test_a_winding_valley_is_mapped_however_far_from_zero(scale, shift):
    scale, shift = np.array(scale), np.array(shift)
    bounds = Bounds(shift - scale * [4, 2], shift + scale * [4, 2])
    result = sw.minimize(lambda y: winding((y - shift) / scale), bounds=bounds)
    assert (len(result.minima), len(result.saddles)) == (4, 3)
    for point in (*result.minima, *result.saddles):
        t, height = (point.x - shift) / scale
        assert abs(0.2 * t - 3 * np.sin(3 * t)) < 1e-4  # the slope along the floor
        assert height == pytest.approx(np.sin(2 * t), abs=1e-5)


@pytest.mark.parametrize("seed", range(3))
def test_minima_on_a_circle_far_from_zero_are_all_verified(seed):
    scale, shift = np.array([1e-3, 1e3]), np.random.default_rng(seed).uniform(50, 100, 2)

    def point(y):
        return complex(*(y - shift) / scale)

    result = sw.minimize(
        lambda y: (point(y) ** 5).real + 20 * abs(point(y)),
        bounds=Bounds(shift - 1.5 * scale, shift + 1.5 * scale),
        constraints={"type": "eq", "fun": lambda y: abs(point(y)) - 1},
        options=QUICK,
    )
    assert [m.verified for m in result.minima] == [True] * 5
    np.testing.assert_allclose([point(m.x) ** 5 for m in result.minima], -1, atol=1e-3)


def test_a_linear_programme_and_one_with_no_feasible_point():
    def solve(total):
        row = LinearConstraint([1, 1], total, total)
        return sw.minimize(
            lambda x: -x[0] - 2 * x[1], bounds=[(0, 1)] * 2, constraints=row, options=QUICK
        )

    result = solve(1)
    assert result.success and places(result.minima) == [(0, 1)] and result.fun == pytest.approx(-2)
    failure = solve(5)
    assert not failure.success and failure.minima == [] and failure.n_components == 0
    assert failure.maxcv == pytest.approx(3) and "least violation is 3" in failure.message
    np.testing.assert_allclose(failure.x, [1, 1])


def test_a_tiny_feasible_disc():
    disc = {"type": "ineq", "fun": lambda x: 0.01 - (x[0] - 3.3) ** 2 - (x[1] - 4.4) ** 2}
    result = sw.minimize(lambda x: x @ x, bounds=[(-10, 10)] * 2, constraints=disc, options=QUICK)
    assert places(result.minima) == [(3.24, 4.32)]
    assert result.fun == pytest.approx(29.16) and result.maxcv < 1e-9


def test_two_circles_are_two_components_and_the_paper_crosses_between_them():
    circles = {"type": "eq", "fun": lambda x: (x @ x - 1) * (x @ x - 9)}
    result = sw.minimize(
        lambda x: -(x[0] ** 2),
        [1, 0],
        bounds=[(-4, 4)] * 2,
        constraints=circles,
        method="trajectory",
        options={"q": 4, "patience": 2},
    )
    assert places(result.minima) == [(-3, 0), (-1, 0), (1, 0), (3, 0)]
    assert places(result.saddles) == [(0, -3), (0, -1), (0, 1), (0, 3)]
    assert [minimum.component for minimum in result.minima] == [0, 0, 1, 1]
    assert "escape" in {minimum.move for minimum in result.minima}


def test_minima_and_saddles_on_the_bounds():
    result = sw.minimize(lambda x: -((x - 0.4) ** 2).sum(), bounds=[(0, 1)] * 2, options=QUICK)
    assert places(result.minima) == sorted(product([0, 1], repeat=2))
    assert places(result.saddles) == [(0, 0.4), (0.4, 0), (0.4, 1), (1, 0.4)]


def test_the_point_where_two_lobes_touch_is_no_minimum():
    lobes = {"type": "ineq", "fun": lambda x: x[0] ** 2 - x[1]}
    result = sw.minimize(
        lambda x: -x[0] - x[1],
        [-0.01, 0],
        bounds=[(-1, 1), (0, 1)],
        constraints=lobes,
        options=QUICK,
    )
    assert places(result.minima) == [(-1, 1), (1, 1)] and result.n_components == 1


FORMS = {
    "dicts": {
        "constraints": [
            {"type": "ineq", "fun": lambda x, top: top - x[0] - x[1], "args": (1,)},
            {"type": "ineq", "fun": lambda x: [x[0] + 5], "jac": lambda x: [1, 0]},
        ]
    },
    "linear": {
        "constraints": LinearConstraint(csr_array([[1.0, 1.0]]), ub=1),
        "bounds": Bounds([-2, -2], 2.3),
    },
    "nonlinear": {
        "constraints": NonlinearConstraint(np.sum, -9, 1),
        "jac": "3-point",
        "hess": BFGS(),
    },
    "args": {"fun": lambda x, power: ((x**power - 1) ** 2).sum(keepdims=True), "args": 2},
    "pair": {"fun": lambda x: (wells(x), wells_gradient(x)), "jac": True},
    "hess": {"jac": wells_gradient, "hess": lambda x: csr_array(np.diag(12 * x**2 - 4))},
    "hessp": {"jac": wells_gradient, "hessp": lambda x, p: (12 * x**2 - 4) * p},
    "arrays as bounds": {"bounds": [(np.array([-2.0]), 2.3), (-2, np.array([2.3]))]},
    "no tolerance": {"tol": 0},
    "open": {"x0": [0, 0], "bounds": [(None, None), (-2, None)]},
    "jax": {"jac": "jax", "constraints": {"type": "ineq", "fun": lambda x: 1 - x.sum()}},
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_minima(form):
    usual = {"fun": wells, "bounds": SQUARE, "constraints": LinearConstraint([1, 1], ub=1)}
    result = sw.minimize(**usual | FORMS[form], options=QUICK)
    # (0, 1) and (1, 0) are lowest along the line, but it bears no load there to hold them.
    assert places(result.minima) == [(-1, -1), (-1, 1), (1, -1)]
    if form == "jax":
        import jax

        assert result.njev and result.nhev and jax.numpy.ones(1).dtype == np.float32


def test_nan_is_never_the_best():
    result = sw.minimize(lambda x: (np.sqrt(x) - 1) ** 2, [-3], bounds=[(-4, 4)], options=QUICK)
    assert places(result.minima) == [(1,)] and result.fun < 1e-12
    nothing = sw.minimize(lambda x: np.nan, bounds=[(0, 1)], options=QUICK)
    assert not nothing.success and "finite objective" in nothing.message


def test_nothing_is_called_outside_the_bounds():
    def inside(x):
        assert 0.1 <= x[0] <= 0.7 and x[1] == 0.3 and -1 <= x[2] <= 1
        return x

    result = sw.minimize(
        lambda x: inside(x)[0] + x[1] - x[2] ** 2,
        [5, 5, 5],
        bounds=[(0.1, 0.7), (0.3, 0.3), (-1, 1)],
        constraints={"type": "ineq", "fun": lambda x: 1 - inside(x)[2] ** 3 - x[0]},
        options=QUICK,
    )
    assert list(result.x) == [0.1, 0.3, -1] and len(result.minima) == 2
    fixed = sw.minimize(wells, bounds=[(2, 2), (1, 1)])
    assert fixed.success and fixed.fun == 9 and list(fixed.x) == [2, 1]


@pytest.mark.parametrize("maxfev", [1, 7, 50, 300])
def test_maxfev_binds(maxfev):
    fun = Counted(wells)
    result = sw.minimize(fun, bounds=[(-2, 2.3)] * 3, maxfev=maxfev)
    assert result.nfev == len(fun.values) <= maxfev and "budget" in result.message
    assert result.fun == wells(result.x) == pytest.approx(min(fun.values), abs=1e-4)


def test_the_time_limit_binds(monkeypatch):
    fun = Counted(wells)
    clock = type("Clock", (), {"time": staticmethod(lambda: len(fun.values) / 100)})
    monkeypatch.setattr(runner, "time", clock)
    monkeypatch.setattr(stop, "time", clock)
    result = sw.minimize(fun, bounds=SQUARE, time_limit=1)
    assert result.nfev == 100 and "time limit" in result.message and result.fun < 1e-6


@pytest.mark.parametrize("by_signal", [True, False])
def test_ctrl_c_keeps_what_was_found(by_signal):
    def press(count):
        if count == 100 and by_signal:
            signal.raise_signal(signal.SIGINT)
        elif count == 100:
            raise KeyboardInterrupt

    result = sw.minimize(Counted(wells, press), bounds=SQUARE)
    assert result.nfev == 100 and "interrupted" in result.message and result.fun < 1e-6


def test_callbacks_see_progress_and_can_stop():
    def enough(intermediate_result):
        if len(intermediate_result.minima) == 2:
            raise StopIteration

    result = sw.minimize(wells, bounds=SQUARE, callback=enough)
    assert len(result.minima) == 2 and "callback" in result.message
    seen = []
    result = sw.minimize(wells, bounds=SQUARE, callback=seen.append, options={"maxiter": 5})
    assert result.nit == len(seen) == 5 and list(seen[-1]) == list(result.x)


def test_a_callback_may_take_the_state_as_its_second_argument():
    seen = []
    result = sw.minimize(
        wells,
        bounds=SQUARE,
        callback=lambda x, state: seen.append(state.fun - wells(x)) or state.nit > 2,
    )
    assert seen == [0, 0, 0] and "callback" in result.message


def test_arguments_come_in_scipys_order_and_hessp_replaces_differences():
    def scaled(function):
        return lambda *given: given[-1] * function(*given[:-1])

    fun, jac, hessp = map(scaled, (rosen, rosen_der, rosen_hess_prod))
    result = sw.minimize(fun, [0, 0], (3,), None, jac, None, hessp, SQUARE, (), 0, None, QUICK)
    assert result.x == pytest.approx([1, 1], abs=1e-13) and result.nhev > 0


def test_a_tolerance_is_met_without_derivatives():
    result = sw.minimize(rosen, [0, 0], tol=1e-10, options={"patience": 2})
    assert result.x == pytest.approx([1, 1], abs=1e-9)


def hock_schittkowski_71(**limits):
    rows = [NonlinearConstraint(np.prod, 25, np.inf), NonlinearConstraint(lambda x: x @ x, 40, 40)]
    limits = {"x0": [1, 5, 5, 1], "bounds": [(1, 5)] * 4, "constraints": rows} | limits
    return sw.minimize(lambda x: x[0] * x[3] * x[:3].sum() + x[2], **limits)


def test_a_short_search_counts_its_components_in_full():
    result = hock_schittkowski_71(maxfev=600)
    assert result.fun == pytest.approx(17.0140173) and len(result.minima) > 1
    assert result.n_components == 1


def test_components_that_there_was_no_time_to_count_are_not_given(monkeypatch):
    pressed = []

    def interrupt(intermediate_result):
        if len(intermediate_result.minima) > 1 and not pressed:
            pressed.append(True)
            assert intermediate_result.n_components is None
            signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr("saddlewalk.optimize.frontend.minimize.GRACE", 0)
    result = hock_schittkowski_71(callback=interrupt)
    assert result.n_components is None and "no time to count" in result.message
    assert {minimum.component for minimum in result.minima} == {None}


def test_workers_and_executors_change_nothing():
    def outcome(fun, **how):
        result = sw.minimize(fun, bounds=SQUARE, maxfev=900, **how)
        return result.nfev, [list(point.x) for point in result.minima + result.saddles]

    assert outcome(lambda x: wells(x), workers=2) == outcome(wells) != outcome(wells, seed=1)
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        assert outcome(rosen, executor=pool) == outcome(rosen)


def test_a_continuum_of_minima_counts_once():
    result = sw.minimize(lambda x: (x @ x - 1) ** 2, bounds=SQUARE, options=QUICK)
    assert [minimum.isolated for minimum in result.minima] == [False]
    assert result.x @ result.x == pytest.approx(1) and "dried up" in result.message


def test_points_without_curvature_are_judged_by_their_values():
    quartic = sw.minimize(lambda x: ((x**2 - 1) ** 4).sum(), bounds=[(-2, 2)], options=QUICK)
    assert places(quartic.minima, 2) == [(-1,), (1,)]
    inflection = sw.minimize(lambda x: x[0] ** 3, [0], bounds=[(-1, 1)], options=QUICK)
    assert places(inflection.minima) == [(-1,)]


def test_a_function_with_no_lower_bound_is_no_success():
    result = sw.minimize(lambda x: x[0] + x[1] ** 2, [0, 0], options={"patience": 2}, maxfev=30_000)
    assert not result.success and result.minima == [] and result.nfev < 29_000


@pytest.mark.parametrize("bounds", [None, [(-1e4, 1e4)] * 2, [(-1e12, 1e12)] * 2])
def test_generous_bounds_cost_no_accuracy(bounds):
    result = sw.minimize(rosen, [-1.2, 1], bounds=bounds, maxfev=12_000, options={"patience": 3})
    assert places(result.minima, 4) == [(1, 1)] and result.minima[0].verified


def test_many_variables():
    result = sw.minimize(rosen, np.zeros(60), jac=rosen_der, bounds=[(-2, 2)], maxfev=1500)
    np.testing.assert_allclose(result.x, 1, atol=1e-4)


def test_many_variables_with_a_gradient_cross_undefined_ground_and_end_by_themselves():
    def fun(x):
        return np.sum(x - np.log(x)) + wells(x[:1] - 2) * 9

    def jac(x):
        return 1 - 1 / x + 9 * np.eye(1, len(x))[0] * wells_gradient(x[0] - 2)

    result = sw.minimize(fun, jac=jac, bounds=[(-0.2, 4)] * 15, options=QUICK)
    assert (len(result.minima), len(result.saddles)) == (2, 1) and "dried up" in result.message
    assert max(np.abs(jac(point.x)).max() for point in result.minima + result.saddles) < 1e-5


@pytest.mark.parametrize(
    ("given", "complaint"),
    [
        ({"bounds": None}, "give x0"),
        ({"bounds": [(0, 1), (2, 1)]}, r"bounds of x\[1\]"),
        ({"x0": [0, 0, 0]}, "2 bounds for 3 variables"),
        ({"x0": [0, np.nan]}, "finite numbers"),
        ({"bounds": [0, 1]}, "pair a variable"),
        ({"method": "BFGS"}, "default, trajectory, multistart"),
        ({"options": {"patiense": 3}}, "the options are patience"),
        ({"maxfev": 0}, "maxfev must be a positive"),
        ({"x0": ["a", 1]}, "finite numbers"),
        ({"bounds": [(np.zeros(2), 1)] * 2}, "pair a variable"),
        ({"tol": -1}, "tol must be a positive"),
        ({"hessp": 3}, "hessp must be"),
        ({"callback": 3}, "callback must be"),
        ({"seed": -1}, "seed must be"),
        ({"jac": np.zeros(2)}, "jac must be"),
        ({"jac": "torch"}, "jac must be"),
        ({"jac": True}, "a value and a gradient"),
        ({"jac": lambda x: [1, 2, 3]}, "jac returned shape"),
        ({"fun": lambda x: x}, "one number"),
        ({"constraints": {"type": "less", "fun": sum}}, '"eq" or "ineq"'),
        ({"constraints": LinearConstraint([1, 1, 1], 0)}, "3 columns for 2"),
        ({"constraints": NonlinearConstraint(sum, 1, 0)}, "lower limit above"),
    ],
)
def test_bad_input_is_named(given, complaint):
    with pytest.raises(sw.SaddlewalkError, match=complaint):
        sw.minimize(**{"fun": wells, "bounds": SQUARE} | given)


def test_the_design_example_finds_a_pedestal_in_each_frequency_band():
    example = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "constrained_design.py"))
    result = example["main"]()
    bands = np.digitize([example["frequency"](minimum.x) for minimum in result.minima], [24.5, 49])
    assert list(bands) == [0, 1, 2] and result.n_components == 3
