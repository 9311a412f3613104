"""Which minima make up the model, and their last training on all the data."""

from dataclasses import replace
from functools import partial

import numpy as np

from saddlewalk.arrays import Array
from saddlewalk.dynamics import loss
from saddlewalk.identify.budget import Budget, step_cost
from saddlewalk.identify.selection import Trial
from saddlewalk.identify.statistics import correlation_time, log_error, mean_square
from saddlewalk.identify.training import Fit, Rules, restart, train
from saddlewalk.identify.windows import LAST, Windows, hold_out
from saddlewalk.optimize.descent import Effort

MOST_MEMBERS = 16
FEWEST_STEPS, MOST_STEPS = 12, 150  # of a member's training on all the data
DISAGREES = 2.5  # times the members' median distance from their median


def choose(trials: list[Trial], samples: loss.Samples, most: int) -> list[Trial]:
    """The largest pool of the best trials whose held-out error is as good as any, within chance."""
    trials = sorted(trials, key=lambda trial: log_error(trial.held_out))[: 2 * most]
    trials = [trial for trial in trials if not np.isinf(trial.held_out).any()] or trials[:1]
    trials = [trials[i] for i in agreeing([trial.fit for trial in trials], samples)][:most]
    held_out = hold_out(samples, LAST)[1]
    residuals = np.array([simulated(trial.fit, samples) - held_out for trial in trials])
    pooled = np.cumsum(residuals, axis=0) / np.arange(1, len(trials) + 1)[:, None, None]
    errors = np.array([log_error(mean_square(residual)) for residual in pooled])
    good = errors <= errors.min() + chance(pooled[errors.argmin()])
    return trials[: np.flatnonzero(good).max(initial=0) + 1]


def chance(residuals: Array) -> float:
    """The difference in log error that these residuals cannot tell from none."""
    return 2 * correlation_time(residuals) / max(np.sum(~np.isnan(residuals)), 1)


def simulated(fit: Fit, samples: loss.Samples) -> Array:
    return loss.run(fit.network, fit.x0, samples).y_hat


def agreeing(fits: list[Fit], samples: loss.Samples) -> list[int]:
    """The members that stay near the others, on the training inputs played in both directions.

    Played backwards the inputs are new to every member, yet of the kind that it must serve.
    """
    if len(fits) < 3:
        return list(range(len(fits)))
    both = samples, replace(samples, u=samples.u[::-1].copy())
    with np.errstate(over="ignore", invalid="ignore"):
        runs = np.array([[simulated(fit, part) for part in both] for fit in fits])
    runs = np.nan_to_num(runs, nan=1e6).clip(-1e6, 1e6)
    distances = np.sqrt(np.mean((runs - np.median(runs, axis=0)) ** 2, axis=(2, 3)))
    errors = np.sqrt(np.median([np.nanmean(fit.errors) for fit in fits]))
    near = distances <= np.maximum(DISAGREES * np.median(distances, axis=0), errors)
    return np.flatnonzero(near.all(axis=1)).tolist() or [0]


def affordable_members(fit: Fit, samples: int, work: float) -> int:
    cost = 1.5 * FEWEST_STEPS * step_cost(fit.design.shape, fit.design.weights, samples)
    return int(np.clip(work / cost // 2 * 2, 2, MOST_MEMBERS))


def refit(
    fits: list[Fit], study: Windows, whole: Windows, rules: Rules, budget: Budget, work: float
) -> tuple[list[Fit], Windows]:
    """Train on more and more of the data. Gives the fits and the last windows that they reached."""
    design, stages = fits[0].design, [whole]
    while len(stages[0]) > 6 * len(study):
        stages.insert(0, whole.sample(len(stages[0]) // 4))
    reached = study
    for windows in stages:
        if budget.runner.stop():
            break
        share = work / len(stages) / len(fits)
        steps = int(share / step_cost(design.shape, design.weights, len(windows)))
        steps = min(max(steps, 3), MOST_STEPS)
        samples, moved = windows.samples(design.delays, design.idle), windows.spans != reached.spans
        ratio = len(reached) / len(windows)
        tasks = [partial(_refit, fit, samples, rules, steps, moved, ratio) for fit in fits]
        fits, reached = budget.run("refitting on all the data", tasks), windows
    return fits, reached


def _refit(
    fit: Fit, samples: loss.Samples, rules: Rules, steps: int, moved: bool, ratio: float
) -> Fit:
    # The decay stands for a prior, so its weight falls as the data grow.
    fit = replace(fit, decay=ratio * fit.decay, work=0.0, shift=None)
    if moved:
        fit = restart(fit, samples, rules)
    rounds = min(max(steps // 25, 1), 4)
    return train(fit, samples, rules, rounds, Effort(steps // rounds, stall=5e-4, patience=5))


def survivors(fits: list[Fit], samples: loss.Samples, slack: float) -> list[Fit]:
    """After refitting: the members that still fit about as well as the others, and agree."""
    errors = np.array([log_error(fit.errors) for fit in fits])
    middle = np.sort(errors)[(len(errors) - 1) // 2]
    fits = [fit for fit, error in zip(fits, errors, strict=True) if error <= middle + slack]
    return [fits[i] for i in agreeing(fits, samples)]
