"""Dead time, for a whole record and as a shift register."""

import numpy as np

from saddlewalk.arrays import Array, Indices


def delayed(u: Array, delays: tuple[int, ...]) -> Array:
    """Each input later by its delay. Before the record, it is taken to hold its first value."""
    if not any(delays):
        return u
    late = np.empty_like(u)
    for i, delay in enumerate(delays):
        late[:delay, i] = u[0, i]
        late[delay:, i] = u[: max(len(u) - delay, 0), i]
    return late


# A delay line holds `pasts`: for each input in turn, so many earlier values, oldest first.


def taps(lengths: tuple[int, ...], delays: tuple[int, ...]) -> Indices:
    """Where in [pasts; u] the inputs of so many samples ago lie."""
    ends = np.cumsum(lengths)
    return np.where(delays, ends - delays, ends[-1] + np.arange(len(delays)))


def shifted(lengths: tuple[int, ...]) -> Indices:
    """Where in [pasts; u] the next sample's pasts lie."""
    places, ends = np.arange(sum(lengths)) + 1, np.cumsum(lengths)
    places[ends[np.flatnonzero(lengths)] - 1] = ends[-1] + np.flatnonzero(lengths)
    return places
