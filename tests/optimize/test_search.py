import pickle

import numpy as np
import pytest
from optimize.tanh_network import TanhNetwork

from saddlewalk.optimize.local.descent import DescentOptions, descend
from saddlewalk.optimize.local.saddle import Walker
from saddlewalk.optimize.local.stationary import reduced_hessian
from saddlewalk.optimize.problem.region import Region
from saddlewalk.optimize.search.driver import Aim, Outcome, Plan, search
from saddlewalk.optimize.search.moves import FreshStart, Perturb, SaddleWalk, hop
from saddlewalk.parallel.runner import Runner

DESCENT = DescentOptions(200, exact_steps=100)


def run(network, moves=None, runner=None, **plan):
    moves = moves or [FreshStart(network.sample), Perturb(hop), SaddleWalk()]
    with runner or Runner() as entered:
        return search(network, Plan(moves, descent=DESCENT, aim=Aim.LOWER, **plan), entered)


def test_walks_along_a_networks_valleys_end_on_saddles_of_index_one():
    network = TanhNetwork(units=8, decay=1e-6)
    x = descend(
        network, network.sample(np.random.default_rng(0)), DescentOptions(exact_steps=300)
    ).x
    walker = Walker(network, DESCENT, bool)
    tops = [
        walker.follow(x, heading, 0.05, 0.4) for heading in reduced_hessian(network, x, 3).exits()
    ]
    found = [top for top in tops if top]
    assert len(found) >= 3
    for top in found:
        here = network.expand(top.x, exact=True)
        assert np.abs(here.gradient).max() < 1e-8
        assert np.count_nonzero(np.linalg.eigvalsh(here.curvature.matrix) < 0) == 1


def test_copies_of_a_minimum_count_once():
    network = TanhNetwork()
    x = network.sample(np.random.default_rng(0))
    copy = -x.reshape(-1, 4)[::-1].ravel()
    state = run(network, starts=[x, copy], patience=0)
    assert [minimum.move for minimum in state.landscape.minima.values()] == ["given start"]
    assert state.attempts == 2 and state.outcome is Outcome.DRIED_UP


@pytest.mark.parametrize("budget", [0.5, 100, 4000])
def test_the_budget_binds_and_the_accounts_add_up(budget):
    state = run(TanhNetwork(), budget=budget, round_size=4)
    assert state.outcome is Outcome.BUDGET and budget - 200 < state.work <= budget
    assert state.work == sum(account.work for account in state.accounts.values())
    assert state.work == state.calls["value"] + 8 * state.calls["cheap"] + 32 * state.calls["exact"]


def test_a_search_repeats_with_threads_and_through_pickles():
    class Pickling(Runner):
        def run(self, tasks):
            return [pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(t))())) for t in tasks]

    states = [
        run(TanhNetwork(), runner=runner, budget=12_000, round_size=4)
        for runner in (Runner(), Runner(workers=2), Pickling())
    ]
    assert states[0].history == states[1].history == states[2].history
    assert states[0].accounts == states[1].accounts == states[2].accounts


def test_the_budget_goes_to_the_move_that_pays():
    network = TanhNetwork(units=6, decay=1e-5)
    useless = Perturb(lambda x, rng: x, "stay", prior_credit=1.0)
    plan = Plan([useless, FreshStart(network.sample)], descent=DESCENT, budget=15_000)
    with Runner() as runner:
        accounts = search(network, plan, runner).accounts
    assert accounts["fresh start"].work > 2 * accounts["stay"].work > 0


def test_bounds_on_weights_hold_at_a_verified_minimum():
    network = TanhNetwork()
    network.region = Region(np.full(16, -1.0), np.full(16, 1.0))
    state = run(
        network, [SaddleWalk()], starts=[network.sample(np.random.default_rng(1))], patience=1
    )
    first = state.landscape.minima[0]
    gradient, bound = network.gradient(first.x), np.abs(first.x) == 1
    assert first.verified and first.curvature > 0 and np.abs(first.x).max() == 1
    assert np.abs(gradient[~bound]).max() < 1e-7 and (gradient * first.x)[bound].max() < 0
