"""What the data say before any network is trained."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from saddlewalk.data.records import Record
from saddlewalk.estimate.structure import ModelStructure
from saddlewalk.estimate.training import Rules
from saddlewalk.identify.budget import Budget
from saddlewalk.identify.diagnosis import plant
from saddlewalk.identify.diagnosis.delays import first_effects
from saddlewalk.identify.structures import FixedOptions
from saddlewalk.identify.windows import LAST, Windows
from saddlewalk.statistics import correlation_time

STUDY = 8192  # samples on which designs are compared and minima sought
GLANCE = 2048  # the fewest, and those that the diagnosis looks at
FULL_STUDY_WORK = 50.0  # with less, the study shrinks so that as many designs are tried
MOST_STUDY = 32768  # for outputs so slow that fewer would show too little


@dataclass(frozen=True)
class Diagnosis:
    base: ModelStructure  # with no states or units yet
    delays: tuple[int, ...]  # detected, but not yet validated
    responsive: bool  # whether any input has a significant linear effect
    verdict: plant.Verdict
    whole: Windows
    study: Windows


def diagnose(
    records: tuple[Record, ...], fixed: FixedOptions, rules: Rules, budget: Budget
) -> Diagnosis:
    whole = Windows.whole(records)
    outputs, none = records[0].y.shape[1], (0,) * records[0].u.shape[1]
    idle = tuple(np.flatnonzero(whole.u_scaling.low == whole.u_scaling.high).tolist())
    usual = np.clip(STUDY * budget.total / FULL_STUDY_WORK / np.sqrt(outputs), GLANCE, STUDY)
    autocorrelation_time = _autocorrelation_time(whole)
    seen, effects = _glance(whole, autocorrelation_time, rules.stop)
    delays = fixed.delays or _dead_times(effects)
    base = ModelStructure(0, 0, outputs, fixed.feedthrough is not False, fixed.delays or none, idle)

    late = replace(base, delays=delays)
    tests = [partial(test, late, seen, rules) for test in (plant.unstable, plant.integrating)]
    verdict = plant.Verdict()
    for found in reversed(budget.run("diagnosing", [] if rules.stop() else tests)):
        has_room = fixed.states is None or fixed.states >= max(len(found.integrating), 1)
        if found.plant != "stable" and has_room:
            verdict = found
    whole = whole.after(max(delays))  # The delayed inputs of those samples were not logged.
    if verdict.horizon:
        whole = whole.cut(verdict.horizon)
    # An integrator's free runs outlast the runs that it trains on, so it gets more decay.
    base = replace(base, integrating=verdict.integrating, caution=int(bool(verdict.integrating)))
    responsive = any(lag is not None for lag in effects)
    return Diagnosis(
        base, delays, responsive, verdict, whole, _lent(whole, autocorrelation_time, usual)
    )


def detected_delays(records: tuple[Record, ...], stopped: Callable[[], bool]) -> tuple[int, ...]:
    """The `delays` of a diagnosis, without the rest of it."""
    whole = Windows.whole(records)
    return _dead_times(_glance(whole, _autocorrelation_time(whole), stopped)[1])


def _autocorrelation_time(whole: Windows) -> float:
    return correlation_time(whole.y_scaling.to_scaled(max(whole.records, key=len).y))


def _glance(
    whole: Windows, autocorrelation_time: float, stopped: Callable[[], bool]
) -> tuple[Windows, list[int | None]]:
    """The windows that the diagnosis looks at, and each input's first effect in them."""
    seen = _lent(whole, autocorrelation_time, GLANCE).head(LAST[0])
    return seen, first_effects(seen.samples((0,) * whole.records[0].u.shape[1]), stopped)


def _lent(whole: Windows, autocorrelation_time: float, least: float) -> Windows:
    """So many samples, or more if the outputs are slow."""
    return whole.sample(int(np.clip(50 * autocorrelation_time, least, MOST_STUDY)))


def _dead_times(effects: list[int | None]) -> tuple[int, ...]:
    """A state takes one sample to pass an input on; the rest of the wait is dead time."""
    return tuple(max((lag or 0) - 1, 0) for lag in effects)
