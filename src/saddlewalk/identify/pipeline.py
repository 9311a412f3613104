"""The stages of a fit, in order: diagnose, choose a design, search it, pool, refit."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from saddlewalk.arrays import Array
from saddlewalk.data.records import Dataset
from saddlewalk.estimate.members import network_member
from saddlewalk.estimate.structure import ModelStructure
from saddlewalk.estimate.training import Rules, restart
from saddlewalk.identify.budget import Budget
from saddlewalk.identify.diagnosis.diagnosis import Diagnosis, diagnose
from saddlewalk.identify.diagnosis.screening import excitation_notes
from saddlewalk.identify.selection import pooling
from saddlewalk.identify.selection.choice import choose_design, first_linear
from saddlewalk.identify.selection.landscape import Map, explore
from saddlewalk.identify.selection.selection import Selection
from saddlewalk.identify.selection.trials import Trial
from saddlewalk.identify.structures import FixedOptions
from saddlewalk.identify.windows import LAST, hold_out
from saddlewalk.model.member import Member
from saddlewalk.model.model import Model
from saddlewalk.model.scaling import Scaling
from saddlewalk.model.training import HeldOut, Training
from saddlewalk.statistics import log_error, mean, mean_square

SEARCH_SHARE, LONG_SEARCH_SHARE = 0.75, 0.25  # of the work that is left after the choice
CENTRAL = 0.5
ENOUGH = 2**16  # samples, for a member's statistics


@dataclass(frozen=True)
class Settings:
    fixed: FixedOptions
    method: str | None
    weight_bounds: tuple[float, float] | None
    seed: int
    largest_pool: int = pooling.MOST_MEMBERS


@dataclass(frozen=True)
class Outset:
    """What is known before any network is trained."""

    found: Diagnosis
    selection: Selection
    linear: ModelStructure


def begin(dataset: Dataset, settings: Settings, budget: Budget) -> Outset:
    records, rules = dataset.records, Rules(budget.runner.stop, bounds=settings.weight_bounds)
    found = diagnose(records, settings.fixed, rules, budget)
    # The data cannot vouch for a time constant of many times their own length.
    slowest = np.inf if found.verdict.plant == "unstable" else 1 - 0.2 / max(map(len, records))
    selection = Selection(found.study, replace(rules, radius=slowest), budget, settings.seed)
    return Outset(found, selection, first_linear(selection, found, settings.fixed))


def finish(dataset: Dataset, settings: Settings, outset: Outset) -> Model:
    found, selection, budget = outset.found, outset.selection, outset.selection.budget
    u_scaling, y_scaling, records = found.whole.u_scaling, found.whole.y_scaling, dataset.records
    pool, baseline, landscape = _search(outset, settings)
    linear = _members(selection, found, Pool([baseline], [baseline]), 0.03 * budget.total)[0][0]
    members, memory, single = _members(selection, found, pool, max(budget.left, 0.1 * budget.total))
    held_out, floor = _held_out(selection, pool.judged, single, baseline, y_scaling)

    design, stop = single.fit.structure, budget.runner.stop
    notes = [*dataset.notes, *excitation_notes(dataset.records, dataset.inputs)]
    if cut_short := stop():
        cause = "an interrupt" if stop.interrupted else "the time limit"
        notes.append(f"{cause} ended the fit early; this is the best model so far")
    elif budget.hurried:
        notes.append("the time limit cut the search short; with more time it may find more")
    training = Training(
        sum(map(len, records)),
        len(records),
        settings.seed,
        found.verdict.plant,
        memory,
        replace(held_out, horizon=found.verdict.horizon, refitted=not cut_short),
        tuple(dataset.inputs[i].name for i in design.idle),
        tuple(notes),
        landscape.moves,
        tuple(minimum.record for minimum in landscape.minima),
        landscape.saddles,
    )
    floor = np.maximum(floor, np.mean([member.noise.error for member in members], axis=0))
    delays = tuple(0 if i in design.idle else d for i, d in enumerate(design.delays))
    channels = dataset.inputs, dataset.outputs, dataset.dt, settings.fixed.delays or delays
    return Model(members, *channels, u_scaling, y_scaling, floor, linear, training)


@dataclass(frozen=True)
class Pool:
    judged: list[Trial]  # never saw the last block, so they give the headline
    refitted: list[Trial]
    share: float = 1.0  # of the refitted, the most that are kept


def _search(outset: Outset, settings: Settings) -> tuple[Pool, Trial, Map]:
    """The pool, the linear model, and the landscape."""
    found, selection, budget = outset.found, outset.selection, outset.selection.budget
    design, linear = choose_design(selection, found, settings.fixed, outset.linear)
    share = SEARCH_SHARE if found.whole is found.study else LONG_SEARCH_SHARE
    landscape = explore(selection, design, share * budget.left, settings.method)
    trials = landscape.candidates()
    if not trials or budget.runner.stop():
        trials += selection.on_last_block(design)
    most = pooling.affordable_members(trials[0].fit, len(found.whole), budget.left)
    most = min(most, settings.largest_pool)
    samples, baseline = selection.samples(design), selection.on_last_block(linear)[0]
    several_blocks = len(set(selection.folds)) > 1
    if design.hidden and several_blocks and selection.overfits(design):
        # The best on one block were then mostly lucky. Many are refitted, those trained around
        # other blocks too, and the half that agree best are kept.
        trials = pooling.ranked(trials, most + most // 3)
        central = pooling.agreeing([trial.fit for trial in trials], samples, CENTRAL)
        others = [trial for trial in selection.trials[design] if trial.block != LAST]
        pool = Pool([trials[i] for i in central], trials + others, CENTRAL)
    else:
        trials = pooling.choose(trials, baseline.fit, samples, most if design.hidden else 1)
        pool = Pool(trials, trials)

    errors = mean_square(pooling.residuals(pool.judged, samples).mean(axis=0))
    loses = not log_error(errors) <= log_error(baseline.held_out)
    # Where several blocks were tried, the last alone does not overrule them.
    confirmed = not several_blocks or selection.error(design) >= selection.error(linear)
    if settings.fixed.hidden is None and design.hidden and loses and confirmed:
        pool = Pool([baseline], [baseline])
    return pool, baseline, landscape


def _held_out(
    selection: Selection, pool: list[Trial], single: Trial, linear: Trial, scaling: Scaling
) -> tuple[HeldOut, Array]:
    """The headline, and the part of its variance that the pool's spread does not account for."""
    samples = selection.samples(pool[0].fit.structure)
    kept, y = hold_out(samples, LAST)
    residuals = pooling.residuals(pool, samples)
    errors = mean_square(residuals.mean(axis=0))

    def rmse(squares: Array) -> tuple[float, ...]:
        return tuple(np.nan_to_num(scaling.scale * np.sqrt(squares)).tolist())

    def alone(trial: Trial) -> tuple[float, ...]:
        """A trial that was marked as exploding still made a finite error on the block."""
        marked = np.isinf(trial.held_out).any()
        return rmse(
            mean_square(pooling.residuals([trial], samples)[0]) if marked else trial.held_out
        )

    count = int(np.sum(~np.isnan(y).all(axis=1)))
    rivals = alone(single), alone(linear), rmse(mean_square(y - mean(kept.y)))
    unexplained = np.nan_to_num(errors - mean(residuals.var(axis=0)))
    return HeldOut(count, rmse(errors), *rivals), unexplained


def _members(
    selection: Selection, found: Diagnosis, pool: Pool, work: float
) -> tuple[tuple[Member, ...], float | None, Trial]:
    """The pool refitted on everything, its most typical member first; its memory in samples; and
    the trial that the first member came from."""
    rules, budget, fits = selection.rules, selection.budget, [t.fit for t in pool.refitted]
    fits, windows = pooling.refit(fits, found.study, found.whole, rules, budget, work)
    lively = windows.sample(ENOUGH)
    samples = lively.samples(fits[0].structure.delays, fits[0].structure.idle)
    if lively is not windows:  # Without their start states the members are lost, stop or no stop.
        fits = [restart(fit, samples, replace(rules, stop=bool)) for fit in fits]
    kept = pooling.survivors(fits, samples, 2 * selection.parsimony, pool.share)
    tasks = [partial(network_member, fits[i], samples, rules.stable) for i in kept]
    members, memories = zip(*budget.runner.run(tasks), strict=True)
    # An integrator never forgets, so what is measured of its memory means nothing.
    fades = found.verdict.plant == "stable"
    order = pooling.forgetful(list(memories)) if fades else list(range(len(kept)))
    # The first has a held-out error to its name only if it was trained without the last block.
    trials = [pool.refitted[i] for i in kept]
    order.insert(0, order.pop(int(np.argmax([trials[i].block == LAST for i in order]))))
    memory = float(np.median([memories[i] for i in order]))
    return tuple(members[i] for i in order), memory if memory < np.inf else None, trials[order[0]]
