"""The stages of a fit, in order: diagnose, choose a design, search it, pool, refit."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from saddlewalk.data.records import Dataset, Record
from saddlewalk.identify import plant, pooling
from saddlewalk.identify.budget import Budget
from saddlewalk.identify.delays import detect_delays
from saddlewalk.identify.design import Design, Wishes
from saddlewalk.identify.landscape import explore
from saddlewalk.identify.members import member_of
from saddlewalk.identify.screening import excitation_notes
from saddlewalk.identify.selection import SHARE, Selection, Trial, linear_ladder
from saddlewalk.identify.statistics import correlation_time, mean, mean_square
from saddlewalk.identify.training import Fit, Rules
from saddlewalk.identify.windows import LAST, Windows, hold_out
from saddlewalk.model.member import Member
from saddlewalk.model.model import Model
from saddlewalk.model.scaling import Scaling
from saddlewalk.model.training import HeldOut, Training

STUDY = 8192  # values on which designs are compared and minima sought
MOST_STUDY = 32768
PARSIMONY = 3.0  # over the root of the sample count


@dataclass(frozen=True)
class Settings:
    wishes: Wishes
    method: str | None
    weight_bounds: tuple[float, float] | None
    seed: int


@dataclass(frozen=True)
class Diagnosis:
    """What the data say before any network is trained."""

    base: Design  # with no states or units yet
    delays: tuple[int, ...]  # detected, but not yet validated
    verdict: plant.Verdict
    whole: Windows
    study: Windows


def identify(dataset: Dataset, settings: Settings, budget: Budget) -> Model:
    u_scaling = Scaling.of([record.u for record in dataset.records])
    y_scaling = Scaling.of([record.y for record in dataset.records])
    records = tuple(
        Record(u_scaling.to_scaled(r.u), y_scaling.to_scaled(r.y)) for r in dataset.records
    )
    constant = tuple(np.flatnonzero(u_scaling.low == u_scaling.high).tolist())
    rules = Rules(budget.runner.stop, bounds=settings.weight_bounds)
    found = _diagnose(records, constant, settings.wishes, rules, budget)
    rules = replace(rules, stable=found.verdict.plant != "unstable")

    parsimony = PARSIMONY / np.sqrt(len(found.whole))
    selection = Selection(found.study, rules, budget, settings.seed, parsimony)
    design, linear = _choose(selection, found, settings.wishes)
    refit_share = 0.6 if found.whole is not found.study else 0.25
    landscape = explore(selection, design, (1 - refit_share) * budget.left, settings.method)

    samples, baseline = selection.samples(design), selection.on_last_block(linear)[0]
    trials = [minimum.trial for minimum in landscape.minima] or selection.on_last_block(design)
    most = pooling.affordable_members(trials[0].fit, len(found.whole), budget.left)
    pool = pooling.choose(trials, samples, most if design.hidden else 1)
    held_out, floor, slack = _held_out(selection, pool, baseline, y_scaling, found.verdict.horizon)

    refit = partial(pooling.refit, study=found.study, whole=found.whole, rules=rules, budget=budget)
    linear_fits, linear_windows = refit([baseline.fit], work=0.03 * budget.total)
    fits, windows = refit([trial.fit for trial in pool], work=max(budget.left, 0.1 * budget.total))
    refitted = not budget.runner.stop()
    members = _members(fits, windows, rules, budget, slack)
    linear_member = _members(linear_fits, linear_windows, rules, budget, slack)[0][0]

    memory = float(np.median([steps for _, steps in members]))
    notes = [*dataset.notes, *excitation_notes(dataset.records, dataset.inputs)]
    if not refitted:
        cause = "an interrupt" if budget.runner.stop.interrupted else "the time limit"
        notes.append(f"{cause} ended the fit early; this is the best model so far")
    training = Training(
        sum(map(len, records)),
        len(records),
        settings.seed,
        found.verdict.plant,
        memory if np.isfinite(memory) else None,
        replace(held_out, refitted=refitted),
        tuple(dataset.inputs[i].name for i in design.idle),
        tuple(notes),
        landscape.moves,
        tuple(minimum.record for minimum in landscape.minima),
        landscape.saddles,
    )
    pooled = tuple(member for member, _ in members)
    floor = np.maximum(floor, np.mean([member.noise.error for member in pooled], axis=0))
    channels = dataset.inputs, dataset.outputs, dataset.dt, design.delays
    return Model(pooled, *channels, u_scaling, y_scaling, floor, linear_member, training)


def _diagnose(
    records: tuple[Record, ...],
    constant: tuple[int, ...],
    wishes: Wishes,
    rules: Rules,
    budget: Budget,
) -> Diagnosis:
    inputs, outputs = records[0].u.shape[1], records[0].y.shape[1]
    whole, none = Windows.whole(records), (0,) * inputs
    slowness = correlation_time(max(records, key=len).y)
    size = int(np.clip(100 * slowness, STUDY / np.sqrt(outputs), MOST_STUDY))
    seen = whole.sample(size).head(LAST[0])
    delays = wishes.delays or detect_delays(seen.samples(none))
    base = Design(0, 0, outputs, wishes.feedthrough is not False, wishes.delays or none, constant)

    late = replace(base, delays=delays)
    tests = [partial(test, late, seen, rules) for test in (plant.unstable, plant.integrating)]
    verdicts = budget.run("diagnosing", tests)
    fitting = (v for v in verdicts if wishes.states is None or wishes.states > len(v.integrating))
    verdict = next((v for v in fitting if v.plant != "stable"), plant.Verdict())
    whole = Windows.whole(records, skip=max(delays))
    if verdict.horizon:
        whole = whole.cut(verdict.horizon)
    return Diagnosis(
        replace(base, integrating=verdict.integrating), delays, verdict, whole, whole.sample(size)
    )


def _choose(selection: Selection, found: Diagnosis, wishes: Wishes) -> tuple[Design, Design]:
    """The design of the model, and that of the linear model beside it."""
    budget, study = selection.budget, selection.windows
    measured = selection.samples(found.base).measured
    bases = dict.fromkeys([found.base, replace(found.base, delays=found.delays)])
    work = 0.04 * budget.total / len(bases)
    ladder = [d for base in bases for d in linear_ladder(base, wishes, measured, work, len(study))]
    linear = selection.best_linear(ladder)
    hidden = (8 if measured > 600 else 4) if wishes.hidden is None else wishes.hidden
    first = replace(
        linear,
        hidden=hidden,
        states=linear.states if wishes.states is not None else min(linear.states, 6),
    )
    selection.plan_folds(
        replace(first, states=max(first.states, 2)), found.verdict.horizon is not None
    )
    design = selection.climb(first, wishes, found.delays, SHARE)

    rivals = list(dict.fromkeys([design.linear, replace(linear, delays=design.delays)]))
    selection.evaluate(rivals)
    linear = min(rivals, key=selection.score)
    if (
        wishes.hidden is None
        and selection.error(linear) <= selection.error(design) + selection.parsimony / 2
    ):
        design = linear = selection.climb(linear, wishes, found.delays, budget.used + 0.1)
    return design, linear


def _held_out(
    selection: Selection, pool: list[Trial], linear: Trial, scaling: Scaling, horizon: int | None
) -> tuple[HeldOut, np.ndarray, float]:
    """The headline, the variance that the pool's spread leaves out, and the doubt in a log error."""
    samples = selection.samples(pool[0].fit.design)
    kept, y = hold_out(samples, LAST)
    with np.errstate(over="ignore", invalid="ignore"):
        runs = np.array([pooling.simulated(trial.fit, samples) for trial in pool])
        residuals = runs.mean(axis=0) - y
        spread = mean(np.where(np.isnan(y), np.nan, runs.var(axis=0)))
    errors = (
        mean_square(residuals),
        pool[0].held_out,
        linear.held_out,
        mean_square(y - mean(kept.y)),
    )
    rmse = (tuple(np.nan_to_num(scaling.scale * np.sqrt(e)).tolist()) for e in errors)
    count = int(np.sum(~np.isnan(y).all(axis=1)))
    floor = np.nan_to_num(errors[0] - spread)
    return HeldOut(count, *rmse, horizon), floor, 0.03 + 2 * pooling.chance(residuals)


def _members(
    fits: list[Fit], windows: Windows, rules: Rules, budget: Budget, slack: float
) -> list[tuple[Member, float]]:
    design = fits[0].design
    some = windows.first(2 * MOST_STUDY)
    samples = some.samples(design.delays, design.idle)
    fits = [replace(fit, x0=fit.x0[: len(some.spans)]) for fit in fits]
    fits = pooling.survivors(fits, samples, slack)
    return budget.runner.run([partial(member_of, fit, samples, rules.stable) for fit in fits])
