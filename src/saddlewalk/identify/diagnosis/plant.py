"""Whether the plant is stable, integrating or unstable, judged by linear models on short runs."""

from dataclasses import dataclass, replace

import numpy as np

from saddlewalk.arrays import Array
from saddlewalk.dynamics.samples import Samples
from saddlewalk.estimate.starts import REFINE, linear_starts
from saddlewalk.estimate.structure import ModelStructure
from saddlewalk.estimate.training import Fit, Rules, restart, train
from saddlewalk.identify.windows import LAST, Windows, hold_out
from saddlewalk.model.training import Plant
from saddlewalk.statistics import log_error, mean, mean_square

ORDERS = (1, 2, 4)
GROWTH = 8.0  # over one shooting segment of an unstable plant
LONGEST_UNSTABLE = 400  # samples in such a segment; slower growth is left to an integrator
SEGMENTS = 8  # of an integrating plant, in the longest window


@dataclass(frozen=True)
class Verdict:
    plant: Plant = "stable"
    integrating: tuple[int, ...] = ()  # outputs
    horizon: int | None = None  # the longest run that training may simulate
    work: float = 0.0


def unstable(base: ModelStructure, windows: Windows, rules: Rules) -> Verdict:
    """Unstable, if a growing pole predicts short runs far better than any other model does."""
    free, work = replace(rules, radius=np.inf), 0.0
    for states in ORDERS:
        design = replace(base, states=states, feedthrough=False)
        probe = linear_starts(design, windows.cut(60).samples(base.delays), free)
        work += probe.work
        rate = np.log(_radius(probe.refined) + 1e-12)
        if rate * min(LONGEST_UNSTABLE, windows.longest / 4) < np.log(GROWTH):
            continue
        horizon = max(int(np.log(GROWTH) / rate), 10)
        runs = windows.cut(horizon).samples(base.delays)
        kept, ends = hold_out(runs, LAST)
        growing = _retrained(probe.refined, kept, free)
        sums = tuple(range(base.outputs))
        others = replace(base, states=ORDERS[-1]), replace(base, states=2, integrating=sums)
        rivals = [linear_starts(other, kept, rules) for other in others]
        errors = [log_error(rival.refined.errors_on(runs, ends)) for rival in rivals]
        # Free start states flatter a growing pole, so it must also beat a stable free run.
        whole = linear_starts(others[0], windows.samples(base.delays), rules)
        work += growing.work + whole.work + sum(rival.work for rival in rivals)
        best_other = min(*errors, log_error(whole.refined.errors))
        gain = best_other - log_error(growing.errors_on(runs, ends))
        if _radius(growing) ** horizon > 2 and gain > np.log(1.5):
            return Verdict("unstable", (), horizon, work)
    return Verdict(work=work)


def integrating(base: ModelStructure, windows: Windows, rules: Rules) -> Verdict:
    """An output integrates if an integrator carries most of it, and no lag does much better."""
    horizon = max(windows.longest // SEGMENTS, min(windows.longest, 50))
    runs = windows.cut(horizon).samples(base.delays)
    every = tuple(range(base.outputs))
    tries = [linear_starts(replace(base, states=n, integrating=every), runs, rules) for n in (1, 2)]
    summing = min(tries, key=lambda starts: log_error(starts.refined.errors))
    chosen, work = _carried_by_integrators(summing.refined, runs), sum(t.work for t in tries)
    if not chosen:
        return Verdict(work=work)
    design = replace(summing.refined.structure, integrating=chosen)
    if chosen != every:
        summing = linear_starts(design, runs, rules)
    lagging = linear_starts(replace(base, states=design.shape.states), runs, rules)
    forgetful = replace(rules, radius=np.exp(-1 / horizon))
    quick = linear_starts(replace(base, states=3), windows.samples(base.delays), forgetful)
    work += summing.work + lagging.work + quick.work
    error, lag_error = (log_error(starts.refined.errors) for starts in (summing, lagging))
    # Start states also absorb a nonlinearity's offsets, so a short memory must really fail.
    needs_memory = quick.refined.errors > 25 * summing.refined.errors
    if error < lag_error + 0.45 and needs_memory[list(chosen)].all():
        return Verdict("integrating", chosen, horizon, work)
    return Verdict(work=work)


def _carried_by_integrators(fit: Fit, runs: Samples) -> tuple[int, ...]:
    """The outputs whose level, and whose movement within a run, mostly last."""
    s, n, weights = fit.network.shape, fit.structure.states, fit.network.weights
    states = fit.tape(runs)[:, s.x]
    # The lasting part is where an output would be a whole run later, with no more input.
    lasting = states @ np.linalg.matrix_power(weights[s.x, s.x], max(runs.lengths))[n:].T

    def within_runs(signal: Array) -> Array:
        return mean_square(np.vstack([part - mean(part) for part in runs.split(signal)]))

    moves = within_runs(runs.y)
    carried = (lasting.var(axis=0) > 0.4) & (within_runs(lasting) > 0.3 * moves)
    return tuple(np.flatnonzero(carried & (fit.errors < 0.3 * moves)).tolist())


def _retrained(fit: Fit, samples: Samples, rules: Rules) -> Fit:
    return train(restart(replace(fit, work=0.0), samples, rules), samples, rules, 1, REFINE)


def _radius(fit: Fit) -> float:
    x = fit.network.shape.x
    return float(np.abs(np.linalg.eigvals(fit.network.weights[x, x])).max())
