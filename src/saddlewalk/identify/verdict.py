"""What a fit reports: its errors on the held-out blocks, and what it found of the plant."""

from dataclasses import replace
from typing import get_args

import numpy as np

from saddlewalk.arrays import Array
from saddlewalk.data.records import Dataset
from saddlewalk.estimate.structure import ModelStructure
from saddlewalk.identify.budget import Budget
from saddlewalk.identify.diagnosis.screening import excitation_notes
from saddlewalk.identify.selection.ensemble import Entry, on_all_folds, strongest
from saddlewalk.identify.selection.race import Race
from saddlewalk.identify.selection.trials import FREE_RUN, ONE_STEP
from saddlewalk.identify.windows import Windows
from saddlewalk.model.member import Member
from saddlewalk.model.scaling import Scaling
from saddlewalk.model.training import HeldOut, Plant, Training
from saddlewalk.statistics import mean_square, weighted_median


def held_out(
    judged: list[Entry],
    entries: list[Entry],
    linear: list[Entry],
    races: list[Race],
    whole: Windows,
) -> HeldOut:
    """On each block, the trials that never saw it stand for the whole ensemble.

    `judged` are those from which the `entries` were taken. Only samples that `whole` has count.
    """
    best, linear, blocks = (
        on_all_folds(strongest(entries, 1), races),
        on_all_folds(linear, races),
        races[0].folds,
    )
    # On a block that none of them has run, the best one's candidate speaks for them.
    entries = judged + [replace(entry, weight=1e-9 * entry.weight) for entry in best]
    plant, scale = _plant(entries), whole.y_scaling.scale
    horizon = ONE_STEP if plant == "unstable" else FREE_RUN
    ours, single, line = (_block_errors(each, horizon) for each in (entries, best, linear))
    plain = ModelStructure(0, 0, tuple(range(len(scale))), True, (0,) * len(whole.u_scaling.mean))
    # Scaled, y is itself the error of the mean.
    ys = {
        k: replace(whole, spans=fold.runs.spans).samples(plain).y for k, fold in enumerate(blocks)
    }
    level: dict[int, Array] = {k: ys[k] + 0 * errors for k, errors in ours.items()}

    def rmse(by_block: dict[int, Array]) -> tuple[float, ...]:
        squares = mean_square(np.vstack([errors + 0 * ys[k] for k, errors in by_block.items()]))
        return tuple(np.nan_to_num(scale * np.sqrt(squares)).tolist())

    count = sum(int(np.sum(~np.isnan(errors).all(axis=1))) for errors in level.values())
    longest = max(span.length for k in ours for span in blocks[k].runs.spans)
    run = {"stable": None, "integrating": longest, "unstable": 1}[plant]
    return HeldOut(count, rmse(ours), rmse(single), rmse(line), rmse(level), run)


def _block_errors(entries: list[Entry], horizon: int) -> dict[int, Array]:
    """For each fold that members have run, the weighted mean of their errors."""
    sums: dict[int, Array] = {}
    weights: dict[int, Array] = {}
    for entry in entries:
        trial, columns = entry.trial, list(entry.trial.fit.structure.outputs)
        total = sums.setdefault(trial.fold, np.zeros((trial.errors.shape[1], len(entry.weight))))
        total[:, columns] += entry.weight[columns] * trial.errors[horizon]
        weights[trial.fold] = weights.get(trial.fold, 0.0) + entry.weight
    return {k: total / np.where(weights[k] > 0, weights[k], np.nan) for k, total in sums.items()}


def band_floor(scores: HeldOut, members: tuple[Member, ...], scaling: Scaling) -> Array:
    """The scaled variance of the held-out error, and at least that of the training error."""
    training = np.sum([member.weight * member.noise.error for member in members], axis=0)
    return np.maximum((scores.model / scaling.scale) ** 2, training)


def training_record(
    dataset: Dataset,
    entries: list[Entry],
    times: Array,
    budget: Budget,
    feedback: bool,
) -> Training:
    notes, stop = (
        [*dataset.notes, *excitation_notes(dataset.records, dataset.inputs)],
        budget.runner.stop,
    )
    if feedback:
        notes.append(
            "the inputs answer to the outputs, as under feedback, "
            "so models were compared by their predictions"
        )
    if stop():
        cause = "an interrupt" if stop.interrupted else "the time limit"
        notes.append(f"{cause} ended the fit early; this is the best model so far")
    elif budget.hurried:
        notes.append("the time limit cut the search short; with more time it may find more")
    structures = [entry.trial.fit.structure for entry in entries]
    idle = [c.name for i, c in enumerate(dataset.inputs) if all(i in s.idle for s in structures)]
    # An integrator never forgets, so what is measured of its settling time means nothing.
    weights = np.array(
        [entry.weight * (s.plant == "stable") for entry, s in zip(entries, structures, strict=True)]
    )
    each = weighted_median(np.broadcast_to(times[:, None], weights.shape), weights)[
        weights.any(axis=0)
    ]
    time = float(each.max()) if len(each) and each.max() < np.inf else None
    samples = sum(map(len, dataset.records))
    return Training(
        samples, len(dataset.records), 0, _plant(entries), time, None, tuple(idle), tuple(notes)
    )


def _plant(entries: list[Entry]) -> Plant:
    return max((entry.trial.fit.structure.plant for entry in entries), key=get_args(Plant).index)
