"""The search for minima of one design, on the optimiser's driver."""

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from saddlewalk.arrays import Array
from saddlewalk.dynamics.samples import Samples
from saddlewalk.estimate.starts import Starts, fresh_units, grown
from saddlewalk.estimate.structure import ModelStructure
from saddlewalk.estimate.training import Fit, NetworkObjective, Rules
from saddlewalk.identify.budget import Budget
from saddlewalk.identify.selection.selection import Selection
from saddlewalk.identify.selection.trials import TYPICAL_STEPS, Trial, judge
from saddlewalk.identify.windows import LAST, hold_out
from saddlewalk.model.training import Minimum, Saddle
from saddlewalk.optimize.local.descent import DescentOptions, Termination
from saddlewalk.optimize.local.stationary import reduced_hessian
from saddlewalk.optimize.problem.work import Halt
from saddlewalk.optimize.search import landscape
from saddlewalk.optimize.search.driver import GIVEN, Aim, Plan, Search, search
from saddlewalk.optimize.search.moves import FreshStart, Move, Perturb, SaddleWalk, choose_moves
from saddlewalk.statistics import log_error

Rng = np.random.Generator

DESCENT = DescentOptions(200, stall=1e-3)
WALKS_FROM = 100  # saddle walks are tried where the budget would pay for this many descents
MOST_KEPT = 100
MOST_RELATED = 3
SHAKE = 0.3
FRESH_SHARE, MOST_FRESH = 0.6, 48  # a pool needs independent members, lowest or not


@dataclass(frozen=True)
class Terrain:
    """One landscape: a design, its hyperparameters and its data, with ways to move about on it."""

    fit: Fit  # lends the design and the hyperparameters
    starts: Starts
    objective: NetworkObjective

    def point(self, fit: Fit) -> Array:
        return self.objective.loss.join(fit.network, fit.x0)

    def fresh(self, rng: Rng) -> Array:
        linear = self.starts.rivals[rng.integers(2)]
        return self.point(grown(linear, self.fit.structure, self.objective.loss.count, rng))

    def replace_units(self, x: Array, rng: Rng) -> Array:
        """Fold a few hidden units' effect into the others by least squares, then draw them anew."""
        network, x0 = self.objective.loss.split(x)
        s, design = network.shape, self.fit.structure
        tape = replace(self.fit, network=network, x0=x0).tape(self.objective.loss.samples)
        units = rng.permutation(s.hidden)[: rng.integers(1, 3, endpoint=s.hidden > 4)]
        columns, others = s.h.start + units, tape.copy()
        others[:, columns] = others[:, design.states : s.states] = 0
        gram = others.T @ others + 1e-6 * len(tape) * np.eye(tape.shape[1])
        mix = np.linalg.solve(gram, others.T @ tape[:, columns])
        network.m2[:] += network.m2[:, columns] @ mix.T
        network.m2[:, columns] *= 1e-3
        sharpness = rng.choice([1, 3], (len(units), 1))
        network.m1[units] = sharpness * fresh_units(len(units), design, rng)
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


def terrain_of(selection: Selection, design: ModelStructure) -> Terrain:
    """The design's landscape, with the last block held out and the decay that its trials found."""
    trials = selection.trials[design]
    best = selection.on_last_block(design)[0].fit
    decay = np.exp(np.median(np.log([trial.fit.decay for trial in trials]), axis=0))
    fit = replace(best, decay=decay)
    kept = hold_out(selection.samples(design), LAST)[0]
    return Terrain(fit, selection.starts[design.linear], fit.objective(kept, selection.rules))


@dataclass(frozen=True)
class Found:
    """A minimum, judged on the last block."""

    trial: Trial
    record: Minimum
    work: float


@dataclass(frozen=True)
class Map:
    minima: list[Found]
    saddles: tuple[Saddle, ...]
    moves: tuple[tuple[str, int], ...]

    def candidates(self) -> list[Trial]:
        """For a pool. Minima reached from another one share its errors, so few of them count."""
        ranked = sorted(self.minima, key=lambda found: log_error(found.trial.held_out))
        fresh = [found.trial for found in ranked if found.record.move == FreshStart.name]
        others = [found.trial for found in ranked if found.record.move != FreshStart.name]
        return fresh + others[:MOST_RELATED]


def explore(selection: Selection, design: ModelStructure, work: float, method: str | None) -> Map:
    terrain, budget = terrain_of(selection, design), selection.budget
    descents = work / (TYPICAL_STEPS * terrain.objective.costs.cheap)
    moves, mix = terrain.moves(method, walks=descents >= WALKS_FROM)
    given = [terrain.point(trial.fit) for trial in selection.on_last_block(design)]
    if design.hidden and method != "trajectory":
        count = min(2 * round(FRESH_SHARE * descents / 2), MOST_FRESH)
        given += [terrain.fresh(np.random.default_rng([selection.seed, i])) for i in range(count)]
    plan = Plan(
        moves if design.hidden else [],
        mix,
        given,
        DESCENT,
        Aim.LOWER,
        budget=work,
        patience=min(max(descents / 4, 4), 24) + len(given),
        round_size=4 if descents < 40 else 8,
        seed=selection.seed,
    )
    state = search(
        terrain.objective, plan, budget.runner, _Reporter(budget, budget.used + work / budget.total)
    )
    stopped = budget.runner.stop()  # A descent that the stop cut short is no minimum.
    minima, saddles = state.landscape.listing(
        lambda m: not (stopped and m.termination is Termination.STOPPED)
    )
    samples = selection.samples(design)
    tasks = [partial(_judged, terrain, m, samples, selection.rules) for m in minima[:MOST_KEPT]]
    attempts: Counter[str] = Counter()
    for name, account in state.accounts.items():
        attempts[_named(name)] += account.attempts
    return Map(
        budget.run("searching", tasks),
        tuple(Saddle(s.value, s.ends) for s in saddles if max(s.ends) < MOST_KEPT),
        tuple((+attempts).items()),
    )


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


def _judged(terrain: Terrain, minimum: landscape.Minimum, samples: Samples, rules: Rules) -> Found:
    objective, curvature = terrain.objective, minimum.curvature
    unstoppable = replace(objective, loss=replace(objective.loss, between=bool))
    trial = judge(terrain.fit.at(unstoppable, minimum.x), samples, LAST, rules)
    with np.errstate(over="ignore", invalid="ignore"), suppress(Halt):
        if (
            curvature is None
            and not rules.stop()
            and (local := reduced_hessian(objective, minimum.x, 1))
        ):
            curvature = float(local.eigenvalues.min(initial=np.inf))
    training, held_out = (np.exp(log_error(e)) for e in (trial.fit.errors, trial.held_out))
    record = Minimum(
        minimum.value, training, _finite(held_out), _finite(curvature), _named(minimum.move)
    )
    return Found(trial, record, objective.costs.exact)


def _named(move: str) -> str:
    """The starts that the driver is given are fresh ones too."""
    return FreshStart.name if move == GIVEN else move


def _finite(value: float | None) -> float | None:
    return float(value) if value is not None and np.isfinite(value) else None
