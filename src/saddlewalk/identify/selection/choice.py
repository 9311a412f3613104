"""The course of the choice: linear models first, then networks, then whether either is needed."""

from dataclasses import replace

import numpy as np

from saddlewalk.estimate.costs import step_cost
from saddlewalk.estimate.structure import ModelStructure
from saddlewalk.identify.diagnosis.diagnosis import Diagnosis
from saddlewalk.identify.selection.selection import SHARE, SHORT, Selection
from saddlewalk.identify.structures import STATES, FixedOptions
from saddlewalk.identify.windows import LAST, hold_out
from saddlewalk.statistics import correlation_time, log_error, mean, mean_square

LINEAR_SHARE = 0.03  # of a fit's work
SIZED_STEPS = 2500
LEAST_PARSIMONY, MOST_PARSIMONY = 0.03, 0.25
NEAR, CLEAR_GAIN = 0.05, 0.2  # in log error


def choose_design(
    selection: Selection, found: Diagnosis, fixed: FixedOptions, linear: ModelStructure
) -> tuple[ModelStructure, ModelStructure]:
    """From `first_linear`: the design of the model, and that of the linear model beside it."""
    measured = selection.samples(linear).measured
    hidden = (8 if measured > 600 else 4) if fixed.hidden is None else fixed.hidden
    # A linear model can miss the order by far, so the climb starts from a spread of them.
    first = min(_plain_order(selection, linear), 6 if measured >= SHORT else 2)
    orders = [first, 4, 2] if first > 2 else [first, 2, 4]
    if linear.integrating:  # Spare states turn into further integrators, so it starts small.
        orders, hidden = [1], 4 if fixed.hidden is None else hidden
    if fixed.states is not None or not hidden:
        orders = [linear.states]
    openings = [replace(linear, states=states, hidden=hidden) for states in dict.fromkeys(orders)]
    typical = replace(openings[0], states=3 if fixed.states is None else linear.states)
    if fixed.states is not None and fixed.hidden is not None:
        _shorten(selection, openings[0])
    selection.plan_folds(typical, bounded=found.verdict.horizon is not None)
    design = selection.climb(openings, fixed, found.delays, SHARE)

    rivals = list(dict.fromkeys([design.linear, replace(linear, delays=design.delays)]))
    selection.evaluate(rivals)
    linear = min(rivals, key=selection.score)
    gain = selection.pooled_error(linear) - selection.pooled_error(design)
    if fixed.hidden is None and gain <= selection.parsimony / 2:
        design = linear = selection.climb(
            [linear], fixed, found.delays, selection.budget.used + 0.1
        )
    if not found.responsive and selection.error(design) > _level_error(selection, design) - 0.1:
        design = _deaf(design, fixed)
        selection.evaluate([design])
    return design, linear


def likely_design(selection: Selection, linear: ModelStructure) -> ModelStructure:
    """The linear model with as few states as come near it."""
    return replace(linear, states=_plain_order(selection, linear))


def _shorten(selection: Selection, design: ModelStructure) -> None:
    """With the size given there is little to choose, and a long record needs few descents."""
    budget, samples = selection.budget, len(selection.windows)
    if samples >= SHORT:
        enough = budget.spent + SIZED_STEPS * step_cost(design.shape, design.weights, samples)
        budget.total = min(budget.total, enough)


def first_linear(selection: Selection, found: Diagnosis, fixed: FixedOptions) -> ModelStructure:
    """The best linear design at a glance. Its errors set how much a gain may be trusted."""
    ladder = _ladder(selection, found.base, fixed)
    selection.prepare(ladder)
    samples, fit = selection.samples(ladder[-1]), selection.starts[ladder[-1]].refined
    autocorrelation_time = correlation_time(fit.simulate(samples) - hold_out(samples, LAST)[0].y)
    independent = len(found.whole) * samples.measured / samples.y.size / autocorrelation_time
    selection.parsimony = float(np.clip(independent**-0.5, LEAST_PARSIMONY, MOST_PARSIMONY))
    # Under a time limit the pool is too small to outvote a network with a spare, unstable state.
    if found.base.integrating or selection.budget.hurried:
        selection.parsimony = MOST_PARSIMONY
    linear = min(ladder, key=selection.linear_score)
    if found.delays == linear.delays:
        return linear
    ladder = _ladder(selection, replace(found.base, delays=found.delays), fixed)[:5]
    selection.prepare(ladder)
    late = min(ladder, key=selection.linear_score)
    # A lag or a nonlinearity can pass for a delay, so only a clear gain starts the climb there.
    clear = selection.linear_score(late) < selection.linear_score(linear) - CLEAR_GAIN
    return late if clear else linear


def _plain_order(selection: Selection, best: ModelStructure) -> int:
    """The fewest states with which a linear model comes near the best one."""
    alike = [d for d in selection.starts if replace(d, states=best.states) == best]
    near = selection.linear_score(best) + NEAR
    return min(design.states for design in alike if selection.linear_score(design) <= near)


def _ladder(
    selection: Selection, base: ModelStructure, fixed: FixedOptions
) -> list[ModelStructure]:
    """The linear designs worth a look, as far as the data and the work allow."""
    work, measured = LINEAR_SHARE * selection.budget.total, selection.samples(base).measured
    ladder: list[ModelStructure] = []
    for states in STATES if fixed.states is None else [fixed.states - len(base.integrating)]:
        design = replace(base, states=states)
        work -= 20 * step_cost(design.shape, design.weights, len(selection.windows))
        enough = work < 0 or 8 * design.weights > measured or selection.rules.stop()
        if len(ladder) > 2 and enough:
            break
        if design.feedthrough or design.shape.states:
            ladder.append(design)
    return ladder


def _level_error(selection: Selection, design: ModelStructure) -> float:
    """The log error of knowing each held-out block's level, and nothing else."""
    blocks = (hold_out(selection.samples(design), block)[1] for block in selection.folds)
    return float(np.mean([log_error(mean_square(y - mean(y))) for y in blocks]))


def _deaf(design: ModelStructure, fixed: FixedOptions) -> ModelStructure:
    """The design that reads no input: just the mean, unless the user has asked for a size."""
    return replace(
        design,
        states=0 if fixed.states is None else design.states,
        hidden=fixed.hidden or 0,
        delays=fixed.delays or (0,) * len(design.delays),
        idle=tuple(range(len(design.delays))),
        integrating=() if fixed.states is None else design.integrating,
        caution=0,
    )
