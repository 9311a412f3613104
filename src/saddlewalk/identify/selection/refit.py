"""The members' last training, on all the data."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from saddlewalk.arrays import Array
from saddlewalk.dynamics.samples import Samples
from saddlewalk.estimate.costs import step_cost
from saddlewalk.estimate.members import excerpt, finished, network_member
from saddlewalk.estimate.training import Fit, Rules, descended
from saddlewalk.identify.budget import Budget
from saddlewalk.identify.policy import POLICY
from saddlewalk.identify.selection.ensemble import Entry, strongest
from saddlewalk.identify.selection.trials import FREE_RUN, Trial, is_as_stated
from saddlewalk.identify.windows import Windows
from saddlewalk.model.ensemble import WARMUP
from saddlewalk.model.member import Member
from saddlewalk.optimize.local.descent import DescentOptions
from saddlewalk.optimize.problem.work import Halt
from saddlewalk.parallel.runner import Runner
from saddlewalk.statistics import EXACT, log_error

ENOUGH = 2**16  # samples, for a member's statistics
LARGE = 2**20  # samples, of which one copy at a time is enough: members then take turns


@dataclass(frozen=True)
class Refit:
    study: Windows
    whole: Windows
    rules: Rules
    budget: Budget
    overfit: float  # the leader's generalisation gap

    def __call__(self, entries: list[Entry], work: float) -> list[Entry]:
        """Train on more and more of the data."""
        sizes, runner, rules = [len(self.whole)], self.budget.runner, self.rules
        while sizes[0] > 6 * len(self.study):
            sizes.insert(0, sizes[0] // 4)
        in_turn = len(entries) == 1 or len(self.whole) > LARGE
        if in_turn and runner.threads and not runner.executor:
            rules = replace(rules, mapper=runner.threads.map)
        work = max(work, POLICY.linear_share * self.budget.total) / len(sizes)
        # The priors are there against overfit. Where none shows, they only bend the model.
        easing = float(np.clip(self.overfit / POLICY.little_overfit, 0.1, 1) ** 2)
        for size in sizes:
            if runner.stop() or not entries:
                break
            windows = self.whole.sample(size)
            steps = int(np.clip(work / _step_cost(entries, len(windows)), 3, POLICY.refit_steps[1]))
            tasks = [partial(_refit, e.trial, windows, rules, steps, easing) for e in entries]
            easing = 1.0
            rounds = [[task] for task in tasks] if in_turn else [tasks]
            trials = [
                t for each in rounds for t in self.budget.run("refitting on all the data", each)
            ]
            entries = [Entry(t, entry.weight) for t, entry in zip(trials, entries, strict=True)]
        return entries

    def linear(self, entries: list[Entry]) -> list[Entry]:
        """Refit only the linear members."""
        new = iter(self([e for e in entries if not e.trial.fit.structure.hidden], 0.0))
        return [entry if entry.trial.fit.structure.hidden else next(new) for entry in entries]

    def affordable(self, entries: list[Entry]) -> list[Entry]:
        """As many as the work that is left can refit, but two for each output."""
        for count in range(POLICY.most_members, 1, -1):
            entries = strongest(entries, count)
            if POLICY.refit_steps[0] * _step_cost(entries, len(self.whole)) <= self.budget.left:
                break
        return entries


def _step_cost(entries: list[Entry], samples: int) -> float:
    structures = (entry.trial.fit.structure for entry in entries)
    return sum(step_cost(s.shape, s.weights, samples) for s in structures)


def _refit(trial: Trial, windows: Windows, rules: Rules, steps: int, easing: float) -> Trial:
    """The noise model stays: on more data, a faint drift would pass for noise."""
    noise = trial.fit.likelihood
    assert noise
    noise = replace(noise, variance=easing * noise.variance)
    trial = replace(trial, fit=replace(trial.fit, likelihood=noise))
    samples = windows.samples(trial.fit.structure)
    # It is near a minimum, so long steps will hold.
    fit = replace(
        _started(trial, samples), work=0.0, damping=100 * noise.variance / max(samples.measured, 1)
    )
    try:
        weighted = noise.on(samples, fit.errors(samples, rules.halt_if_stopped))
    except Halt:
        return replace(trial, work=0.0)
    fit = descended(fit, weighted, rules, DescentOptions(steps, stall=5e-4, patience=5))
    if len(windows) > ENOUGH:
        samples = windows.sample(ENOUGH).samples(fit.structure)
        fit = _started(
            replace(
                trial,
                fit=fit,
                member=replace(trial.member, system=fit.structure.simulator(fit.network)),
            ),
            samples,
        )
    member, states = network_member(fit, samples)
    # Start states may be lost on the way, and with them the fit.
    before = np.fmax(trial.log_errors[FREE_RUN], 0.5 * np.log(trial.member.noise.error + EXACT))
    lost = not log_error(member.noise.error) < before.mean() + POLICY.widest_gap / 2
    if lost or not is_as_stated(fit.structure, member, states, samples):
        return replace(trial, work=fit.work)
    return replace(trial, fit=fit, member=member, excerpt=excerpt(states, samples), work=fit.work)


def _started(trial: Trial, samples: Samples) -> Fit:
    """The fit with a start state for each of other windows."""
    member, lead = trial.member, 4 * WARMUP + max(trial.member.delays)
    heads = zip(samples.split(samples.u), samples.split(samples.y), strict=True)
    starts = [member.start(u[:lead, : len(member.delays)].copy(), y[:lead])[0] for u, y in heads]
    return replace(trial.fit, x0=np.array(starts))


def members_of(entries: list[Entry], runner: Runner) -> tuple[tuple[Member, ...], Array]:
    """With their filters tuned, and their settling times."""
    members, times = zip(
        *runner.run([partial(finished, e.trial.member, e.trial.excerpt) for e in entries]),
        strict=True,
    )
    pairs = zip(members, entries, strict=True)
    return tuple(m.among(e.trial.fit.structure.outputs, e.weight) for m, e in pairs), np.array(
        times
    )
