from dataclasses import replace

import jax.numpy as jnp
import numpy as np
import pytest

import saddlewalk as sw
from saddlewalk.dynamics.disturbance import Disturbance
from saddlewalk.dynamics.jax import loss
from saddlewalk.dynamics.network.parameterization import state_space
from saddlewalk.dynamics.network.shape import Shape
from saddlewalk.dynamics.samples import Samples
from saddlewalk.estimate.training import Rules, network_objective
from saddlewalk.identify.own import own_objective

DECAY = 0.01


@pytest.fixture(scope="module")
def twins():
    """The built-in network on ragged records: by the kernel, and as a user's model."""
    rng, s = np.random.default_rng(0), Shape(2, 1, 2, 2)
    structure, gain = state_space(s, 0.5), np.array([1.0, 3.0])

    def layer(x, u, theta):
        weights = jnp.asarray(structure.base).at[structure.slots]
        weights = weights.add(structure.scale[structure.free] * theta)
        f = jnp.concatenate([x, u, jnp.ones(1)])
        return weights @ jnp.concatenate([f, jnp.tanh(weights[s.a, : len(f)] @ f)])

    dynamics = sw.Dynamics(
        lambda *given: layer(*given)[s.x],
        lambda *given: layer(*given)[s.y],
        np.zeros(structure.size),
        s.states,
        decay=DECAY,
    )
    us, ys = ([rng.normal(size=(n, width)) for n in (7, 20, 11)] for width in (1, 2))
    ys[1][3:9, 0] = np.nan
    samples, decay = Samples.of(us, ys, gain), np.full(structure.size, DECAY)
    samples = replace(samples, disturbance=Disturbance(np.array([0.9, 0.5]), np.array([0.1, 1.0])))
    kernel = network_objective(structure, samples, decay, DECAY, Rules(bool))
    own = dynamics, samples, np.ones(s.states)
    return kernel, own, 0.2 * rng.normal(size=structure.size + 3 * s.states)


@pytest.mark.parametrize("dense", [True, False])
@pytest.mark.parametrize("exact", [False, True])
def test_the_network_as_a_users_model_matches_the_kernel(twins, exact, dense, monkeypatch):
    kernel, own, x = twins
    monkeypatch.setattr(loss, "MOST_DENSE", 100 * dense)
    found, expected = own_objective(loss.JaxLoss(*own)).expand(x, exact), kernel.expand(x, exact)
    matrix = np.array([found.curvature.times(v) for v in np.eye(len(x))])
    assert hasattr(found.curvature, "matrix") == dense
    assert found.value == pytest.approx(expected.value, rel=1e-12)
    assert found.gradient == pytest.approx(expected.gradient, rel=1e-10)
    assert matrix == pytest.approx(expected.curvature.matrix, rel=1e-9, abs=1e-11)
    if dense and not exact:
        assert found.residual_curvature(x / 10) == pytest.approx(
            expected.residual_curvature(x / 10), rel=1e-6
        )


@pytest.mark.parametrize("dense", [True, False])
def test_a_held_constraint_bends_the_hessian(dense, monkeypatch):
    """|p - (2, 0)|^2 / 2 on the unit circle: at (1, 0) the Lagrangian's Hessian is 2 I."""
    monkeypatch.setattr(loss, "MOST_DENSE", 100 * dense)
    circle = sw.Dynamics(
        lambda x, u, p: x, lambda x, u, p: p, np.zeros(2), 0, equalities=lambda p: p @ p - 1
    )
    samples = Samples.of([np.zeros((1, 1))], [np.array([[2.0, 0.0]])], np.full(2, 2**0.5))
    objective = own_objective(loss.JaxLoss(circle, samples, np.ones(0)))
    curvature = objective.expand(np.array([1.0, 0.0]), exact=True).curvature
    assert curvature.lowest_modes(2)[0] == pytest.approx([2, 2])
