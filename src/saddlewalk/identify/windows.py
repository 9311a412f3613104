"""The stretches of the records that a candidate trains on, and those that it is judged on."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from saddlewalk.data.records import Record
from saddlewalk.dynamics.samples import Samples
from saddlewalk.estimate.structure import ModelStructure
from saddlewalk.estimate.subspace import last_measured
from saddlewalk.identify.policy import POLICY
from saddlewalk.model.delays import delayed
from saddlewalk.model.ensemble import WARMUP
from saddlewalk.model.scaling import Scaling
from saddlewalk.statistics import correlation_time, mean

GOLDEN = (5**0.5 - 1) / 2  # Its multiples fall in step with no period.


class Window(NamedTuple):
    record: int
    first: int
    last: int

    @property
    def length(self) -> int:
        return self.last - self.first


@dataclass(frozen=True)
class Windows:
    """Each window is simulated from a start state of its own.

    The records stay in the user's units, so that only the samples in use are ever copied.
    """

    records: tuple[Record, ...]
    u_scaling: Scaling
    y_scaling: Scaling
    spans: tuple[Window, ...]

    @classmethod
    def whole(cls, records: tuple[Record, ...]) -> "Windows":
        """From each record's first output to its last."""
        scalings = Scaling.of([r.u for r in records]), Scaling.of([r.y for r in records], tame=True)
        spans = []
        for i, record in enumerate(records):
            missing = np.asarray(np.isnan(record.y).all(axis=1))
            if not missing.all():
                lead, tail = int(missing.argmin()), int(missing[::-1].argmin())
                spans.append(Window(i, lead, len(record) - tail))
        return cls(records, *scalings, tuple(spans))

    def __len__(self) -> int:
        return sum(span.length for span in self.spans)

    def between(self, first: int, last: int) -> "Windows":
        """These samples of the windows laid end to end."""
        starts = np.cumsum([0, *(span.length for span in self.spans)]).tolist()
        spans = (
            Window(record, a + max(first - start, 0), min(b, a + last - start))
            for (record, a, b), start in zip(self.spans, starts, strict=False)
        )
        return replace(self, spans=tuple(span for span in spans if span.length > 0))

    def study(self, effort: float) -> "Windows":
        """The samples on which candidates are compared: fewer with little effort, more if slow."""
        longest = max(self.spans, key=lambda span: span.length)
        y = self.records[longest.record].y[longest.first : longest.last][: 8 * POLICY.study]
        slow = POLICY.study_times * correlation_time(self.y_scaling.to_scaled(y))
        usual = POLICY.study * np.clip(1.5 * effort, 1 / 4, 1)
        return self.sample(int(np.clip(slow, usual, usual * max(4 / y.shape[1], 1))))

    def sample(self, size: int) -> "Windows":
        """About `size` samples: a window for each fold, likely where the outputs move."""
        if len(self) <= 1.25 * size:
            return self
        length, spans = size // POLICY.folds, []
        for i in range(POLICY.folds):
            first, last = (len(self) * edge // POLICY.folds for edge in (i, i + 1))
            offers = [
                self.between(at, at + length)
                for at in range(first, last - length + 1, max(length // 4, (last - first) // 64))
            ]
            whole = [offer for offer in offers if len(offer.spans) == 1] or offers
            activity = np.cumsum([offer._variance() + 1e-12 for offer in whole])
            spans += whole[np.searchsorted(activity, (0.5 + i * GOLDEN) % 1 * activity[-1])].spans
        return replace(self, spans=tuple(spans))

    def samples(self, structure: ModelStructure) -> Samples:
        """Scaled, with the inputs delayed. Outputs that answer to unlogged inputs are left out."""
        us, ys, lead, outputs = [], [], max(structure.delays), list(structure.outputs)
        for i, first, last in self.spans:
            before = min(first, lead)
            us.append(delayed(self.records[i].u[first - before : last], structure.delays)[before:])
            ys.append(self.records[i].y[first:last])
        u, y = np.concatenate(us), np.concatenate(ys)
        u, y = self.u_scaling.to_scaled(u, out=u), self.y_scaling.to_scaled(y, out=y)
        samples = Samples.of_joined(
            u, y if len(outputs) == y.shape[1] else y[:, outputs], tuple(map(len, us))
        )
        if structure.predicts:
            samples = replace(samples, u=np.hstack([u, last_measured(samples)]))
        for span, part in zip(self.spans, samples.split(samples.y), strict=True):
            part[: max(lead - span.first, 0)] = np.nan
        return replace(samples)  # It has looked at y before that.

    def _variance(self) -> float:
        """Of the scaled outputs within each window, summed."""
        parts = (self.y_scaling.to_scaled(self.records[i].y[a:b]) for i, a, b in self.spans)
        return sum(float(np.nansum((y - mean(y)) ** 2)) for y in parts)


@dataclass(frozen=True)
class Fold:
    """A block is cut out of the training windows. Each of its runs begins with a warm-up."""

    training: Windows
    runs: Windows
    warmups: tuple[int, ...]


def folds(study: Windows, lag: int) -> list[Fold]:
    """The last block first, then far apart. No run begins within `lag` samples of its record's."""
    count, found = POLICY.folds, []
    for i in ((count - 1 + 2 * k) % count for k in range(count)):
        first, last = (len(study) * edge // count for edge in (i, i + 1))
        rest = study.between(0, first).spans + study.between(last, len(study)).spans
        blocks = sorted(study.between(first, last).spans, key=lambda span: -span.length)
        runs, warmups = [], []
        for record, a, b in blocks[: POLICY.most_runs]:
            warmup = min(WARMUP, -(-(b - a) // 4))
            if (begin := max(a - warmup, lag)) + warmup < b:
                runs.append(Window(record, begin, b))
                warmups.append(warmup)
        if runs:
            found.append(
                Fold(replace(study, spans=rest), replace(study, spans=tuple(runs)), tuple(warmups))
            )
    return found
