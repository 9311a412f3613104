"""What was seen of each channel in training, and the map to the units that a system works in."""

from dataclasses import dataclass

import numpy as np

from saddlewalk.arrays import Array

TAMED = 3  # times the range of the usual values


@dataclass(frozen=True)
class Scaling:
    """physical = offset + scale * scaled, per channel."""

    mean: Array
    spread: Array  # the standard deviation; one for a constant channel
    low: Array  # NaN if the range is not known
    high: Array
    standardise: bool = True  # to zero mean and unit variance; otherwise the units are kept

    @classmethod
    def of(cls, signals: list[Array], standardise: bool = True, tame: bool = False) -> "Scaling":
        """With `tame`, a few wild values do not set the mean and the spread."""
        joined = signals[0] if len(signals) == 1 else np.concatenate(signals)
        rows = []
        for column in joined.T:
            known = column[~np.isnan(column)]
            low, high = known.min(), known.max()
            if tame:
                below, middle, above = np.percentile(
                    known[:: len(known) // 2**18 * 2 + 1], [3, 50, 97]
                )
                if room := TAMED * (above - below):
                    known.clip(middle - room, middle + room, out=known)
            # The spread is measured in units of the range, so that 1e200 does not overflow.
            spread = (high - low) * np.std(known / (high - low)) if high > low else 1.0
            rows.append((known.mean() if high > low else low, spread, low, high))
        mean, spread, low, high = np.array(rows).T.copy()
        return cls(mean, spread, low, high, standardise)

    @property
    def offset(self) -> Array:
        return self.mean if self.standardise else np.zeros_like(self.mean)

    @property
    def scale(self) -> Array:
        return self.spread if self.standardise else np.ones_like(self.spread)

    def to_scaled(self, physical: Array, out: Array | None = None) -> Array:
        scaled = np.subtract(physical, self.offset, out=out, order="C")
        scaled /= self.scale
        return scaled

    def to_physical(self, scaled: Array) -> Array:
        return self.offset + self.scale * scaled
