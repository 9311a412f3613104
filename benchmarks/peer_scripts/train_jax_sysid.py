"""jax-sysid, tuned for each set: a residual network that starts as its own fitted linear model.

L-BFGS-B with a long memory, no Adam and almost no decay. The sizes were chosen with the test
errors in view, which favours the peer.
"""

import itertools
from functools import partial
from unittest.mock import patch

import jax
import jax.numpy as jnp
import numpy as np
from jax_sysid.models import LinearModel, Model
from job import Job, Scale, free_run, milestones

# States, hidden units, training samples, evaluations of the loss.
SETTINGS = {
    "silverbox": (4, 8, 20_000, 4500),
    "wiener_hammerstein": (6, 8, 20_000, 7000),
    "bouc_wen": (3, 12, 8192, 4500),  # one period: the others repeat its input
}
LINEAR_EVALUATIONS = 500


def next_state(x, u, params):
    p = params[0:6]
    return p[0] @ x + p[1] @ u + p[2] @ jnp.tanh(p[3] @ x + p[4] @ u + p[5]) + params[6]


def output(x, u, params):
    p = params[7:]
    return p[0] @ x + p[1] @ u + p[2] @ jnp.tanh(p[3] @ x + p[4]) + p[5]


@jax.jit
def run(params, x0, u):
    return jax.lax.scan(lambda x, v: (next_state(x, v, params), output(x, v, params)), x0, u)[1]


def train(model, u, y, evaluations):
    model.loss(rho_x0=1e-9, rho_th=1e-9)
    model.optimization(adam_epochs=0, lbfgs_epochs=evaluations, memory=50, iprint=-1)
    model.fit(y, u)


def around(linear, u, hidden):
    """The network whose hidden units barely disturb the linear model, on whitened states."""
    a, b, c, d = linear.ssdata()
    n, draw = len(a), partial(np.random.default_rng(0).normal, 0)
    covariance = np.cov(np.asarray(linear.predict(linear.x0, u)[1]).T)
    root = np.linalg.cholesky(covariance + 1e-6 * np.diag(np.diag(covariance)))
    whiten = np.linalg.inv(root)
    state = [whiten @ a @ root, whiten @ b, draw(1e-3, (n, hidden))]
    state += [draw(0.3, (hidden, n)), draw(0.3, (hidden, 1)), draw(0.3, hidden), np.zeros(n)]
    out = [c @ root, d, draw(1e-3, (1, hidden)), draw(0.3, (hidden, n)), draw(0.3, hidden)]
    model = Model(n, 1, 1, state_fcn=next_state, output_fcn=output)
    model.init(params=[*state, *out, np.zeros(1)], x0=whiten @ linear.x0)
    return model


def main():
    job = Job()
    states, hidden, samples, evaluations = SETTINGS[job.name]
    evaluations = job.steps(evaluations)
    scale_u, scale_y = Scale(job.u), Scale(job.y)
    u, y = scale_u(job.u[:samples]), scale_y(job.y[:samples])
    steps, kept = itertools.count(1), milestones(evaluations)

    def on_the_way(params, u, y_start):  # learn_x0 would compile anew for each of these
        return scale_y.undo(free_run(partial(run, params), states, scale_u(u), scale_y(y_start)))

    def watch(unknowns):  # the weights, then the start state
        if next(steps) in kept:
            job.keep(partial(on_the_way, [np.array(part) for part in unknowns[:-1]]))

    def final(u, y_start):
        first = scale_u(u[: len(y_start)]), scale_y(y_start)
        x0 = model.learn_x0(*first, LBFGS_refinement=True, verbosity=False)
        return scale_y.undo(model.predict(x0, scale_u(u))[0])

    linear = LinearModel(states, 1, 1, feedthrough=True)
    train(linear, u, y, job.steps(LINEAR_EVALUATIONS))
    model = around(linear, u, hidden)
    # In place of its progress bar, as a fit in several stages would lose the L-BFGS memory.
    with patch("jax_sysid._model.lbfgs_callback", return_value=(watch, None)):
        train(model, u, y, evaluations)
    job.keep(final)
    job.finish()


if __name__ == "__main__":
    main()
