"""A trial: one network trained with a block held out, and judged on it."""

from dataclasses import dataclass, replace

import numpy as np

from saddlewalk.arrays import Array
from saddlewalk.dynamics.samples import Samples
from saddlewalk.dynamics.stability import sensitivity_growth, transitions
from saddlewalk.estimate.starts import Starts, grown
from saddlewalk.estimate.structure import ModelStructure
from saddlewalk.estimate.training import Fit, Rules, train
from saddlewalk.identify.windows import Block, hold_out
from saddlewalk.optimize.local.descent import DescentOptions
from saddlewalk.statistics import log_error

ROUNDS, ROUND = 5, DescentOptions(20, stall=2e-3, patience=5)
TYPICAL_STEPS = 120
EXPLODING = 1e3  # a disturbance may not grow by this much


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


def judge(fit: Fit, samples: Samples, block: Block, rules: Rules) -> Trial:
    errors = fit.errors_on(samples, hold_out(samples, block)[1])
    effects = np.full(samples.u.shape[1], np.inf)
    if np.isinf(errors).any() or (rules.stable and _explodes(fit, samples)):
        return Trial(fit, block, np.full_like(errors, np.inf), effects)
    if len(effects) > 1:
        y_hat = fit.simulate(samples)
        for i in range(len(effects)):
            without = replace(samples, u=samples.u * (np.arange(len(effects)) != i))
            change = fit.errors_on(without, y_hat) / (np.fmax(errors, fit.errors) + 1e-14)
            effects[i] = np.sqrt(np.nan_to_num(change).max())
    return Trial(fit, block, errors, effects)


def _explodes(fit: Fit, samples: Samples) -> bool:
    if not fit.structure.hidden or not fit.structure.states:
        return False
    longest = int(np.argmax(samples.lengths))
    steps = transitions(fit.network, fit.x0[longest], samples.split(samples.u)[longest])
    gains = sensitivity_growth(steps)[1]
    return bool(gains[-1] > EXPLODING * (1 + len(steps) * bool(fit.structure.integrating)))


def attempt(
    design: ModelStructure,
    starts: Starts,
    samples: Samples,
    block: Block,
    rules: Rules,
    seed: tuple[int, ...],
) -> Trial:
    """Give both linear starts a round, and train on from the one that leads."""
    kept, rng = hold_out(samples, block)[0], np.random.default_rng(seed)
    linears = starts.rivals if design.hidden else [starts.refined]
    rivals = [train(grown(s, design, kept.measured, rng), kept, rules, 1, ROUND) for s in linears]
    lead = min(rivals, key=lambda fit: log_error(fit.errors))
    lead = replace(lead, work=sum(fit.work for fit in rivals))
    return judge(train(lead, kept, rules, ROUNDS, ROUND), samples, block, rules)


def doubt(trials: list[Trial], samples: Samples) -> Array:
    """How much further networks part when the inputs are played backwards, as a variance.

    One held-out block may be calm, or repeat the few paths of a closed loop. What the training
    data leave open then shows only in the networks' disagreement on inputs that are new.
    """
    backwards = replace(samples, u=samples.u[::-1].copy())
    new, seen = (
        np.var([trial.fit.simulate(inputs) for trial in trials], axis=0).mean(axis=0)
        for inputs in (backwards, samples)
    )
    return np.maximum(new - 2 * seen, 0)
