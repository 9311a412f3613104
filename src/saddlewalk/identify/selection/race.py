"""The race: one queue of trials, the most promising first. It can end after any round.

A candidate earns another fold while it may still be the best, and a candidate's neighbour earns
a first fold while that kind of step may still pay. So losers drop out early, and the race climbs.
"""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np

from saddlewalk.estimate.costs import step_cost
from saddlewalk.estimate.starts import Starts, embeds
from saddlewalk.estimate.structure import ModelStructure
from saddlewalk.estimate.training import Rules
from saddlewalk.identify.budget import Budget
from saddlewalk.identify.policy import POLICY
from saddlewalk.identify.selection.standings import Standings
from saddlewalk.identify.selection.structures import (
    FixedOptions,
    linear_openings,
    makes_sense,
    neighbours,
    network_openings,
)
from saddlewalk.identify.selection.trials import ONE_STEP, Trial, attempt
from saddlewalk.identify.windows import Fold
from saddlewalk.statistics import WHITE, correlation_time, mean

Step = tuple[str, bool]  # the kind of change, and whether it is made to a network
LARGEST_ROUND, ROUND_SHARE = 8, 0.03  # A round has two tasks, and more while they are cheap.


@dataclass
class Race:
    folds: list[Fold]
    rules: Rules
    budget: Budget
    seed: int
    delays: tuple[int, ...]  # as detected
    predictive: bool  # whether candidates are judged by their innovations, and not by free runs
    samples: int  # in the whole log
    trials: dict[ModelStructure, list[Trial]] = field(default_factory=dict)
    starts: dict[tuple[ModelStructure, int], Starts] = field(default_factory=dict)
    finds: list[Trial] = field(default_factory=list)  # further minima, from the search
    parents: dict[ModelStructure, tuple[ModelStructure, Step]] = field(default_factory=dict)

    def standings(self, fixed: FixedOptions) -> Standings:
        allowed = {s: trials for s, trials in self.trials.items() if fixed.allow(s)}
        standings = Standings.of(allowed, self.predictive, self.samples)
        maps = {s: trials for s, trials in allowed.items() if s.hidden and not s.shape.states}
        if maps and any(trial.static for trial in allowed[standings.leader]):
            return Standings.of(maps, self.predictive, self.samples)
        return standings

    def open(self, plain: ModelStructure, fixed: FixedOptions, until: float) -> None:
        """Linear models begin, and the best of them suggests the first networks."""
        linear = replace(fixed, hidden=0)
        self._enter(linear_openings(plain, self.delays, linear), self.budget.share_of(until, 2), 1)
        if fixed.hidden != 0:
            best, samples = self.standings(linear).leader, len(self.folds[0].training)
            self._enter(network_openings(best, fixed, samples), until, bool(fixed.hidden))

    def run(self, fixed: FixedOptions, until: float, climbing: bool) -> None:
        """Until no trial is promising, or this share of the budget is used."""
        while True:
            standings = self.standings(fixed)
            most = len(self.folds) * (1 if climbing else POLICY.most_repeats)
            hopes = {
                s: gap
                - (standings.doubts[s] if climbing else standings.scatter)
                / np.sqrt(len(self.trials[s]))
                for s, gap in standings.gaps.items()
                if len(self.trials[s]) < (most if s.hidden else len(self.folds))
            }
            if not climbing and len(self.trials[standings.leader]) < len(self.folds):
                hopes[standings.leader] = -np.inf  # The headline should rest on every block.
            steps = self._steps(standings, fixed) if climbing else {}
            hopes |= {s: hope for s, (hope, _, _) in steps.items()}
            spare, work = (until - self.budget.used) * self.budget.total, 0.0
            batch: list[ModelStructure] = []
            for s in sorted((s for s in hopes if hopes[s] < 0), key=hopes.__getitem__):
                full = len(batch) == LARGEST_ROUND or (
                    len(batch) > 1 and work > ROUND_SHARE * self.budget.total
                )
                if not full and work + (cost := self.cost(s)) <= spare:
                    batch.append(s)
                    work += cost
            if not batch:
                return
            self.parents |= {s: steps[s][1:] for s in batch if s in steps}
            self.extend(batch)

    def extend(self, structures: list[ModelStructure]) -> None:
        """One more trial for each entry. After the last fold comes the first, with a new seed."""
        tasks = []
        for i, s in enumerate(structures):
            count = len(self.trials.setdefault(s, [])) + structures[:i].count(s)
            fold, seed = count % len(self.folds), (self.seed, list(self.trials).index(s), count)
            starts = self.starts.get((s.linear, fold))
            inside = [
                t.fit
                for other, own in self.trials.items()
                if embeds(other, s)
                for t in own
                if t.fold == fold
            ]
            smaller = min(inside, key=lambda fit: fit.deviance, default=None)
            tasks.append(partial(attempt, s, starts, smaller, self.folds, fold, self.rules, seed))
        for s, trial in zip(structures, self.budget.run("comparing models", tasks), strict=True):
            assert trial.starts
            self.starts[s.linear, trial.fold] = trial.starts
            self.trials[s].append(trial)

    def wanders(self) -> bool:
        """Whether the errors are white noise on a drift so slow that the folds cannot average it.

        A free run then rewards a spare slow state that imitates the drift, and the likelihood,
        which is right, does not.
        """
        first = [own[0] for s, own in self.trials.items() if s.plant == "stable" and not s.predicts]
        best, block = (
            min(t.score(predictive=True) for t in first),
            len(self.folds[0].training) / POLICY.folds,
        )
        # If the output may be an integral, its spread says nothing of how large a drift is.
        linear = {s: own[0].score(True) for s, own in self.trials.items() if not s.hidden}
        near = min(linear.values()) + POLICY.promise
        sums = any(s.plant == "integrating" and score < near for s, score in linear.items())
        least = 0.0 if sums else POLICY.large_drift
        return any(
            trial.score(predictive=True) < best + POLICY.most_charge
            and ((noise := trial.member.noise).pole > np.exp(-2 / block)).all()
            and (noise.drift > np.maximum(noise.measurement, least**2)).all()
            and correlation_time(trial.errors[ONE_STEP] - mean(trial.errors[ONE_STEP])) < WHITE
            for trial in first
        )

    def cost(self, structure: ModelStructure) -> float:
        """The work that a trial is expected to take, going by the steps of those like it so far."""
        alike = (
            own[-1]
            for s, own in self.trials.items()
            if own and bool(s.hidden) == bool(structure.hidden)
        )
        steps = [trial.work / self._step_cost(trial.fit.structure) for trial in alike]
        return float(np.median(steps or POLICY.typical_steps)) * self._step_cost(structure)

    def _step_cost(self, structure: ModelStructure) -> float:
        return step_cost(structure.shape, structure.weights, self._samples)

    @cached_property
    def _samples(self) -> int:
        return len(self.folds[0].training)

    def _enter(self, structures: list[ModelStructure], until: float, least: int) -> None:
        """A first trial of as many as the budget bears."""
        spare = (until - self.budget.used) * self.budget.total
        count = np.searchsorted(np.cumsum([self.cost(s) for s in structures]), spare)
        self.extend(structures[: max(int(count), least)])

    def _steps(
        self, standings: Standings, fixed: FixedOptions
    ) -> dict[ModelStructure, tuple[float, ModelStructure, Step]]:
        """Each untried neighbour of the best few: its hoped-for gap, its parent and the step."""
        gaps, effects, found = standings.gaps, defaultdict(list), {}
        for child, (parent, step) in self.parents.items():
            if child in gaps and parent in gaps:
                effects[step].append(gaps[child] - gaps[parent])
        for parent in sorted(gaps, key=gaps.__getitem__)[: POLICY.breadth]:
            idle = np.median([t.effects for t in self.trials[parent]], axis=0) < POLICY.idle
            for name, s in neighbours(parent, self.delays, idle):
                determined = 2 * s.weights <= max(self.samples * len(s.outputs), 2 * parent.weights)
                if (
                    determined
                    and s not in self.trials
                    and s not in found
                    and makes_sense(s)
                    and fixed.allow(s)
                ):
                    past = effects[name, bool(parent.hidden)]
                    hope = min(past[-2:], default=0.0) - POLICY.promise / (1 + len(past)) ** 2
                    if name == "fewer states" and parent == standings.leader:
                        hope = -POLICY.promise  # A spare state would put a false pole in the model.
                    found[s] = (
                        gaps[parent]
                        + hope
                        - standings.doubts[parent] / np.sqrt(len(self.trials[parent])),
                        parent,
                        (name, bool(parent.hidden)),
                    )
        return found
