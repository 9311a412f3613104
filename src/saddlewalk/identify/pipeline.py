"""The stages of a fit, in order: diagnose, race, search, weight, refit, judge."""

from dataclasses import dataclass, replace

import numpy as np

from saddlewalk.data.records import Dataset
from saddlewalk.estimate.training import Rules
from saddlewalk.identify.budget import Budget, Progress, usual_work
from saddlewalk.identify.diagnosis.diagnosis import Diagnosis, diagnose, parts_of
from saddlewalk.identify.policy import POLICY
from saddlewalk.identify.selection import ensemble
from saddlewalk.identify.selection.landscape import explore
from saddlewalk.identify.selection.race import Race
from saddlewalk.identify.selection.refit import Refit, members_of
from saddlewalk.identify.selection.structures import FixedOptions
from saddlewalk.identify.spikes import without_spikes
from saddlewalk.identify.verdict import band_floor, held_out, training_record
from saddlewalk.identify.windows import Windows, folds
from saddlewalk.model.model import Model
from saddlewalk.parallel.runner import Runner


@dataclass(frozen=True)
class Settings:
    fixed: FixedOptions
    method: str | None
    weight_bounds: tuple[float, float] | None
    seed: int


def identify(
    dataset: Dataset, settings: Settings, runner: Runner, progress: Progress | None
) -> Model:
    whole, outputs = Windows.whole(dataset.records), len(dataset.outputs)
    parts = parts_of(outputs, settings.fixed)
    work = usual_work(len(whole), len(dataset.inputs) + outputs, len(parts))
    budget = Budget.of(runner, work, progress)
    study = whole.study(budget.total / POLICY.most_work / outputs**0.5)
    found = diagnose(dataset, study, parts, settings.fixed, runner.stop)

    # The data cannot vouch for a time constant of many times their own length.
    radius = 1 - 1 / (POLICY.slowest * max(map(len, dataset.records)))
    rules, fixed = Rules(runner.stop, radius, settings.weight_bounds), found.fixed
    races = _races(found, study, len(whole), rules, budget, settings.seed)
    # More training helps if there are more data, or no overfit. Otherwise more members do.
    leading = races[0].trials[races[0].standings(fixed).leader]
    overfit = float(np.median([trial.overfit for trial in leading]))
    refits = len(whole) > len(study) or overfit < POLICY.little_overfit
    for i, race in enumerate([] if refits else races):
        race.run(fixed, budget.share_of(1 - POLICY.search_share, len(races) - i), climbing=False)
    work = min(budget.left, POLICY.search_share * budget.total)
    landscape = explore(races[0], fixed, work, settings.method)

    judged = ensemble.weighted(races, fixed, outputs)
    entries = ensemble.distinct(judged)
    linear = ensemble.distinct(ensemble.weighted(races, replace(fixed, hidden=0), outputs))
    refit = Refit(study, whole, rules, budget, overfit)
    linear = refit(ensemble.strongest(linear, 1), work=0.0)
    entries = refit(refit.affordable(entries), budget.left) if refits else refit.linear(entries)
    entries = ensemble.without_strays(entries, study)
    if len(whole) > len(study) and not (races[0].predictive or runner.stop()):
        entries = ensemble.by_training(entries)

    dataset = without_spikes(dataset, whole, [e.trial for e in ensemble.strongest(entries, 3)])
    scores = held_out(judged, entries, linear, races, replace(whole, records=dataset.records))
    scores = replace(scores, refitted=refits and not runner.stop())
    members, times = members_of(entries, runner)
    training = training_record(dataset, entries, times, budget, found.feedback)
    return Model(
        members,
        dataset.inputs,
        dataset.outputs,
        dataset.dt,
        whole.u_scaling,
        whole.y_scaling,
        band_floor(scores, members, whole.y_scaling),
        members_of(linear, runner)[0],
        replace(training, seed=settings.seed, held_out=scores, **landscape),
    )


def _races(
    found: Diagnosis, study: Windows, samples: int, rules: Rules, budget: Budget, seed: int
) -> list[Race]:
    """One for each part. The first holds all outputs: it has as much work as the others together,
    and chooses the score for all."""
    blocks, races = folds(study, int(np.max(found.delays))), list[Race]()
    predictive, until = found.feedback, 1 - POLICY.search_share - POLICY.refit_share
    for i, (plain, delays) in enumerate(zip(found.parts, found.delays, strict=True)):
        race = Race(blocks, rules, budget, seed, delays, predictive, samples)
        begin = budget.used
        share = (
            budget.share_of(until, len(found.parts) - i if i else min(len(found.parts), 2)) - begin
        )
        race.open(plain, found.fixed, begin + POLICY.opening_share * share)
        race.predictive = predictive = predictive or (not i and race.wanders())
        race.run(found.fixed, begin + POLICY.climb_share * share, climbing=True)
        linear_until = begin + (POLICY.climb_share + POLICY.linear_share) * share
        race.run(replace(found.fixed, hidden=0), linear_until, climbing=False)
        race.run(found.fixed, begin + share, climbing=False)
        races.append(race)
    return races
