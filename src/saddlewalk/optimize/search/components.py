"""Which minima share a connected piece of the feasible set.

Two points are joined when a chain of feasible points, a short way apart, is found between them.
This rests on sampling: a gap narrower than a link is missed, and so is a passage that no chain
happens to find.
"""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
from scipy.cluster.hierarchy import DisjointSet
from scipy.spatial.distance import cdist

from saddlewalk.arrays import Array
from saddlewalk.optimize.problem.region import Region
from saddlewalk.optimize.problem.work import Halt

LINK = 0.004  # the longest link of a chain
NEIGHBOURS = 6
MAX_WAYPOINTS = 150


def label_components(
    region: Region, points: Sequence[Array], waypoints: Sequence[Array]
) -> list[int]:
    """A number for each point's component, in order of first appearance.

    Feasible waypoints let chains go round corners. If the run is stopped, pieces that have not
    been joined yet stay apart.
    """
    if len(points) < 2:
        return [0] * len(points)
    nodes = np.array([*points, *waypoints[:MAX_WAYPOINTS]])
    distances = cdist(nodes, nodes)
    pieces = DisjointSet(range(len(nodes)))
    tried: set[tuple[int, int]] = set()

    def labels() -> list[int]:
        numbers: dict[int, int] = {}
        return [numbers.setdefault(pieces[i], len(numbers)) for i in range(len(points))]

    def join(pairs: set[tuple[int, int]]) -> None:
        for i, j in sorted(pairs, key=lambda pair: (distances[pair], pair)):
            if pieces.connected(i, j) or (i, j) in tried:
                continue
            tried.update([(i, j), (j, i)])
            if _chained(region, nodes[i], nodes[j]):
                pieces.merge(i, j)
                if not any(labels()):
                    return

    with suppress(Halt), np.errstate(all="ignore"):
        join(_near_pairs(distances[: len(points), : len(points)]))
        if any(labels()):
            join(_near_pairs(distances))
        before = 0
        # A tight cluster has no near neighbour outside itself, so pieces reach out while they grow.
        while any(labels()) and pieces.n_subsets != before:
            before = pieces.n_subsets
            holders = [sorted(piece) for piece in pieces.subsets() if min(piece) < len(points)]
            join(_bridges(holders, distances))
    return labels()


def _near_pairs(distances: Array) -> set[tuple[int, int]]:
    nearest = np.argsort(distances, axis=1)[:, 1 : 1 + NEIGHBOURS]
    return {(min(i, j), max(i, j)) for i, row in enumerate(nearest.tolist()) for j in row}


def _bridges(pieces: list[list[int]], distances: Array) -> set[tuple[int, int]]:
    """For each piece, its shortest pairs with points outside it."""
    pairs = set()
    for piece in pieces:
        outward = distances[piece]
        outward[:, piece] = np.inf
        for j in np.argsort(outward.min(axis=0))[: 4 * NEIGHBOURS].tolist():
            pairs.add((piece[outward[:, j].argmin()], j))
    return pairs


def _chained(region: Region, a: Array, b: Array) -> bool:
    """Halve the gap again and again, moving each midpoint to the feasible set."""
    gaps = [(a, b)]
    for start, end in gaps:  # grows as it goes, widest gaps first, so that failure comes early
        width = np.linalg.norm(end - start)
        if width > LINK:
            middle = region.restore(0.5 * (start + end))
            if middle is None or np.linalg.norm([start, end] - middle, axis=1).max() > 0.9 * width:
                return False
            gaps += [(start, middle), (middle, end)]
    return True
