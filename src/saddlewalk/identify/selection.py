"""The choice of a design: a climb from neighbour to neighbour, judged on held-out blocks."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice

import numpy as np

from saddlewalk.arrays import Array
from saddlewalk.dynamics import loss
from saddlewalk.dynamics.jacobians import sensitivity_growth
from saddlewalk.identify.budget import Budget, step_cost
from saddlewalk.identify.design import STATES, Design, Wishes, neighbours
from saddlewalk.identify.starts import Starts, grown, linear_starts
from saddlewalk.identify.statistics import log_error
from saddlewalk.identify.training import Fit, Rules, train
from saddlewalk.identify.windows import LAST, Block, Windows, blocks, hold_out
from saddlewalk.optimize.descent import Effort

SHARE = 0.45  # of a fit's work
ROUNDS, ROUND = 5, Effort(20, stall=2e-3, patience=5)
TYPICAL_STEPS = 100
DESIGNS = 10  # about as many as a climb tries
EXPLODING = 1e3  # a disturbance of the state may not grow by this much along a record
IDLE = 0.5  # an input whose effect is below this share of the held-out error may be idle


@dataclass(frozen=True)
class Trial:
    """A network trained with one block held out."""

    fit: Fit
    block: Block
    held_out: Array  # (outputs,): the mean square error on the block; inf if the network explodes
    effects: Array  # (inputs,): how much each moves the outputs, as a share of that error

    @property
    def work(self) -> float:
        return self.fit.work


def judge(fit: Fit, samples: loss.Samples, block: Block, rules: Rules) -> Trial:
    errors = fit.errors_on(samples, hold_out(samples, block)[1])
    effects = np.full(samples.u.shape[1], np.inf)
    if np.isinf(errors).any() or (rules.stable and _explodes(fit, samples)):
        return Trial(fit, block, np.full_like(errors, np.inf), effects)
    if len(effects) > 1:
        y_hat = loss.run(fit.network, fit.x0, samples).y_hat
        for i in range(len(effects)):
            without = replace(samples, u=samples.u * (np.arange(len(effects)) != i))
            change = fit.errors_on(without, y_hat) / (np.fmax(errors, fit.errors) + 1e-14)
            effects[i] = np.sqrt(np.nan_to_num(change).max())
    return Trial(fit, block, errors, effects)


def _explodes(fit: Fit, samples: loss.Samples) -> bool:
    if not fit.design.hidden or not fit.design.states:
        return False
    longest = int(np.argmax(samples.lengths))
    tape = loss.trajectory(fit.network, fit.x0[longest], samples.split(samples.u)[longest][:4096])[
        0
    ]
    gains = sensitivity_growth(fit.network, tape)[1]
    return bool(gains[-1] > EXPLODING * (1 + len(tape) * bool(fit.design.integrating)))


def attempt(
    design: Design,
    starts: Starts,
    samples: loss.Samples,
    block: Block,
    rules: Rules,
    seed: tuple[int, ...],
) -> Trial:
    """Give both linear starts a round, and train on from the one that leads."""
    kept, rng = hold_out(samples, block)[0], np.random.default_rng(seed)
    linears = (
        [starts.refined, starts.plain] if design.hidden and design.states else [starts.refined]
    )
    rivals = [train(grown(s, design, kept.measured, rng), kept, rules, 1, ROUND) for s in linears]
    lead = min(rivals, key=lambda fit: log_error(fit.errors))
    lead = replace(lead, work=sum(fit.work for fit in rivals))
    return judge(train(lead, kept, rules, ROUNDS, ROUND), samples, block, rules)


@dataclass
class Selection:
    """The designs that have been tried on one set of windows."""

    windows: Windows
    rules: Rules
    budget: Budget
    seed: int
    parsimony: float  # the gain in log error that is asked of each unit of complexity
    folds: list[Block] = field(default_factory=lambda: [LAST])  # a block twice is a second try
    starts: dict[Design, Starts] = field(default_factory=dict)
    trials: dict[Design, list[Trial]] = field(default_factory=dict)

    def samples(self, design: Design) -> loss.Samples:
        return self.windows.samples(design.delays, design.idle)

    def best_linear(self, designs: list[Design]) -> Design:
        """Of linear designs, the best on the last block alone: a quick place to begin."""
        self._prepare(designs)

        def score(design: Design) -> float:
            samples = self.samples(design)
            errors = self.starts[design].refined.errors_on(samples, hold_out(samples, LAST)[1])
            return log_error(errors) + self.parsimony * design.complexity

        return min(designs, key=score)

    def plan_folds(self, typical: Design, bounded: bool) -> None:
        """As many blocks as the budget bears. With few, two tries on the last tell more."""
        count = int(SHARE * self.budget.total / (DESIGNS * self._cost(typical, 1)))
        count = min(max(count // 2 * 2, 2), 8)
        self.folds = blocks(count) if count >= 4 and not bounded else [LAST] * min(count, 4)

    def climb(
        self, design: Design, wishes: Wishes, delays: tuple[int, ...], share: float
    ) -> Design:
        """Move to the best neighbour until none is better, or `share` of the budget is used."""
        tried = [design] if design in self.trials else []
        while not tried or self.budget.used < share:
            best = min(tried, key=self.score, default=design)
            spare = (share + 0.1 - self.budget.used) * self.budget.total
            fresh = dict.fromkeys(
                other
                for other in self._proposals(best, delays)
                if other not in tried and wishes.allow(other) and self._cost(other) < spare
            )
            batch = list(islice(fresh, 2)) if tried else [design]
            if not batch:
                break
            self.evaluate(batch)
            tried += batch
        return min(tried, key=self.score)

    def evaluate(self, designs: list[Design]) -> None:
        designs = sorted((d for d in designs if d not in self.trials), key=lambda d: -self._cost(d))
        self._prepare([design.linear for design in designs])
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

    def error(self, design: Design) -> float:
        """The mean over blocks of the log held-out error, which no one wild block can rule."""
        best: dict[Block, float] = {}
        for trial in self.trials[design]:
            # A block on which the network explodes counts as much worse than the mean.
            best[trial.block] = min(best.get(trial.block, 2.0), log_error(trial.held_out))
        return float(np.mean(list(best.values())))

    def score(self, design: Design) -> float:
        return self.error(design) + self.parsimony * design.complexity

    def on_last_block(self, design: Design) -> list[Trial]:
        """The trials that never saw the last block, best first."""
        trials = [trial for trial in self.trials[design] if trial.block == LAST]
        return sorted(trials, key=lambda trial: log_error(trial.held_out))

    def _proposals(self, design: Design, delays: tuple[int, ...]) -> Iterator[Design]:
        if design in self.trials:
            effects = np.median([trial.effects for trial in self.trials[design]], axis=0)
            idle = tuple(np.flatnonzero(effects < IDLE).tolist())
            if len(idle) < len(effects):
                yield replace(design, idle=tuple(sorted({*idle, *design.idle})))
        yield from neighbours(design, delays)

    def _prepare(self, designs: list[Design]) -> None:
        new = sorted({d: None for d in designs if d not in self.starts}, key=lambda d: -d.states)
        tasks = [
            partial(linear_starts, design, hold_out(self.samples(design), LAST)[0], self.rules)
            for design in new
        ]
        self.starts.update(zip(new, self.budget.run("linear models", tasks), strict=True))

    def _cost(self, design: Design, folds: int | None = None) -> float:
        steps = TYPICAL_STEPS * (folds or len(self.folds))
        return steps * step_cost(design.shape, design.weights, len(self.windows))


def linear_ladder(
    base: Design, wishes: Wishes, measured: int, work: float, samples: int
) -> list[Design]:
    """The linear designs worth a look, as far as the data and the work allow."""
    orders = STATES if wishes.states is None else [wishes.states - len(base.integrating)]
    ladder: list[Design] = []
    for states in orders:
        design = replace(base, states=states)
        work -= 30 * step_cost(design.shape, design.weights, samples)
        if len(ladder) > 1 and (work < 0 or 5 * design.weights > measured):
            break
        if design.feedthrough or design.shape.states:
            ladder.append(design)
    return ladder
