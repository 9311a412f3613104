"""The one search driver: it shares a budget among moves, in rounds, and maps what they find."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from enum import Enum
from functools import partial

import numpy as np

from saddlewalk.arrays import Array
from saddlewalk.optimize.local.descent import DescentOptions, Termination
from saddlewalk.optimize.problem.protocol import Problem
from saddlewalk.optimize.problem.work import Halt, Meter
from saddlewalk.optimize.search.job import End, Findings, Job, Known
from saddlewalk.optimize.search.landscape import Landscape, Minimum
from saddlewalk.optimize.search.moves import Attempt, Move
from saddlewalk.parallel.runner import Runner

GIVEN, CHECK = "given start", "check"
MEMORY = 0.7  # how much of a move's record outlives each of its successes
WORTHWHILE = 0.01  # lowering the best value by this share of it earns full credit


class Aim(Enum):
    """What earns a move credit."""

    MAP = "every minimum and saddle"
    LOWER = "a lower minimum"


class Outcome(Enum):
    """Why a search ended."""

    DRIED_UP = "new finds dried up"
    BUDGET = "the budget is spent"
    TIME = "the time limit was reached"
    INTERRUPTED = "the search was interrupted"
    CALLBACK = "the callback ended the search"


@dataclass(frozen=True)
class Plan:
    """How to search. The moves keep notes, so a plan serves one search."""

    moves: Sequence[Move]
    mix: bool = True  # share the budget by merit; otherwise earlier moves always go first
    starts: Sequence[Array] = ()  # descended from before any move
    descent: DescentOptions = field(default_factory=DescentOptions)
    aim: Aim = Aim.MAP
    budget: float = float("inf")  # in the problem's units of work; never exceeded
    patience: float = 50  # the fewest fruitless attempts after which the search may end
    round_size: int | None = None  # by default it grows with the search, from 1 to 16
    seed: int = 0


@dataclass
class MoveRecord:
    """What a move has cost and brought."""

    attempts: int = 0
    work: float = 0.0
    walks: int = 0
    saddles: int = 0  # walks that ended on a verified saddle, new or not
    credit: float = 0.0
    recent_work: float = 0.0  # fades together with the credit


@dataclass
class Search:
    """A search and its record. The callback sees it after each round."""

    problem: Problem
    plan: Plan
    landscape: Landscape
    accounts: dict[str, MoveRecord]
    work: float = 0.0
    calls: Counter[str] = field(default_factory=Counter)
    attempts: int = 0
    history: list[tuple[float, float]] = field(default_factory=list)  # work and best value
    least_violation: tuple[float, Array] | None = None
    outcome: Outcome | None = None
    _fruitless: float = 0.0  # open-ended attempts since the last find
    _waits: dict[int, float] = field(default_factory=dict)  # the fruitless run before each minimum
    _next_sample: int = 8
    _refined: bool = False
    cautious: bool = False  # descents may end short of a minimum, so finds count only once checked

    @classmethod
    def begin(cls, problem: Problem, plan: Plan, before: Meter) -> "Search":
        """The work that was done `before` counts against the plan's budget."""
        accounts = {name: MoveRecord() for name in [GIVEN, *(m.name for m in plan.moves), CHECK]}
        return cls(problem, plan, Landscape(problem), accounts, before.spent, before.calls)

    def continued(self, problem: Problem, plan: Plan, ratio: Array) -> "Search":
        """A search that goes on from this one's minima, in variables `ratio` times as large."""
        state = Search.begin(problem, plan, Meter(spent=self.work, calls=self.calls))
        state.attempts, state.history, state.cautious = self.attempts, self.history, True
        for old in self.landscape.listing(lambda m: m.verified or m is self.landscape.best())[0]:
            minimum = Minimum(ratio * old.x, old.value, old.termination, old.move, old.work)
            state.landscape.add_minimum(minimum)
        return state

    def run(self, runner: Runner, callback: Callable[["Search"], object] | None) -> None:
        rng = np.random.default_rng((self.plan.seed, self.attempts))
        while self.outcome is None:
            chosen = self.choose(rng)
            if not chosen:
                self.outcome = Outcome.DRIED_UP
                break
            results = runner.run(self.tasks(chosen, runner.stop))
            for (name, _), findings in zip(chosen, results, strict=True):
                self.merge(name, findings)
                runner.stop.interrupted |= findings.interrupted
            if runner.stop():
                self.outcome = Outcome.INTERRUPTED if runner.stop.interrupted else Outcome.TIME
            elif all(findings.refused for findings in results):
                self.outcome = Outcome.BUDGET
            if callback and callback(self):
                self.outcome = self.outcome or Outcome.CALLBACK

    def choose(self, rng: np.random.Generator) -> list[tuple[str, Attempt]]:
        """The next round's attempts; none when the search is over."""
        plan = self.plan
        if self.attempts == 0 and len(plan.starts):
            return [(GIVEN, partial(Job.descend_from, x=x)) for x in plan.starts]
        size = plan.round_size or min(1 + self.attempts // 12, 16)
        usual = self.work / self.attempts if self.work else 1.0
        size = int(max(1, min(size, (plan.budget - self.work) / (2 * usual))))
        if checks := self._checks(size, ending=False):
            return checks
        chosen: list[tuple[str, Attempt]] = []
        moves = [move for move in plan.moves if self._worth_trying(move)]
        while moves and len(chosen) < size:
            planned = Counter(name for name, _ in chosen)
            merits = [self._merit(move, planned[move.name], usual) for move in moves]
            move = moves[int(np.argmax(merits)) if plan.mix else 0]
            if attempt := move.propose(self.landscape, rng):
                chosen.append((move.name, attempt))
            else:
                moves.remove(move)
        return chosen or self._checks(size, ending=True) or self._refinement()

    def tasks(
        self, chosen: list[tuple[str, Attempt]], stopped: Callable[[], bool]
    ) -> list[Callable[[], Findings]]:
        """The attempts as pure tasks, each with its own seed and its share of what is left."""
        plan, minima = self.plan, self.landscape.minima
        keys = [
            key for key, m in minima.items() if m.verified or m.termination is Termination.CONVERGED
        ]
        known = None
        if plan.aim is Aim.MAP and keys:
            points = np.array([minima[key].x for key in keys])
            known = Known(keys, points, np.array([minima[key].value for key in keys]))
        allowance = (plan.budget - self.work) / len(chosen)
        run = partial(_run, self.problem, plan.descent, known, allowance, stopped)
        return [
            partial(run, (plan.seed, self.attempts + 1 + i), attempt)
            for i, (_, attempt) in enumerate(chosen)
        ]

    def merge(self, name: str, findings: Findings) -> None:
        """Take in what one task found, and settle its move's account."""
        self.attempts += 1
        self.work += findings.work
        self.calls += findings.calls
        self.landscape.starts += findings.starts
        for violation, x in findings.infeasible:
            if violation < (self.least_violation or (np.inf,))[0]:
                self.least_violation = violation, x
        new = self._add_to_landscape(name, findings)
        before, best = self.history[-1][1] if self.history else np.inf, self.landscape.best()
        gain = float(new) if self.plan.aim is Aim.MAP else 0.0
        if best and best.value < before:
            self.history.append((self.work, best.value))
            if not findings.checked:
                gain += min((before - best.value) / (WORTHWHILE * abs(best.value) + 1e-300), 1.0)
        account = self.accounts[name]
        account.attempts += 1
        account.work += findings.work
        account.walks += findings.walks
        account.saddles += len(findings.saddles)
        fade = MEMORY ** min(gain, 1.0)
        account.credit = fade * account.credit + gain
        account.recent_work = fade * account.recent_work + findings.work
        if new if self.plan.aim is Aim.MAP else gain > 0.01:
            self._fruitless = 0.0
        elif not any(move.name == name and self._exhaustive(move) for move in self.plan.moves):
            # A start that reaches no feasible, defined point says little about what is left.
            self._fruitless += (1.0 if findings.starts or findings.walks else 0.25) * (
                name != CHECK
            )

    def _add_to_landscape(self, name: str, findings: Findings) -> int:
        """Gives the number of new minima."""
        keys, count = {}, 0
        for key, minimum in findings.checked.items():
            count += self._revise(key, minimum)
        for minimum in findings.minima:
            key, new = self.landscape.add_minimum(replace(minimum, move=name, work=self.work))
            keys[id(minimum)] = key
            if new and (self.plan.aim is Aim.LOWER or minimum.termination is Termination.CONVERGED):
                self._waits[key] = self._fruitless
                count += not self.cautious

        def key_of(end: End) -> int:
            return end if isinstance(end, int) else keys[id(end)]

        for saddle, a, b in findings.saddles:
            if a is not None and b is not None:
                self.landscape.add_saddle(replace(saddle, ends=(key_of(a), key_of(b))))
        return count

    def _revise(self, key: int, checked: Minimum) -> bool:
        """Take in a check. Gives whether it confirms a find that has not been counted yet."""
        landscape, cautious = self.landscape, self.cautious
        before = landscape.minima[landscape.resolve(key)]
        landscape.revise(key, checked)
        stands = checked.verified and key in landscape.minima and landscape.minima[key].verified
        if self.plan.aim is Aim.MAP and before.termination is Termination.CONVERGED:
            self.cautious |= not (stands and self.problem.same(before.x, checked.x))
        return cautious and stands

    def _exhaustive(self, move: Move) -> bool:
        return move.finite and self.plan.aim is Aim.MAP

    def _worth_trying(self, move: Move) -> bool:
        patience = self.plan.patience
        if self.plan.aim is Aim.MAP:  # the more there was to find, the more may be hiding
            real = [k for k, m in self.landscape.minima.items() if m.verified or not m.checked]
            longest = max((self._waits.get(key, 0.0) for key in real), default=0.0)
            patience += min(2 * longest, 4 * patience) + 4 * len(real)
        return self._exhaustive(move) or self._fruitless < patience

    def _merit(self, move: Move, planned: int, usual: float) -> float:
        """Credit per unit of work, counting the attempts already planned for this round."""
        account = self.accounts[move.name]
        cost = account.work / account.attempts if account.work else usual
        return (move.prior_credit + account.credit) / (account.recent_work + usual + planned * cost)

    def _checks(self, size: int, ending: bool) -> list[tuple[str, Attempt]]:
        """A map verifies its minima last, unless the budget would not last that long."""
        minima = self.landscape.minima
        pending = [key for key in self.landscape.ranked() if not minima[key].checked]
        if self.plan.aim is not Aim.MAP or not pending:
            return []
        reserve = min(0.25 * self.plan.budget, 2 * len(pending) * self.work / self.attempts)
        if not (ending or self.cautious) and self.plan.budget - self.work > reserve:
            if len(pending) < self._next_sample:
                return []
            # One check now and then shows up a continuum, which would never dry up.
            self._next_sample, pending = 2 * len(pending), [max(pending)]
        return [(CHECK, partial(Job.check, key=key, minimum=minima[key])) for key in pending[:size]]

    def _refinement(self) -> list[tuple[str, Attempt]]:
        """Derivatives cannot finish a descent at a kink or in noise, so values do, for the best."""
        best = self.landscape.best()
        if self._refined or not (best and best.rough):
            return []
        self._refined = True
        return [(CHECK, partial(Job.refine, key=self.landscape.ranked()[0], minimum=best))]


def search(
    problem: Problem,
    plan: Plan,
    runner: Runner,
    callback: Callable[[Search], object] | None = None,
) -> Search:
    """Search in a runner that has been entered. A callback that returns true ends the search."""
    state = Search.begin(problem, plan, Meter())
    state.run(runner, callback)
    return state


def _run(
    problem: Problem,
    descent: DescentOptions,
    known: Known | None,
    allowance: float,
    stopped: Callable[[], bool],
    seed: tuple[int, int],
    attempt: Attempt,
) -> Findings:
    meter = Meter(allowance, stopped)
    job = Job(problem.metered(meter), descent, np.random.default_rng(seed), stopped, known)
    with suppress(Halt), np.errstate(all="ignore"):  # wild points overflow, and are refused
        attempt(job)
    return replace(
        job.findings,
        work=meter.spent,
        calls=meter.calls,
        refused=meter.refused,
        interrupted=meter.interrupted,
    )
