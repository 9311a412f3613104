"""Which trials make up the model, and with what weights."""

from dataclasses import dataclass, replace

import numpy as np

from saddlewalk.arrays import Array
from saddlewalk.estimate.training import WILD
from saddlewalk.identify.policy import POLICY
from saddlewalk.identify.selection.race import Race
from saddlewalk.identify.selection.structures import FixedOptions, agrees
from saddlewalk.identify.selection.trials import FREE_RUN, Trial
from saddlewalk.identify.windows import Windows
from saddlewalk.model.delays import delayed
from saddlewalk.model.ensemble import WARMUP
from saddlewalk.statistics import EXACT, core_variance, mean, weighted_median


@dataclass(frozen=True)
class Entry:
    trial: Trial
    weight: Array  # (all outputs,)


def weighted(races: list[Race], fixed: FixedOptions, outputs: int) -> list[Entry]:
    """The trials that have a say, the weightiest first. Each output's weights sum to one.

    A weight falls with the gap to the best candidate, as far as that gap is beyond chance, and with
    the distance from the other members on inputs that are new to all.
    """
    trials, gaps, temperature = _gaps(races, fixed, outputs)
    entries = strongest(
        [Entry(*pair) for pair in zip(trials, np.exp(-gaps / temperature), strict=True)],
        2 * POLICY.most_members,
    )
    weights = np.array([entry.weight for entry in entries])
    if len(entries) > 2:
        voters = 1.0 * (weights > 0)
        distances = _distances(entries, voters, races[0])
        weights /= distances + weighted_median(distances, voters) + EXACT
    return strongest(
        [Entry(e.trial, w) for e, w in zip(entries, weights, strict=True)], POLICY.most_members
    )


def _gaps(races: list[Race], fixed: FixedOptions, outputs: int) -> tuple[list[Trial], Array, Array]:
    """All trials; their gaps, (trials, outputs), inf where they have no say; the temperatures."""
    tables = [race.standings(fixed) for race in races]
    # A fold's difficulty is the best that a race's deepest candidate made of it.
    difficulty = np.full((len(races[0].folds), outputs), np.nan)
    predictive = races[0].predictive
    for race, table in zip(races, tables, strict=True):
        for trial, failed in zip(race.trials[table.anchor], table.failed, strict=True):
            known = difficulty[trial.fold, list(table.anchor.outputs)]
            difficulty[trial.fold, list(table.anchor.outputs)] = np.fmin(
                known, trial.scores(predictive) - failed
            )
    trials: list[Trial] = []
    temperatures: list[float] = []
    shared, own = [], []
    for race, table in zip(races, tables, strict=True):
        for s in table.gaps:
            count, each = (
                len(race.trials[s]),
                race.trials[s] + [t for t in race.finds if t.fit.structure == s],
            )
            strays = np.full((len(each), outputs), np.nan)
            strays[:, list(s.outputs)] = [trial.scores(predictive) for trial in each]
            strays -= difficulty[[trial.fold for trial in each]]
            usual = mean(strays[:count])
            score = usual + table.charges[s]
            shared += [np.where(np.isin(range(outputs), s.outputs), score, np.inf)] * len(each)
            own += list(np.nan_to_num(strays - usual))
            trials, temperatures = trials + each, temperatures + [table.temperature] * len(each)
    leaders, structures = np.argmin(shared, axis=0), [trial.fit.structure for trial in trials]
    temperature = np.array(temperatures)[leaders]
    # Luck on one block may raise a weight by e at most, while a failure there lowers it freely.
    agree = np.array([[agrees(s, structures[i]) for i in leaders] for s in structures])
    gaps = np.where(
        agree, np.add(shared, np.maximum(POLICY.own_share * np.array(own), -temperature)), np.inf
    )
    return trials, gaps - gaps.min(axis=0), temperature


def _distances(entries: list[Entry], weights: Array, race: Race) -> Array:
    """(entries, outputs): the mean square distance from the median run.

    Backwards, weaker or a little stronger, the training inputs are new to every member, yet of
    the kind that it must serve.
    """
    structure = replace(
        entries[0].trial.fit.structure, noise="white", delays=(0,) * len(race.delays)
    )
    u = race.folds[0].training.samples(structure).u[: POLICY.study]
    probes = [
        u[::-1],
        *(size * np.roll(u, len(u) // (k + 2), 0) for k, size in enumerate(POLICY.probe_sizes)),
    ]
    runs = np.zeros((len(entries), len(probes) * len(u), weights.shape[1]))
    for run, entry in zip(runs, entries, strict=True):
        member, s = entry.trial.member, entry.trial.fit.structure
        if s.plant != "unstable":
            y = [
                member.system.simulate(member.prior.mean[None], delayed(v, s.delays))[0]
                for v in probes
            ]
            run[:, list(s.outputs)] = np.nan_to_num(np.vstack(y), nan=WILD).clip(-WILD, WILD)
    return np.mean((runs - weighted_median(runs, weights[:, None])) ** 2, axis=1)


def strongest(entries: list[Entry], count: int) -> list[Entry]:
    """So many for each output at most, the weightiest first, with weights that sum to one again."""
    weights = np.array([entry.weight for entry in entries])
    ranks = np.argsort(np.argsort(-weights, axis=0, kind="stable"), axis=0)
    weights *= (ranks < count) & (weights >= POLICY.least_weight * weights.max(axis=0))
    weights /= weights.sum(axis=0)
    order = np.argsort(-weights.sum(axis=1), kind="stable")
    return [Entry(entries[i].trial, weights[i]) for i in order if weights[i].any()]


def without_strays(entries: list[Entry], study: Windows) -> list[Entry]:
    """Training gave each window a start state. In one long run a member may still go astray."""
    if len(entries) < 3:
        return entries
    longest = replace(study, spans=(max(study.spans, key=lambda span: span.length),))
    weights = np.array([entry.weight for entry in entries])
    logs, judged = np.zeros((2, *weights.shape))
    for own, expected, entry in zip(logs, judged, entries, strict=True):
        s, member = replace(entry.trial.fit.structure, noise="white"), entry.trial.member
        samples, columns = longest.samples(s), list(s.outputs)
        with np.errstate(all="ignore"):
            run = np.nan_to_num(member.run(samples.u, samples.y[:WARMUP]), nan=WILD)
            squares = core_variance(s.censored(run.clip(-WILD, WILD) - samples.y, samples.y))
        own[columns] = 0.5 * np.log(np.nan_to_num(squares) + EXACT)
        expected[columns] = entry.trial.log_errors[FREE_RUN]
    usual = np.fmax(weighted_median(logs, 1.0 * (weights > 0)), judged)
    weights *= logs <= usual + POLICY.widest_gap / 2
    kept = [Entry(entry.trial, weight) for entry, weight in zip(entries, weights, strict=True)]
    return strongest(kept, len(kept))


def by_training(entries: list[Entry]) -> list[Entry]:
    """Reweighted by the errors on a log too long to overfit. These show who has converged."""
    errors = np.full((len(entries), len(entries[0].weight)), np.inf)
    for own, entry in zip(errors, entries, strict=True):
        own[list(entry.trial.fit.structure.outputs)] = entry.trial.member.noise.error
    logs = np.where([e.weight > 0 for e in entries], 0.5 * np.log(errors + EXACT), np.inf)
    shares = np.exp((logs.min(axis=0) - logs) / POLICY.temperature)
    weighed = [Entry(e.trial, e.weight * share) for e, share in zip(entries, shares, strict=True)]
    return strongest(weighed, POLICY.most_members)


def distinct(entries: list[Entry]) -> list[Entry]:
    """The folds of one linear model are one member, as they would all be refitted to the same.

    Of an unstable plant there is just one: several would each have an unstable mode of their own.
    """
    if any(entry.trial.fit.structure.plant == "unstable" for entry in entries):
        return strongest(entries, 1)
    firsts: dict[object, Entry] = {}
    for i, entry in enumerate(entries):
        structure = entry.trial.fit.structure
        first = firsts.get(key := i if structure.hidden else structure)
        firsts[key] = Entry(first.trial, first.weight + entry.weight) if first else entry
    # With many outputs each gets fewer members, so that the model stays small.
    most = np.clip(2 * POLICY.most_members // len(entries[0].weight), 1, POLICY.most_members)
    return strongest(list(firsts.values()), int(most))


def on_all_folds(entries: list[Entry], races: list[Race]) -> list[Entry]:
    """For each entry, its candidate's first trial on each fold: what one such member is worth."""
    return [
        Entry(trial, entry.weight)
        for entry in entries
        for race in races
        for trial in race.trials.get(entry.trial.fit.structure, [])[: len(race.folds)]
    ]
