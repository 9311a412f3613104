"""Whether the plant is stable, integrating or unstable, judged by linear models on short runs."""

from dataclasses import dataclass, replace

import numpy as np

from saddlewalk.dynamics import loss
from saddlewalk.identify.design import Design
from saddlewalk.identify.starts import REFINE, increments, linear_starts
from saddlewalk.identify.statistics import log_error, mean, mean_square
from saddlewalk.identify.training import Fit, Rules, restart, train
from saddlewalk.identify.windows import Windows
from saddlewalk.model.training import Plant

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


def unstable(base: Design, windows: Windows, rules: Rules) -> Verdict:
    """Unstable, if a growing pole explains short runs far better than any stable model can."""
    free, work = replace(rules, stable=False), 0.0
    for states in ORDERS:
        design = replace(base, states=states, feedthrough=False)
        probe = linear_starts(design, windows.cut(60).samples(base.delays), free)
        work += probe.work
        rate = np.log(_radius(probe.refined) + 1e-12)
        if rate * min(LONGEST_UNSTABLE, windows.longest / 4) < np.log(GROWTH):
            continue
        horizon = max(int(np.log(GROWTH) / rate), 10)
        runs = windows.cut(horizon).samples(base.delays)
        growing = _retrained(probe.refined, runs, free)
        rival = linear_starts(replace(base, states=ORDERS[-1]), runs, rules)
        work += growing.work + rival.work
        gain = log_error(rival.refined.errors) - log_error(growing.errors)
        if _radius(growing) ** horizon > 2 and gain > np.log(1.5):
            return Verdict("unstable", (), horizon, work)
    return Verdict(work=work)


def integrating(base: Design, windows: Windows, rules: Rules) -> Verdict:
    """An output integrates if a step keeps it moving, and an integrator fits as well as a lag."""
    outputs, samples = tuple(range(base.outputs)), windows.samples(base.delays)
    rates = linear_starts(replace(base, states=2), increments(samples, outputs)[0], rules)
    s, wait = rates.refined.network.shape, max(windows.longest // 4, 2)
    rest = loss.outputs(rates.refined.network, np.zeros(s.states), np.zeros((wait, s.inputs)))
    steps = [
        loss.outputs(rates.refined.network, np.zeros(s.states), np.tile(u, (wait, 1))) - rest
        for u in np.eye(s.inputs)
    ]
    sizes = np.linalg.norm(steps, axis=0)  # (time, outputs)
    chosen = tuple(np.flatnonzero(sizes[-1] > 0.3 * sizes.max(axis=0)).tolist())
    if not chosen:
        return Verdict(work=rates.work)
    horizon = max(windows.longest // SEGMENTS, min(windows.longest, 50))
    runs = windows.cut(horizon).samples(base.delays)
    summing = linear_starts(replace(base, states=2, integrating=chosen), runs, rules)
    lagging = linear_starts(replace(base, states=2 + len(chosen)), runs, rules)
    work = rates.work + summing.work + lagging.work
    still = mean_square(np.vstack([part - mean(part) for part in runs.split(runs.y)]))
    errors = summing.refined.errors
    good = (errors < 1.5 * lagging.refined.errors) & (errors < 0.3 * still)
    if chosen := tuple(output for output in chosen if good[output]):
        return Verdict("integrating", chosen, horizon, work)
    return Verdict(work=work)


def _retrained(fit: Fit, samples: loss.Samples, rules: Rules) -> Fit:
    return train(restart(replace(fit, work=0.0), samples, rules), samples, rules, 1, REFINE)


def _radius(fit: Fit) -> float:
    x = fit.network.shape.x
    return float(np.abs(np.linalg.eigvals(fit.network.weights[x, x])).max())
