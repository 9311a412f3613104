from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from unittest.mock import patch

import jax
import numpy as np
import pytest
import reference
from hypothesis import example, given, settings
from hypothesis import strategies as st

from saddlewalk.dynamics import samples as samples_module
from saddlewalk.dynamics.disturbance import Disturbance
from saddlewalk.dynamics.network import loss
from saddlewalk.dynamics.network.network import Network, average
from saddlewalk.dynamics.network.parameterization import fully_recurrent, state_space
from saddlewalk.dynamics.network.shape import Shape
from saddlewalk.dynamics.samples import Samples
from saddlewalk.optimize.problem.curvature import Arrow


def random_case(shape, lengths, kind, seed, longest_chunk=4096):
    rng = np.random.default_rng(seed)
    if kind == "paper":
        structure = fully_recurrent(shape.inputs, shape.outputs, max(shape.hidden, 1))
    else:
        structure = state_space(shape, feedthrough=kind != "strict")
        base = 0.2 * rng.normal(size=shape.matrix) * structure.free / np.sqrt(shape.matrix[1])
        free = structure.free & (rng.random(shape.matrix) < (0.5 if kind == "sparse" else 1))
        structure = replace(
            structure, free=free, base=base, scale=rng.uniform(0.5, 1, shape.matrix)
        )
    s = structure.shape
    ys = [rng.normal(size=(length, s.outputs)) for length in lengths]
    for y in ys:
        y[rng.random(y.shape) < 0.3] = np.nan
    us = [rng.normal(size=(length, s.inputs)) for length in lengths]
    with patch.object(samples_module, "LONGEST_CHUNK", longest_chunk):
        samples = Samples.of(us, ys, rng.uniform(0.5, 2, s.outputs))
    if seed % 2:  # a drift, and less trust in some samples
        drift = Disturbance(*rng.uniform(0.1, 0.95, (2, s.outputs)))
        samples = replace(samples, disturbance=drift, trust=rng.uniform(0.1, 1, samples.y.shape))
    theta = 0.7 * rng.normal(size=structure.size) / np.sqrt(s.matrix[1])
    return structure, samples, theta, rng.normal(size=(len(lengths), s.states))


def whole(derivatives):
    return derivatives.gradient, Arrow(*derivatives[1:4]).dense().matrix


def assert_close(actual, expected):
    size = np.abs(expected).max(initial=1.0)
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-11 * size)


@settings(max_examples=14)
@given(
    shape=st.builds(
        Shape, st.integers(0, 6), st.integers(1, 3), st.integers(1, 3), st.integers(0, 9)
    ),
    lengths=st.lists(st.integers(1, 150), min_size=1, max_size=3),
    kind=st.sampled_from(["full", "strict", "sparse", "paper"]),
    seed=st.integers(0, 1000),
    longest_chunk=st.sampled_from([20, 4096]),
)
@example(Shape(3, 1, 1, 5), [301], "full", 0, 4096)
@example(Shape(5, 2, 2, 6), [7, 90, 9], "sparse", 1, 20)
@example(Shape(0, 2, 1, 3), [40], "full", 2, 20)
@example(Shape(2, 1, 2, 0), [40, 1], "strict", 3, 4096)
@example(Shape(0, 2, 1, 3), [60], "paper", 4, 20)
def test_derivatives_equal_jax(shape, lengths, kind, seed, longest_chunk):
    structure, samples, theta, x0 = random_case(shape, lengths, kind, seed, longest_chunk)
    residuals = partial(reference.residuals, structure, samples)

    def value(v):
        return 0.5 * (residuals(v) ** 2).sum()

    with jax.enable_x64():
        truth = jax.jit(lambda v: (residuals(v), jax.jacfwd(residuals)(v), jax.hessian(value)(v)))
        r, jacobian, hessian = map(np.asarray, truth(np.concatenate([theta, x0.ravel()])))

    ours, x = loss.NetworkLoss(structure, samples), np.concatenate([theta, x0.ravel()])
    assert ours.count * ours.value(x) == pytest.approx(0.5 * r @ r, rel=1e-12)
    assert_close(ours.count * ours.gradient(x), jacobian.T @ r)
    for exact, expected in [(False, jacobian.T @ jacobian), (True, hessian)]:
        gradient, matrix = (ours.count * part for part in whole(ours.derivatives(x, exact)))
        assert_close(gradient, jacobian.T @ r)
        assert_close(matrix, expected)


@pytest.mark.parametrize("exact", [False, True])
def test_threads_change_no_bit(exact):
    structure, samples, theta, x0 = random_case(Shape(3, 2, 2, 5), [9000, 50, 70], "full", 0)
    ours, x = loss.NetworkLoss(structure, samples), np.concatenate([theta, x0.ravel()])
    with ThreadPoolExecutor(3) as threads:
        shared = replace(ours, mapper=threads.map).derivatives(x, exact)
    for a, b in zip(ours.derivatives(x, exact)[:4], shared[:4], strict=True):
        np.testing.assert_array_equal(a, b)


def test_tanh_is_exact_to_rounding():
    network = Network(Shape(0, 1, 1, 1), np.array([[0.0, 0.0, 1.0], [1.0, 0.0, 0.0]]))
    u = np.concatenate([np.linspace(-25, 25, 200_001), 10.0 ** np.arange(-300, 301, 20)])
    y = network.trajectory(np.zeros(0), u[:, None])[1][:, 0]
    np.testing.assert_allclose(y, np.tanh(u), rtol=1e-15, atol=0)


def test_a_runaway_has_no_finite_loss_even_where_nothing_was_measured():
    network = Network(Shape(1, 1, 1, 0), np.array([[50.0, 1.0, 0.0], [1.0, 0.0, 0.0]]))
    y = np.full((400, 1), np.nan)
    y[:3] = 0.0
    assert not np.isfinite(
        loss.run(network, np.ones((1, 1)), Samples.of([np.ones((400, 1))], [y])).loss
    )


def test_the_paper_structure_is_equation_13():
    structure, samples, theta, x0 = random_case(Shape(0, 2, 1, 4), [30], "paper", 0)
    network, s = structure.network(theta), structure.shape
    w, b, v = network.weights[s.a, s.u], network.weights[s.a, s.x], network.weights[s.y, s.h]
    z, expected = x0[0], []
    for u in samples.u:
        z = np.tanh(w @ u + b @ z)
        expected.append(v @ z)
    assert structure.size == 4**2 + 4 * (2 + 1)
    assert_close(loss.simulate(network, x0, samples), np.array(expected))


@given(seed=st.integers(0, 1000))
def test_averaging_new_units_and_new_coordinates_keep_the_outputs(seed):
    rng = np.random.default_rng(seed)
    cases = [random_case(Shape(n, 2, 2, h), [40], "full", seed + n) for n, h in [(2, 3), (3, 0)]]
    members, starts = [c[0].network(c[2]) for c in cases], [c[3][0] for c in cases]
    u = cases[0][1].u
    outputs = [m.trajectory(x, u)[1] for m, x in zip(members, starts, strict=True)]
    assert_close(
        average(members, np.full((2, 2), 0.5)).trajectory(np.concatenate(starts), u)[1],
        np.mean(outputs, 0),
    )

    basis, origin = np.eye(2) + 0.2 * rng.normal(size=(2, 2)), rng.normal(size=2)
    moved = members[0].in_coordinates(basis, origin).with_units(rng.normal(size=(2, 5)))
    assert_close(moved.trajectory(np.linalg.solve(basis, starts[0] - origin), u)[1], outputs[0])


@given(states=st.integers(1, 6), hidden=st.integers(0, 9), seed=st.integers(0, 99))
def test_a_network_steps_and_differentiates_as_it_simulates(states, hidden, seed):
    structure, samples, theta, (x0,) = random_case(Shape(states, 2, 2, hidden), [20], "full", seed)
    network, u = structure.network(theta), samples.u
    x, y = network.trajectory(x0, u)
    values, jacobians = network.linearize(x, u)
    assert_close(values[:-1], np.c_[x[1:], y[:-1]])
    nudges = 1e-6 * np.eye(states + 2)
    ahead, behind = (
        network.step(*np.hsplit(np.r_[x0, u[0]] + way, [states])) for way in (nudges, -nudges)
    )
    np.testing.assert_allclose(jacobians[0], (ahead - behind).T / 2e-6, atol=1e-8)
    ahead, behind = (network.simulate(x0 + way[:states, :states], u) for way in (nudges, -nudges))
    differences = np.moveaxis(ahead - behind, 0, -1) / 2e-6
    np.testing.assert_allclose(network.sensitivity(x0, u)[1], differences, atol=1e-6)
