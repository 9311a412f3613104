import numpy as np
import pytest
from models import random_inputs


@pytest.fixture
def log():
    """Makes (u, y): a model's own response, with white noise in units of its output scale."""

    def make(model, samples=400, noise=0.01, seed=0):
        u = random_inputs(model, samples, seed)
        y = model.simulate(u)
        scatter = np.random.default_rng(seed + 1000).normal(size=y.shape)
        return u, y + noise * model.y_scaling.scale * scatter

    return make
