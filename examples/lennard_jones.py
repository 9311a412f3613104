"""The structures of 13 argon atoms, and the transition states between them.

The energy does not change when the cluster moves or turns, which `minimize` finds out for itself,
nor when atoms swap places, which the fingerprint tells it. The best structure is an icosahedron.

    python examples/lennard_jones.py [GRAPH.png]
"""

import sys

import numpy as np
from scipy.spatial.distance import pdist

import saddlewalk as sw
from saddlewalk.report.landscape import plot_disconnectivity


def energy(x):
    """The sum of 4 (r^-12 - r^-6) over all pairs."""
    attraction = pdist(x.reshape(-1, 3), "sqeuclidean") ** -3
    return 4 * (attraction @ attraction - attraction.sum())


def gradient(x):
    atoms = x.reshape(-1, 3)
    offsets = atoms[:, None] - atoms
    squares = (offsets**2).sum(axis=2)
    np.fill_diagonal(squares, np.inf)
    attraction = squares**-3
    return np.einsum("ij,ijk->ik", 24 * (attraction - 2 * attraction**2) / squares, offsets).ravel()


def distances(x):
    return np.sort(pdist(x.reshape(-1, 3)))


def landscape(atoms, seed=0, **limits):
    start = np.random.default_rng(seed).uniform(-1, 1, 3 * atoms)
    options = {"fingerprint": distances}
    return sw.minimize(energy, start, jac=gradient, options=options, seed=seed, **limits)


if __name__ == "__main__":
    result = landscape(13, maxfev=60_000)  # A whole map would hold over a thousand minima.
    print(result.message)
    print("The lowest energies:", *(f"{minimum.fun:.6f}" for minimum in result.minima[:4]))
    plot_disconnectivity(result).savefig(sys.argv[1] if sys.argv[1:] else "lennard_jones.png")
