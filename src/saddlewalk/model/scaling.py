"""Between the user's units and the networks' signals of order one."""

from dataclasses import dataclass

import numpy as np

from saddlewalk.arrays import Array


@dataclass(frozen=True)
class Scaling:
    """physical = offset + scale * scaled, per channel, and the range seen in training."""

    offset: Array
    scale: Array
    low: Array
    high: Array

    @classmethod
    def of(cls, signals: list[Array]) -> "Scaling":
        """To zero mean and unit variance. A constant channel keeps a scale of one."""
        joined = signals[0] if len(signals) == 1 else np.concatenate(signals)
        rows = []
        for column in joined.T:
            known = column[~np.isnan(column)]
            low, high = known.min(), known.max()
            # The spread is measured in units of the range, so that 1e200 does not overflow.
            spread = (high - low) * np.std(known / (high - low)) if high > low else 1.0
            rows.append((known.mean() if high > low else low, spread, low, high))
        return cls(*np.array(rows).T.copy())

    def to_scaled(self, physical: Array, out: Array | None = None) -> Array:
        scaled = np.subtract(physical, self.offset, out=out, order="C")
        scaled /= self.scale
        return scaled

    def to_physical(self, scaled: Array) -> Array:
        return self.offset + self.scale * scaled


def delayed(u: Array, delays: tuple[int, ...]) -> Array:
    """Each input later by its delay. Before the record, it is taken to hold its first value."""
    if not any(delays):
        return u
    late = np.empty_like(u)
    for i, delay in enumerate(delays):
        late[:delay, i] = u[0, i]
        late[delay:, i] = u[: max(len(u) - delay, 0), i]
    return late
