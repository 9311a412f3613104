"""Which minima share a connected piece of the feasible set.

Two points are joined when a chain of feasible points, a short way apart, is found between them.
This rests on sampling: a gap narrower than a link is missed, and so is a passage that no chain
happens to find.
"""

from collections.abc import Iterable, Sequence
from itertools import islice

import numpy as np
from scipy.cluster.hierarchy import DisjointSet
from scipy.spatial.distance import cdist

from saddlewalk.arrays import Array
from saddlewalk.optimize.problem.region import Region

LINK = 0.004  # the longest link of a chain
NEIGHBOURS = 6
MAX_WAYPOINTS = 150


def label_components(
    region: Region, points: Sequence[Array], waypoints: Iterable[Array]
) -> list[int]:
    """A number for each point's component, in order of first appearance.

    Feasible waypoints let chains go round corners. They are drawn only if direct chains fail.
    """
    labels = _label(region, np.array(points), len(points)) if len(points) > 1 else [0] * len(points)
    if any(labels):
        nodes = np.array([*points, *islice(waypoints, MAX_WAYPOINTS)])
        labels = _label(region, nodes, len(points), labels)
    return labels


def _label(region: Region, nodes: Array, count: int, known: Sequence[int] = ()) -> list[int]:
    """The components of the first `count` nodes. Those with one `known` label begin joined."""
    distances = cdist(nodes, nodes)
    pieces = DisjointSet(range(len(nodes)))
    tried: set[tuple[int, int]] = set()
    for i, label in enumerate(known):
        pieces.merge(i, known.index(label))

    def labels() -> list[int]:
        numbers: dict[int, int] = {}
        return [numbers.setdefault(pieces[i], len(numbers)) for i in range(count)]

    def join(pairs: set[tuple[int, int]]) -> None:
        for i, j in sorted(pairs, key=lambda pair: (distances[pair], pair)):
            if pieces.connected(i, j) or (i, j) in tried:
                continue
            tried.update([(i, j), (j, i)])
            if _chained(region, nodes[i], nodes[j]):
                pieces.merge(i, j)
                if not any(labels()):
                    return

    join(_near_pairs(distances))
    before = 0
    # A tight cluster has no near neighbour outside itself, so pieces reach out while they grow.
    while known and any(labels()) and pieces.n_subsets != before:
        before = pieces.n_subsets
        join(
            _bridges([sorted(piece) for piece in pieces.subsets() if min(piece) < count], distances)
        )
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
