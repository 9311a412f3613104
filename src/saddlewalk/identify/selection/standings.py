"""The one score of a candidate, and its standard error."""

from dataclasses import dataclass

import numpy as np

from saddlewalk.arrays import Array
from saddlewalk.estimate.structure import ModelStructure
from saddlewalk.identify.policy import POLICY
from saddlewalk.identify.selection.structures import facts
from saddlewalk.identify.selection.trials import FREE_RUN, ONE_STEP, Trial
from saddlewalk.statistics import correlation_time, log_error


@dataclass(frozen=True)
class Standings:
    leader: ModelStructure
    anchor: ModelStructure  # the best of those that have run most often
    charges: dict[ModelStructure, float]  # for size, for each fact, and for folds not run
    gaps: dict[ModelStructure, float]  # each score less the leader's
    failed: Array  # how far each of its trials fell short in training
    temperature: float  # the gap over which a weight falls by e
    scatter: float  # the standard error of a gap that was seen on one fold
    doubts: dict[ModelStructure, float]  # that, or more for a candidate whose fits vary

    @classmethod
    def of(
        cls, trials: dict[ModelStructure, list[Trial]], predictive: bool, samples: int
    ) -> "Standings":
        """A score is the mean log error, less each fold's difficulty, plus a charge for size."""
        rows = {s: np.array([t.score(predictive) for t in own]) for s, own in trials.items()}
        overfits = {
            s: float(np.mean([t.overfit for t in own])) * (not predictive)
            for s, own in trials.items()
        }
        deepest = max(map(len, rows.values()))
        anchor = min((s for s in rows if len(rows[s]) == deepest), key=lambda s: rows[s].mean())
        # Where the anchor's training went badly, that is its own fault and not the fold's.
        trained = np.array([log_error(trial.member.noise.error) for trial in trials[anchor]])
        failed = np.maximum(trained - trained.min() - overfits[anchor], 0) * (not predictive)
        strays = {s: row - (rows[anchor] - failed)[: len(row)] for s, row in rows.items()}
        errors = np.concatenate(
            [t.errors[ONE_STEP if predictive else FREE_RUN] for t in trials[anchor][: POLICY.folds]]
        )
        # The standard error of a log RMSE that rests on so many independent samples.
        charge = min((2 * samples / correlation_time(errors)) ** -0.5, POLICY.most_charge)
        others = sorted(
            (s for s in rows if s != anchor and len(rows[s]) > 1), key=lambda s: strays[s].mean()
        )
        spreads = [strays[s].std(ddof=1) for s in others[: POLICY.breadth]]
        scatter = float(np.median([*spreads, min(POLICY.promise / 2, overfits[anchor])]) + charge)
        per_fact = min(
            min(scatter, overfits[anchor] + charge) / np.sqrt(POLICY.folds), POLICY.temperature
        )
        charges = {
            s: charge * np.log(s.weights / len(s.outputs)) + per_fact * facts(s) for s in rows
        }
        scores = {s: stray.mean() + charges[s] for s, stray in strays.items()}
        doubts = {s: max(scatter, overfit) for s, overfit in overfits.items()}
        unproven = {
            s: (scatter + doubts[s]) * max(len(row) ** -0.5 - POLICY.folds**-0.5, 0)
            for s, row in rows.items()
        }
        leader = min(scores, key=lambda s: scores[s] + unproven[s])
        # A likelihood tells candidates apart far more finely than a free run does.
        temperature = charge / 8 if predictive else min(doubts[leader] / 2, POLICY.temperature)
        return cls(
            leader,
            anchor,
            {s: charges[s] + unproven[s] for s in rows},
            {s: score - scores[leader] for s, score in scores.items()},
            failed,
            temperature,
            scatter,
            doubts,
        )
