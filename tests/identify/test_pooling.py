from dataclasses import replace

import numpy as np

from saddlewalk.dynamics.network.network import Network
from saddlewalk.dynamics.samples import Samples
from saddlewalk.estimate.structure import ModelStructure
from saddlewalk.estimate.training import Fit
from saddlewalk.identify.selection import pooling
from saddlewalk.identify.selection.trials import Trial
from saddlewalk.identify.windows import LAST

U = np.random.default_rng(0).choice([-1.0, 1.0], (200, 1))  # and y = u


def static(slope, bump=0):
    """y = slope * u, with a bump about u = 0 that inputs of +-1 never meet."""
    weights = np.array([[slope, 0, bump, -bump], [20, 6, 0, 0], [20, -6, 0, 0]], float)
    design, none, errors = (
        ModelStructure(0, 2, 1, True, (0,)),
        np.zeros(0),
        np.full(1, (slope - 1) ** 2),
    )
    fit = Fit(design, Network(design.shape, weights), np.zeros((1, 0)), none, none, none, errors)
    return Trial(replace(fit, errors=np.full(1, 1e-4)), LAST, errors, np.ones(1))


def chosen(trials):
    pool = pooling.choose(trials, static(0.9).fit, Samples.of([U], [U]), 4)
    return [i for i, trial in enumerate(trials) if any(trial is member for member in pool)]


def test_of_two_networks_the_one_that_is_wild_on_weak_inputs_is_dropped():
    assert chosen([static(1.008, bump=5), static(1.01)]) == [1]


def test_failures_that_agree_do_not_outvote_the_networks_that_work():
    assert chosen([static(slope) for slope in (1.01, 0.989, 1.5, 1.51, 1.52)]) == [0, 1]


def test_a_member_with_a_far_longer_memory_than_the_rest_is_dropped():
    assert pooling.forgetful([90, 300, np.inf, 100, 3000]) == [0, 1, 3, 4]
    assert pooling.forgetful([90, 95, 100, 3000, 110]) == [0, 1, 2, 4]
    assert pooling.forgetful([np.inf, np.inf, 50]) == [0, 1, 2]
