"""Which minima make up the model, and their last training on all the data."""

from dataclasses import replace
from functools import partial

import numpy as np

from saddlewalk.arrays import Array
from saddlewalk.dynamics.samples import Samples
from saddlewalk.estimate.costs import step_cost
from saddlewalk.estimate.training import Fit, Rules, restart, train
from saddlewalk.identify.budget import Budget
from saddlewalk.identify.selection.trials import Trial
from saddlewalk.identify.windows import LAST, Windows, hold_out
from saddlewalk.optimize.local.descent import DescentOptions
from saddlewalk.statistics import correlation_time, log_error, mean_square

MOST_MEMBERS = 24
USUAL_STEPS, MOST_STEPS = 60, 150  # of a member's training on all the data
# A pool is worse than the best by so many standard errors, or by this share of its squared error.
SIGNIFICANT, MOST_EXCESS = 2.0, 0.5
SMALL_POOL, PREMIUM = 8, 0.25  # members, and log error
WEAKER, STRONGER = 0.1, 1.15
FAILED = 4.0  # times the best held-out error
LINGERS = 10.0  # times the members' median memory
DISAGREES = 3.0  # times the members' median distance from their median


def ranked(trials: list[Trial], most: int) -> list[Trial]:
    """The best on the last block, without those that explode."""
    trials = sorted(trials, key=lambda trial: log_error(trial.held_out))[:most]
    return [trial for trial in trials if not np.isinf(trial.held_out).any()] or trials[:1]


def choose(trials: list[Trial], linear: Fit, samples: Samples, most: int) -> list[Trial]:
    """The largest pool of the best trials whose held-out error is as good as any, within chance."""
    trials = ranked(trials, 2 * most)
    # Failures may be many and alike, and must not outvote the networks that work.
    failed = log_error(trials[0].held_out) + np.log(FAILED)
    trials = [trial for trial in trials if log_error(trial.held_out) <= failed]
    # Two networks cannot outvote each other, so the linear model then has a voice.
    voters = [trial.fit for trial in trials] + [linear] * (len(trials) == 2)
    near = agreeing(voters, samples)
    trials = [trial for i, trial in enumerate(trials) if i in near][:most] or trials[:1]
    counts = np.arange(1, len(trials) + 1)[:, None, None]
    pooled = np.cumsum(residuals(trials, samples), axis=0) / counts
    best = min(pooled, key=lambda residual: log_error(mean_square(residual)))
    # A small pool is insurance against what the block does not show, so it may cost a little.
    insured = log_error(mean_square(best)) + PREMIUM
    good = [
        not _worse(other, best) or (k < SMALL_POOL and log_error(mean_square(other)) < insured)
        for k, other in enumerate(pooled)
    ]
    return trials[: np.flatnonzero(good).max() + 1]


def residuals(trials: list[Trial], samples: Samples) -> Array:
    """(trials, time, outputs): the errors on the last block, NaN elsewhere."""
    held_out = hold_out(samples, LAST)[1]
    return np.array([trial.fit.simulate(samples) - held_out for trial in trials])


def _worse(these: Array, best: Array) -> bool:
    """A paired test of two sets of residuals, which allows for their correlation in time."""
    excess = np.nansum((these**2 - best**2) / (mean_square(best) + 1e-14), axis=1)
    excess = excess[~np.isnan(best).all(axis=1), None]
    if not excess.any():
        return False
    independent = len(excess) / correlation_time(excess - excess.mean())
    return bool(excess.mean() > min(SIGNIFICANT * excess.std() / np.sqrt(independent), MOST_EXCESS))


def agreeing(fits: list[Fit], samples: Samples, share: float = 1.0) -> list[int]:
    """The members that stay near the others, nearest first, and no more than `share` of all.

    They run on the training inputs. Backwards, weaker or a little stronger, those are new to
    every member, yet of the kind that it must serve.
    """
    if len(fits) < 3:
        return list(range(len(fits)))
    u = samples.u
    inputs = [
        u,
        u[::-1].copy(),
        WEAKER * np.roll(u, len(u) // 3, 0),
        STRONGER * np.roll(u, len(u) // 2, 0),
    ]
    runs = np.array([[fit.simulate(replace(samples, u=v)) for v in inputs] for fit in fits])
    distances = np.sqrt(np.mean((runs - np.median(runs, axis=0)) ** 2, axis=(2, 3)))
    errors = np.sqrt(np.median([np.nanmean(fit.errors) for fit in fits]))
    near = distances <= np.maximum(DISAGREES * np.median(distances, axis=0), errors)
    order = np.argsort(np.log(distances + 1e-12).sum(axis=1))
    return order[near.all(axis=1)[order]][: max(round(share * len(fits)), 3)].tolist() or [0]


def affordable_members(fit: Fit, samples: int, work: float) -> int:
    cost = USUAL_STEPS * step_cost(fit.structure.shape, fit.structure.weights, samples)
    return int(np.clip(work / cost // 2 * 2, 2, MOST_MEMBERS))


def refit(
    fits: list[Fit], study: Windows, whole: Windows, rules: Rules, budget: Budget, work: float
) -> tuple[list[Fit], Windows]:
    """Train on more and more of the data. Gives the fits and the last windows that they reached."""
    design, sizes = fits[0].structure, [len(whole)]
    while sizes[0] > 6 * len(study):
        sizes.insert(0, sizes[0] // 4)
    reached, runner = study, budget.runner
    if len(fits) == 1 and runner.threads and not runner.executor:
        rules = replace(rules, mapper=runner.threads.map)
    for size in sizes:
        if runner.stop():
            break
        windows, share = whole.sample(size), work / len(sizes) / len(fits)
        steps = int(share / step_cost(design.shape, design.weights, len(windows)))
        steps = min(max(steps, 3), MOST_STEPS)
        samples, moved = windows.samples(design.delays, design.idle), windows.spans != reached.spans
        ratio = len(reached) / len(windows)
        tasks = [partial(_refit, fit, samples, rules, steps, moved, ratio) for fit in fits]
        refitted = budget.run("refitting on all the data", tasks)
        if moved and runner.stop():  # The weights have gained, but the start states may be unset.
            pairs = zip(fits, refitted, strict=True)
            return [replace(old, network=new.network) for old, new in pairs], reached
        fits, reached = refitted, windows
        del samples, tasks  # before the next copy of the data is made
    return fits, reached


def _refit(fit: Fit, samples: Samples, rules: Rules, steps: int, moved: bool, ratio: float) -> Fit:
    # The decay stands for a prior, so its weight falls as the data grow.
    fit = replace(fit, decay=ratio * fit.decay, work=0.0)
    if moved:
        fit = restart(fit, samples, rules)
    fit = replace(fit, damping=100 * fit.decay.min())  # It is near a minimum: long steps will hold.
    # On more data the prior is kept: a faint drift there would pass for a long correlation.
    rounds = 1 if moved else min(max(steps // 25, 1), 4)
    return train(
        fit, samples, rules, rounds, DescentOptions(steps // rounds, stall=5e-4, patience=5)
    )


def survivors(fits: list[Fit], samples: Samples, slack: float, share: float) -> list[int]:
    """After refitting: the members that still fit about as well as the others, and agree."""
    errors = np.array([log_error(fit.errors) for fit in fits])
    good = np.flatnonzero(errors <= np.sort(errors)[(len(errors) - 1) // 2] + slack)
    return good[agreeing([fits[i] for i in good], samples, share)].tolist()


def forgetful(memories: list[float]) -> list[int]:
    """The members without a spare, slow state, which a few first samples would set badly."""
    longest = LINGERS * max(float(np.median(memories)), 1.0)
    return [i for i, memory in enumerate(memories) if memory <= longest]
