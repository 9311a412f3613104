from dataclasses import replace

import numpy as np

from saddlewalk.dynamics.loss import Samples
from saddlewalk.dynamics.network import Network
from saddlewalk.identify import pooling
from saddlewalk.identify.design import Design
from saddlewalk.identify.training import Fit
from saddlewalk.identify.trials import Trial
from saddlewalk.identify.windows import LAST


def test_of_two_networks_the_one_that_is_wild_on_weak_inputs_is_dropped():
    def static(slope, bump):
        """y = slope * u, with a bump about u = 0 that inputs of +-1 never meet."""
        weights = np.array([[slope, 0, bump, -bump], [20, 6, 0, 0], [20, -6, 0, 0]], float)
        design, none = Design(0, 2, 1, True, (0,)), np.zeros(0)
        network, errors = Network(design.shape, weights), np.full(1, 1e-4)
        return Fit(design, network, np.zeros((1, 0)), none, none, np.ones(1), errors)

    u = np.random.default_rng(0).choice([-1.0, 1.0], (200, 1))
    tame = Trial(static(1.01, 0), LAST, np.full(1, 1e-4), np.ones(1))
    wild = replace(tame, fit=static(1, 5), held_out=np.full(1, 1e-6))
    chosen = pooling.choose([wild, tame], static(0.9, 0), Samples.of([u], [u]), 2)
    assert [trial is tame for trial in chosen] == [True]
