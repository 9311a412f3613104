"""The choice of a design: a climb from neighbour to neighbour, judged on held-out blocks."""

from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice

import numpy as np

from saddlewalk.dynamics.samples import Samples
from saddlewalk.estimate.costs import step_cost
from saddlewalk.estimate.starts import Starts, linear_starts
from saddlewalk.estimate.structure import ModelStructure
from saddlewalk.estimate.training import Rules
from saddlewalk.identify.budget import Budget
from saddlewalk.identify.selection.trials import TYPICAL_STEPS, Trial, attempt, doubt
from saddlewalk.identify.structures import FixedOptions, neighbours
from saddlewalk.identify.windows import LAST, Block, Windows, blocks, hold_out
from saddlewalk.statistics import log_error

SHARE = 0.45  # of a fit's work
DESIGNS = 10  # about as many as a climb tries
SHORT = 2000  # samples, below which one block says too little
WILD = 0.5  # a block's log error counts up to here, as a pool drops its wild members
OVERFIT, MOST_OPTIMISM = 0.7, 2.0  # the held-out log error over the training one
RECOVERED = 0.3  # the share of that gap which pooling is expected to close
MOST_DOUBT = 2.0  # in log error: one runaway among the tries does not condemn a design
IDLE = 0.5  # an input whose effect is below this share of the held-out error may be idle


@dataclass
class Selection:
    """The designs that have been tried on one set of windows."""

    windows: Windows
    rules: Rules
    budget: Budget
    seed: int
    parsimony: float = 0.0  # the gain in log error that is asked of each unit of complexity
    folds: list[Block] = field(default_factory=lambda: [LAST])  # a block twice is a second try
    starts: dict[ModelStructure, Starts] = field(default_factory=dict)
    trials: dict[ModelStructure, list[Trial]] = field(default_factory=dict)
    doubts: dict[ModelStructure, float] = field(default_factory=dict)

    def samples(self, design: ModelStructure) -> Samples:
        return self.windows.samples(design.delays, design.idle)

    def linear_score(self, design: ModelStructure) -> float:
        """A prepared linear design judged without further training: a place to begin."""
        samples, fit = self.samples(design), self.starts[design].refined
        held_out = fit.errors_on(samples, hold_out(samples, LAST)[1])
        both = 0.5 * (log_error(held_out) + log_error(fit.errors))
        return both + self.parsimony * design.complexity

    def plan_folds(self, typical: ModelStructure, bounded: bool) -> None:
        """As many blocks as the budget bears. With few, two tries on the last tell more."""
        count = int(SHARE * self.budget.total / (DESIGNS * self._cost(typical, 1)))
        count = min(max(count // 2 * 2, 4 if len(self.windows) < SHORT else 2), 8)
        self.folds = blocks(count) if count >= 4 and not bounded else [LAST] * min(count, 4)

    def climb(
        self,
        openings: list[ModelStructure],
        fixed: FixedOptions,
        delays: tuple[int, ...],
        share: float,
    ) -> ModelStructure:
        """Move to the best neighbour until none is better, or `share` of the budget is used."""
        tried = openings[:1]
        self.evaluate(tried)
        while batch := self._next(tried, openings, fixed, delays, share):
            self.evaluate(batch)
            tried += batch
        return min(tried, key=self.score)

    def _next(
        self,
        tried: list[ModelStructure],
        openings: list[ModelStructure],
        fixed: FixedOptions,
        delays: tuple[int, ...],
        share: float,
    ) -> list[ModelStructure]:
        """The designs of the next round: enough of them to give several threads a task."""
        best = min(tried, key=self.score)
        # Dropping idle inputs makes all that follows cheaper, so it goes first, whatever is left.
        if (leaner := self._without_idle(best)) not in tried and self.budget.used < share + 0.2:
            return [leaner]
        # Feedthrough stays only if it validates, so a cheap test of it is never left out.
        strict = replace(best, feedthrough=False)
        untested = all(design.feedthrough for design in tried) and fixed.allow(strict)
        if self.budget.used >= share:
            cheap = self._cost(strict) < 0.1 * self.budget.total and self.budget.used < share + 0.2
            return [strict] if untested and cheap else []
        spare = (share + 0.1 - self.budget.used) * self.budget.total
        batch: list[ModelStructure] = []
        opened = {design.states for design in tried}
        openings = [replace(d, idle=best.idle) for d in openings if d.states not in opened]
        nearby = list(neighbours(best, delays, self.overfits(best)))
        if self.budget.hurried:  # Short of time, a missing state is the likeliest large fault.
            openings = [design for design in openings if design.states > best.states]
            nearby[:3] = sorted(nearby[:3], key=lambda design: design.states <= best.states)
        for group in (openings, nearby):
            for design in dict.fromkeys(group):
                wanted = design not in tried and fixed.allow(design)
                if wanted and self._cost(design) <= spare and len(batch) * len(self.folds) < 4:
                    batch.append(design)
                    spare -= self._cost(design)
            if batch:
                break
        return batch

    def evaluate(self, designs: list[ModelStructure]) -> None:
        designs = sorted((d for d in designs if d not in self.trials), key=lambda d: -self._cost(d))
        self.prepare([design.linear for design in designs])
        tasks = []
        for design in designs:
            given = design, self.starts[design.linear], self.samples(design)
            for i, block in enumerate(self.folds):
                tasks.append(
                    partial(attempt, *given, block, self.rules, (self.seed, len(self.trials), i))
                )
        results = iter(self.budget.run("choosing the size", tasks))
        for design in designs:
            self.trials[design] = list(islice(results, len(self.folds)))
            if len(set(self.folds)) == 1 and self.rules.stable:
                # Averaging removes most of it; but not from an integrator, where errors add up.
                share = 1.0 if design.integrating else 0.5
                variance = doubt(self.trials[design], self.samples(design))
                self.doubts[design] = log_error(share * variance)

    def error(self, design: ModelStructure) -> float:
        """The mean over blocks of the log held-out error, which no one wild block can rule."""
        best: dict[Block, float] = {}
        for trial in self.trials[design]:
            best[trial.block] = min(best.get(trial.block, WILD), log_error(trial.held_out))
        error = float(np.mean(list(best.values())))
        capped = min(self.doubts.get(design, -np.inf), error + MOST_DOUBT)
        return 0.5 * float(np.logaddexp(2 * error, 2 * capped))

    def optimism(self, design: ModelStructure) -> float:
        """How far the log error on the training samples lies below the held-out one."""
        training = np.median([log_error(trial.fit.errors) for trial in self.trials[design]])
        return float(np.clip(self.error(design) - training, 0, MOST_OPTIMISM))

    def overfits(self, design: ModelStructure) -> bool:
        return self.optimism(design) > OVERFIT

    def pooled_error(self, design: ModelStructure) -> float:
        """What a pool trained on everything may reach: averaging undoes some of the overfit."""
        return self.error(design) - RECOVERED * max(self.optimism(design) - OVERFIT / 2, 0)

    def score(self, design: ModelStructure) -> float:
        return self.pooled_error(design) + self.parsimony * design.complexity

    def on_last_block(self, design: ModelStructure) -> list[Trial]:
        """The trials that never saw the last block, best first."""
        trials = [trial for trial in self.trials[design] if trial.block == LAST]
        return sorted(trials, key=lambda trial: log_error(trial.held_out))

    def _without_idle(self, design: ModelStructure) -> ModelStructure:
        effects = np.median([trial.effects for trial in self.trials[design]], axis=0)
        idle = tuple(sorted({*np.flatnonzero(effects < IDLE).tolist(), *design.idle}))
        return replace(design, idle=idle) if len(idle) < len(effects) else design

    def prepare(self, designs: list[ModelStructure]) -> None:
        new = sorted({d: None for d in designs if d not in self.starts}, key=lambda d: -d.states)
        tasks = [
            partial(linear_starts, design, hold_out(self.samples(design), LAST)[0], self.rules)
            for design in new
        ]
        self.starts.update(zip(new, self.budget.run("linear models", tasks), strict=True))

    def _cost(self, design: ModelStructure, folds: int | None = None) -> float:
        steps = TYPICAL_STEPS * (folds or len(self.folds))
        return steps * step_cost(design.shape, design.weights, len(self.windows))
