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


def delay_line(delays: tuple[int, ...]) -> tuple[Indices, Indices]:
    """Where in [pasts; u] this sample's delayed inputs lie, and where the next sample's pasts do.

    `pasts` holds each input's earlier values in turn, oldest first.
    """
    edges = np.cumsum([0, *delays])
    lines = [np.r_[edges[i] : edges[i + 1], edges[-1] + i] for i in range(len(delays))]
    return np.array([line[0] for line in lines]), np.concatenate([line[1:] for line in lines])
