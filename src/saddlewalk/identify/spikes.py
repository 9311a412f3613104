"""Spikes: the samples that the robust loss has let go, found again so that they can be named."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from saddlewalk.arrays import Indices, Mask
from saddlewalk.data.columns import quoted
from saddlewalk.data.records import Dataset, Record
from saddlewalk.estimate.likelihood import without_wild
from saddlewalk.identify.policy import POLICY
from saddlewalk.identify.selection.trials import Trial
from saddlewalk.identify.windows import Windows
from saddlewalk.model.ensemble import WARMUP
from saddlewalk.statistics import core_variance
from saddlewalk.words import counted

ENOUGH = 2**16  # samples at a time
MOST_NAMED = 12


def without_spikes(dataset: Dataset, whole: Windows, trials: list[Trial]) -> Dataset:
    """The data without the values that are wild to all these models, with a note on them."""
    records, places = list(dataset.records), defaultdict(list)
    trials = [trial for trial in trials if trial.fit.structure.plant != "unstable"]
    for first in range(0, len(whole), ENOUGH):
        windows = whole.between(first, first + ENOUGH)
        # NaN where no model has a word to say, and 1 where all find the value wild.
        wild = np.full((len(windows), len(dataset.outputs)), np.nan)
        for trial in trials:
            columns = list(trial.fit.structure.outputs)
            if (wild[:, columns] != 0).any():
                wild[:, columns] = np.fmin(wild[:, columns], _is_wild(windows, trial))
        parts = np.split(wild == 1, np.cumsum([span.length for span in windows.spans]))
        for (index, begin, _), part in zip(windows.spans, parts, strict=False):
            rows, outputs = np.nonzero(part)
            if len(rows):
                records[index] = record = replace(records[index], y=records[index].y.copy())
                record.y[begin + rows, outputs] = np.nan
                for row, output in zip(
                    _users_rows(record, begin + rows), outputs.tolist(), strict=True
                ):
                    places[output].append(row + 1)
    notes = []
    for output, found in sorted(places.items()):
        rows_named = ", ".join(map(str, found[:MOST_NAMED])) + ", ..." * (len(found) > MOST_NAMED)
        what = f"{counted(len(found), 'spike')} in {quoted(dataset.outputs[output].name)}"
        notes.append(
            f"the inputs do not explain {what} (row {rows_named}), "
            "which the fit hardly heeds and the held-out errors leave out"
        )
    return replace(dataset, records=tuple(records), notes=(*dataset.notes, *notes))


def _is_wild(windows: Windows, trial: Trial) -> Mask:
    """Where a model misses by far more than it usually does, and than the output usually moves."""
    structure = replace(trial.fit.structure, noise="white")
    samples = windows.samples(structure)
    pairs = zip(samples.split(samples.u), samples.split(samples.y), strict=True)
    errors = structure.censored(
        np.vstack([trial.member.run(u, y[:WARMUP]) - y for u, y in pairs]), samples.y
    )
    return np.isnan(without_wild(errors)) & (errors**2 > POLICY.spike**2 * core_variance(samples.y))


def _users_rows(record: Record, samples: Indices) -> list[int]:
    origin = record.origin
    if origin is None:
        return samples.tolist()
    if origin.positions is not None:
        samples = np.searchsorted(origin.positions, samples).clip(0, len(origin.positions) - 1)
    rows = range(origin.table_rows)[origin.rows] if isinstance(origin.rows, slice) else origin.rows
    return [int(rows[sample]) for sample in samples]
