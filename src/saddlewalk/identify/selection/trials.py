"""A trial: one candidate, trained around a block and judged on it as it would be used."""

from dataclasses import dataclass, replace

import numpy as np

from saddlewalk.arrays import Array, Mask
from saddlewalk.dynamics.network import loss
from saddlewalk.dynamics.samples import Samples
from saddlewalk.dynamics.stability import sensitivity_growth, transitions
from saddlewalk.estimate.members import Excerpt, excerpt, network_member
from saddlewalk.estimate.starts import Starts, enlarged, grown, linear_starts
from saddlewalk.estimate.structure import ModelStructure
from saddlewalk.estimate.training import WILD, Fit, Rules, train
from saddlewalk.identify.policy import POLICY
from saddlewalk.identify.windows import Fold
from saddlewalk.model.member import Member
from saddlewalk.statistics import EXACT, core_variance, mean, mean_square

FREE_RUN, AHEAD, ONE_STEP = range(3)  # the horizons at which a trial is judged
START_WORK = 2e-3  # in finding a start state


@dataclass(frozen=True)
class Trial:
    fit: Fit
    fold: int
    member: Member
    excerpt: Excerpt
    errors: Array  # (horizons, time, outputs): on the block, NaN in the warm-ups
    log_errors: Array  # (horizons, outputs): of their RMS, which no wild sample or runaway rules
    effects: Array  # (inputs,): how much each moves the outputs, over the free run's error
    static: bool  # whether it has states that it does not need
    work: float
    starts: Starts | None = None

    def scores(self, predictive: bool) -> Array:
        """Per output. Under feedback u carries the disturbance, and only innovations are fair."""
        share = 0.0 if predictive else POLICY.free_run_share
        free, near = self._telling(self.log_errors[[FREE_RUN, ONE_STEP if predictive else AHEAD]])
        # The generalisation gap of a network is mostly variance, of which an ensemble has less.
        credit = POLICY.averaging * self._generalisation_gaps() * (not predictive)
        return share * free + (1 - share) * near - credit

    @property
    def overfit(self) -> float:
        return float(mean(self._generalisation_gaps()[:, None])[0])

    def _generalisation_gaps(self) -> Array:
        trained = 0.5 * np.log(self.member.noise.error + EXACT)
        gaps = self._telling(self.log_errors[FREE_RUN]) - self._telling(trained)
        return gaps.clip(0, POLICY.widest_gap) * (self.fit.structure.plant != "unstable")

    def _telling(self, log_errors: Array) -> Array:
        if not self.fit.structure.hidden:
            return log_errors
        return np.maximum(log_errors, np.log(POLICY.finest))

    def score(self, predictive: bool) -> float:
        return float(mean(self.scores(predictive)[:, None])[0])


def attempt(
    structure: ModelStructure,
    starts: Starts | None,
    smaller: Fit | None,
    folds: list[Fold],
    fold: int,
    rules: Rules,
    seed: tuple[int, ...],
) -> Trial:
    """Give both linear starts a round, and train on from the one that leads.

    A network that ends above a `smaller` one of the same fold is stuck, and grows from that.
    """
    samples, rng = folds[fold].training.samples(structure), np.random.default_rng(seed)
    work = 0.0
    if starts is None:
        work = (starts := linear_starts(structure, samples, rules)).work
    fit = replace(starts.refined, work=0.0)
    if structure.hidden:
        fresh = (grown(linear, structure, rng) for linear in (starts.plain, starts.refined))
        fits = [train(start, samples, rules, 1, POLICY.round) for start in fresh]
        fit = replace(min(fits, key=lambda f: f.deviance), work=sum(f.work for f in fits))
    fit = train(fit, samples, rules, POLICY.rounds - 1 if structure.hidden else 1, POLICY.round)
    if smaller and fit.deviance > smaller.deviance + POLICY.stuck:
        work, fit = (
            work + fit.work,
            train(
                enlarged(smaller, structure, rng), samples, rules, POLICY.rounds - 2, POLICY.round
            ),
        )
    trial = judge(fit, samples, folds[fold], fold)
    return replace(trial, work=trial.work + work + fit.work, starts=starts)


def judge(fit: Fit, samples: Samples, fold: Fold, index: int) -> Trial:
    """`samples` are those that it was trained on."""
    with np.errstate(all="ignore"):
        member, states = network_member(fit, samples)
        held = fold.runs.samples(fit.structure)
        runs = zip(held.split(held.u), held.split(held.y), fold.warmups, strict=True)
        errors = np.concatenate([_errors(fit, member, *run) for run in runs], axis=1)
        errors = np.where(np.isnan(errors) & ~_unscored(held, fold), WILD, errors.clip(-WILD, WILD))
        worst = np.fmax(mean_square(held.y), 1.0) * 4  # twice the error of the mean
        squares = np.array([np.minimum(core_variance(at_horizon), worst) for at_horizon in errors])
        if not is_as_stated(fit.structure, member, states, samples):
            squares = np.where(np.isnan(squares), np.nan, worst)
        effects = _effects(member, fit, samples) / np.sqrt(squares[FREE_RUN] + EXACT)
        static = _is_static(member, states, samples)
    work = START_WORK * (len(fold.warmups) + 2)
    log_errors, effects = 0.5 * np.log(squares + EXACT), np.fmax.reduce(effects, axis=1)
    return Trial(
        fit,
        index,
        member,
        excerpt(states, samples),
        errors.astype(np.float32),
        log_errors,
        effects,
        static,
        work,
    )


def _unscored(held: Samples, fold: Fold) -> Mask:
    unscored = held.missing.copy()
    for part, warmup in zip(held.split(unscored), fold.warmups, strict=True):
        part[:warmup] = True
    return unscored


def prediction_horizon(length: int) -> int:
    """Midway between one step and a whole run, on a logarithmic scale."""
    return round(length**0.5)


def _errors(fit: Fit, member: Member, given: Array, y: Array, warmup: int) -> Array:
    """Of one run: free, and corrected by the measurements every so many samples."""
    u, time = np.ascontiguousarray(given[:, : len(member.delays)]), np.arange(len(y))
    x0, head = member.start(u, y[:warmup])
    y = np.vstack([head, y[warmup:]])
    simulated = member.system.simulate(x0[None], u)[0] - y
    drift, errors = member.noise.on(u, y).drift(fit.structure.censored(simulated, y, 0.0)), []
    for every in (len(y), prediction_horizon(len(y)), 1):
        since = (time - warmup) % every  # the last correction
        errors.append(
            simulated - drift[np.maximum(time - since, 0)] * member.noise.pole ** since[:, None]
        )
        if fit.structure.predicts and every < len(y):
            states, y_hat = fit.network.trajectory(x0, given)
            if every > 1:
                firsts = np.union1d(0, time[since == 0])
                pieces = Samples.of_joined(u, y, tuple(np.diff(firsts, append=len(y)).tolist()))
                y_hat = loss.simulate(member.network, states[firsts], pieces)
            errors[-1] = y_hat - y
    return np.where(
        time[:, None] < warmup, np.nan, fit.structure.censored(np.array(errors), y, 0.0)
    )


def is_as_stated(
    structure: ModelStructure, member: Member, states: Array, samples: Samples
) -> bool:
    """Whether a disturbance of the state explodes if, and only if, the plant is called unstable."""
    if not structure.states or not (structure.hidden or structure.plant == "unstable"):
        return True
    longest = int(np.argmax(samples.lengths))
    x, u = (samples.split(signal)[longest] for signal in (states, samples.u))
    steps = transitions(member.system, x, u[:, : len(member.delays)])[
        :, : structure.states, : structure.states
    ]
    *_, half, whole = np.r_[1.0, sensitivity_growth(steps)[1]]
    # Over twice the time an exponential squares, and the growth behind slow lags does not.
    return bool(whole > max(POLICY.exploding, half**1.5) or whole == np.inf) == (
        structure.plant == "unstable"
    )


def _is_static(member: Member, states: Array, samples: Samples) -> bool:
    """Whether a network has states that its outputs do not need. Their poles would be false."""
    s = member.network.shape
    if not (s.states and s.hidden):
        return False
    u = samples.u[:: len(states) // 100 + 1, : s.inputs].copy()
    x = states[:: len(states) // 100 + 1].copy()
    own, frozen = (
        member.system.linearize(at, u)[0][:, s.states :] for at in (x, 0 * x + x.mean(axis=0))
    )
    return bool((own - frozen).std(axis=0).max() < 3 * POLICY.finest)


def _effects(member: Member, fit: Fit, samples: Samples) -> Array:
    """(inputs, outputs): the RMS change of the outputs when an input is held at its mean."""
    inputs = len(member.delays)
    if inputs == 1:
        return np.full((1, 1), np.inf)
    plain = replace(samples, u=samples.u[:, :inputs].copy())
    y_hat = loss.simulate(member.network, fit.x0, plain)
    without = (replace(plain, u=plain.u * (np.arange(inputs) != i)) for i in range(inputs))
    return np.array(
        [(loss.simulate(member.network, fit.x0, s) - y_hat).std(axis=0) for s in without]
    )
