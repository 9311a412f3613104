"""freq-statespace on the periodic sets, told their periods, their excited lines and their order.

On the Silverbox it is also told that the spring is cubic. On Bouc-Wen it learns the hysteresis
as a network of two signals, which is how many the true law has.
"""

from functools import partial

import freq_statespace as fss
import jax
import numpy as np
from job import Job, free_run

PERIOD = 8192
SILENT = {"print_every": -1}


def simulate(model, u, y_start):
    # model.simulate would compile anew for every start state that is tried.
    run = jax.jit(lambda x0, u: model._simulate(u[..., None], x0[:, None])[0][..., 0])
    norm = model.norm
    u, y_start = (u - norm.u_mean) / norm.u_std, (y_start - norm.y_mean) / norm.y_std
    return np.asarray(free_run(run, len(model.A), u, y_start)) * norm.y_std + norm.y_mean


def linear(job, rows, lines, rate, states):
    """The data and their best linear model. `rows` is (period, realisations, periods)."""
    u, y = (signal[rows, 0][:, None] for signal in (job.u, job.y))
    data = fss.create_data_object(u, y, lines, rate)
    start = fss.lin.subspace_id(data, states, freq_weighting=False, logging_enabled=False)
    model = fss.lin.optimize(start, data, freq_weighting=False, **SILENT)
    job.keep(partial(simulate, model))
    return data, model


def silverbox(job):
    # Six multisines, each after a pause and a transient that take 500 samples together.
    rows = np.arange(PERIOD)[:, None, None] + 164 + (PERIOD + 500) * np.arange(6)[:, None]
    data, model = linear(job, rows, np.arange(1, 2684, 2), 1e7 / 2**14, states=2)
    cubic = fss.static.basis.Polynomial(1, degree=3, tanh_clip=False)
    model = fss.nonlin.inference_and_learning(
        model, data, cubic, 1, max_iter=job.steps(30), **SILENT
    )
    job.keep(partial(simulate, model))
    return fss.nonlin.optimize(model, data, max_iter=job.steps(100), **SILENT)


def bouc_wen(job):
    rows = np.arange(len(job.u)).reshape(-1, PERIOD).T[:, None]
    data, model = linear(job, rows, np.arange(54, 1640), 750, states=3)
    network = fss.static.NeuralNetwork(
        nw=1, nz=2, layers=1, neurons_per_layer=12, activation=jax.nn.tanh
    )
    model = fss.nonlin.connect(model, network)
    return fss.nonlin.optimize(model, data, freq_weighting=False, max_iter=job.steps(300), **SILENT)


if __name__ == "__main__":
    jax.config.update("jax_enable_x64", True)
    job = Job()
    model = {"silverbox": silverbox, "bouc_wen": bouc_wen}[job.name](job)
    job.keep(partial(simulate, jax.block_until_ready(model)))
    job.finish()
