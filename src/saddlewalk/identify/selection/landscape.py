"""The search for minima of one structure, on the optimiser's driver."""

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from saddlewalk.arrays import Array
from saddlewalk.dynamics.samples import Samples
from saddlewalk.estimate.starts import Starts, fresh_units, grown
from saddlewalk.estimate.training import Fit, NetworkObjective, Rules
from saddlewalk.identify.budget import Budget
from saddlewalk.identify.policy import POLICY
from saddlewalk.identify.selection.race import Race
from saddlewalk.identify.selection.structures import FixedOptions
from saddlewalk.identify.selection.trials import FREE_RUN, Trial, judge
from saddlewalk.identify.windows import Fold
from saddlewalk.model.training import Minimum, Saddle
from saddlewalk.optimize.local.descent import DescentOptions, Termination
from saddlewalk.optimize.local.stationary import reduced_hessian
from saddlewalk.optimize.problem.work import Halt
from saddlewalk.optimize.search import landscape
from saddlewalk.optimize.search.driver import GIVEN, Aim, Plan, Search, search
from saddlewalk.optimize.search.moves import FreshStart, Move, Perturb, SaddleWalk, choose_moves
from saddlewalk.statistics import log_error, mean

Rng = np.random.Generator

DESCENT = DescentOptions(200, stall=1e-3)
WALKS_FROM = 100  # saddle walks are tried where the budget would pay for this many descents
MOST_KEPT = 100
MOST_RELATED = 1  # members that were reached from another minimum, whose errors they share
SHAKE = 0.3


@dataclass(frozen=True)
class Terrain:
    """One landscape: a structure, its hyperparameters and its data, with ways to move on it."""

    fit: Fit  # lends the structure and the hyperparameters
    starts: Starts
    objective: NetworkObjective

    def point(self, fit: Fit) -> Array:
        return self.objective.loss.join(fit.network, fit.x0)

    def fresh(self, rng: Rng) -> Array:
        linear = (self.starts.plain, self.starts.refined)[rng.integers(2)]
        return self.point(grown(linear, self.fit.structure, rng))

    def replace_units(self, x: Array, rng: Rng) -> Array:
        """Fold a few hidden units' effect into the others by least squares, then draw them anew."""
        network, x0 = self.objective.loss.split(x)
        s, structure = network.shape, self.fit.structure
        tape = replace(self.fit, network=network, x0=x0).tape(self.objective.loss.samples)
        units = rng.permutation(s.hidden)[: rng.integers(1, 3, endpoint=s.hidden > 4)]
        columns, others = s.h.start + units, tape.copy()
        others[:, columns] = others[:, structure.states : s.states] = 0
        gram = others.T @ others + 1e-6 * len(tape) * np.eye(tape.shape[1])
        mix = np.linalg.solve(gram, others.T @ tape[:, columns])
        network.m2[:] += network.m2[:, columns] @ mix.T
        network.m2[:, columns] *= 1e-3
        sharpness = rng.choice([1, 3], (len(units), 1))
        network.m1[units] = sharpness * fresh_units(len(units), structure, rng)
        return self.objective.loss.join(network, x0)

    def moves(self, method: str | None, walks: bool) -> tuple[list[Move], bool]:
        others: list[Move] = [Perturb(_shake)]
        if self.fit.structure.hidden:
            others.insert(0, Perturb(self.replace_units, "unit replacement", prior_credit=4.0))
        walk = SaddleWalk()
        moves, mix = choose_moves(method, FreshStart(self.fresh), walk, others)
        return [move for move in moves if move is not walk or walks or not mix], mix


def _shake(x: Array, rng: Rng) -> Array:
    return x + SHAKE * rng.normal(size=len(x))


def explore(race: Race, fixed: FixedOptions, work: float, method: str | None) -> dict[str, Any]:
    """Search the leader's landscape on the first fold. The best minima join its trials as `finds`.

    Gives what was found, as fields of `Training`.
    """
    structure, budget, fold = race.standings(fixed).leader, race.budget, race.folds[0]
    own = [trial.fit for trial in race.trials[structure] if trial.fold == 0]
    fit, samples = own[0], fold.training.samples(structure)
    assert fit.likelihood
    objective = fit.objective(fit.likelihood.on(samples, fit.errors(samples)), race.rules)
    terrain = Terrain(fit, race.starts[structure.linear, 0], objective)
    descents = work / (POLICY.typical_steps * objective.costs.cheap)
    moves, mix = terrain.moves(method, walks=descents >= WALKS_FROM)
    given = [terrain.point(each) for each in own]
    patience, size = min(max(descents / 4, 4), 24), 2 if descents < 8 else 4 if descents < 40 else 8
    plan = Plan(
        moves if structure.hidden else [],
        mix,
        given,
        DESCENT,
        Aim.LOWER,
        work,
        patience,
        size,
        race.seed,
    )
    state = search(
        objective, plan, budget.runner, _Reporter(budget, budget.used + work / budget.total)
    )
    stopped = budget.runner.stop()  # A descent that the stop cut short is no minimum.
    minima, saddles = state.landscape.listing(
        lambda m: not (stopped and m.termination is Termination.STOPPED)
    )
    found = budget.run(
        "searching",
        [partial(_judged, terrain, m, samples, fold, race.rules) for m in minima[:MOST_KEPT]],
    )
    race.finds = [each.trial for each in found if each.record.move != FreshStart.name][
        :MOST_RELATED
    ]
    race.finds += [
        each.trial for each, m in zip(found, minima, strict=False) if m.move == FreshStart.name
    ]
    attempts: Counter[str] = Counter()
    for name, account in state.accounts.items():
        attempts[_named(name)] += account.attempts
    return {
        "moves": tuple((+attempts).items()),
        "minima": tuple(each.record for each in found),
        "saddles": tuple(Saddle(s.value, s.ends) for s in saddles if max(s.ends) < MOST_KEPT),
    }


@dataclass(frozen=True)
class Found:
    """A minimum, judged on its fold's block."""

    trial: Trial
    record: Minimum
    work: float


@dataclass
class _Reporter:
    """Charges the search's work to the fit, and ends the search if the clock has run ahead."""

    budget: Budget
    until: float
    charged: float = 0.0

    def __call__(self, state: Search) -> bool:
        self.budget.charge("searching", state.work - self.charged)
        self.charged = state.work
        return self.budget.used > self.until


def _judged(
    terrain: Terrain, minimum: landscape.Minimum, samples: Samples, fold: Fold, rules: Rules
) -> Found:
    objective, curvature = terrain.objective, minimum.curvature
    trial = judge(terrain.fit.at(objective, minimum.x), samples, fold, 0)
    with np.errstate(over="ignore", invalid="ignore"), suppress(Halt):
        if (
            curvature is None
            and not rules.stop()
            and (local := reduced_hessian(objective, minimum.x, 1))
        ):
            curvature = float(local.eigenvalues.min(initial=np.inf))
    errors = (
        log_error(trial.member.noise.error),
        float(mean(trial.log_errors[FREE_RUN, :, None])[0]),
    )
    training, held_out = np.exp(errors).tolist()
    record = Minimum(minimum.value, training, held_out, _finite(curvature), _named(minimum.move))
    return Found(trial, record, objective.costs.exact + trial.work)


def _named(move: str) -> str:
    """The starts that the driver is given are fresh ones too."""
    return FreshStart.name if move == GIVEN else move


def _finite(value: float | None) -> float | None:
    return float(value) if value is not None and np.isfinite(value) else None
